# The notify module. Included by Makefile.am.
