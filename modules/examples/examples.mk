# The modules that are examples to copy from.

SAMPLE_PAGE = modules/examples/common/sample_page.h

pkglib_LTLIBRARIES += modules/mod_welcome.la
modules_mod_welcome_la_SOURCES = modules/examples/welcome/mod_welcome.c $(SAMPLE_PAGE)
modules_mod_welcome_la_LDFLAGS = $(MODULE_LDFLAGS)

pkglib_LTLIBRARIES += modules/mod_example.la
modules_mod_example_la_SOURCES = modules/examples/example/mod_example.c
modules_mod_example_la_LDFLAGS = $(MODULE_LDFLAGS)

pkglib_LTLIBRARIES += modules/mod_upload.la
modules_mod_upload_la_SOURCES = modules/examples/upload/mod_upload.c $(SAMPLE_PAGE)
modules_mod_upload_la_LDFLAGS = $(MODULE_LDFLAGS)

pkglib_LTLIBRARIES += modules/mod_events.la
modules_mod_events_la_SOURCES = modules/examples/events/mod_events.c $(SAMPLE_PAGE)
modules_mod_events_la_LDFLAGS = $(MODULE_LDFLAGS)

pkglib_LTLIBRARIES += modules/mod_token.la
modules_mod_token_la_SOURCES = modules/examples/token/mod_token.c
modules_mod_token_la_LDFLAGS = $(MODULE_LDFLAGS)

pkglib_LTLIBRARIES += modules/mod_logtag.la
modules_mod_logtag_la_SOURCES = modules/examples/logtag/mod_logtag.c
modules_mod_logtag_la_LDFLAGS = $(MODULE_LDFLAGS)

pkglib_LTLIBRARIES += modules/mod_crew.la
modules_mod_crew_la_SOURCES = modules/examples/crew/mod_crew.c
modules_mod_crew_la_LDFLAGS = $(MODULE_LDFLAGS)

if HAVE_SQLITE
pkglib_LTLIBRARIES += modules/mod_notes.la
modules_mod_notes_la_SOURCES = modules/examples/notes/mod_notes.c modules/examples/notes/page.h \
    $(SAMPLE_PAGE)
modules_mod_notes_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_mod_notes_la_LIBADD = $(SQLITE_LIBS) $(JANSSON_LIBS)
endif

EXTRA_DIST += modules/examples/books/books.sql
if HAVE_LIBPQ
pkglib_LTLIBRARIES += modules/mod_books.la
modules_mod_books_la_SOURCES = modules/examples/books/mod_books.c
modules_mod_books_la_CPPFLAGS = $(AM_CPPFLAGS) $(LIBPQ_CPPFLAGS)
modules_mod_books_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_mod_books_la_LIBADD = $(LIBPQ_LIBS) $(JANSSON_LIBS)
endif
