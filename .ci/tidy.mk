# Runs clang-tidy on TIDY_SOURCES with the build's own flags. Read after the build's Makefile.
# A file that has passed is not checked again until it, a header or the settings change.
.PHONY: tidy
tidy: $(TIDY_SOURCES:%=tidied/%.ok)

# Without carets, clang does not print a count of the warnings in system headers for each file.
tidied/%.ok: $(srcdir)/% $(TIDY_HEADERS:%=$(srcdir)/%) $(srcdir)/.clang-tidy Makefile
	clang-tidy --quiet $< -- $(DEFS) $(SERVER_CPPFLAGS) $(FOLDER_CPPFLAGS) $(DASHBOARD_CPPFLAGS) \
	    $(APR_UTIL_CPPFLAGS) $(LIBPQ_CPPFLAGS) $(PEER_CPPFLAGS) $(AM_CFLAGS) -fno-caret-diagnostics
	mkdir -p $(@D) && touch $@

tidied/tests/bench/httpd_hello.c.ok: PEER_CPPFLAGS = \
    -isystem $(shell apxs -q INCLUDEDIR) -isystem $(shell apxs -q APR_INCLUDEDIR)
