# `make dashboard-picture`, which retakes the manual's picture. Included by tests.mk.

EXTRA_DIST += tests/picture

DASHBOARD_PICTURE = $(srcdir)/docs/operating/dashboard.png

.PHONY: dashboard-picture
dashboard-picture: all
	@$(PYTHON_CHECK)
	@EAGERD_BUILD="$$PWD" EAGERD_CC='$(CC) $(CFLAGS)' PYTHONPATH='$(abs_srcdir)/tests/wire/support' \
	    '$(PYTHON)' -B $(srcdir)/tests/picture/dashboard.py '$(DASHBOARD_PICTURE)'
