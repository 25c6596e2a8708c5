# The static module. Included by Makefile.am.

pkglib_LTLIBRARIES += modules/mod_static.la
modules_mod_static_la_SOURCES = modules/static/mod_static.c \
    modules/common/codings.h modules/common/fields.h \
    modules/static/conditions.c modules/static/conditions.h \
    modules/static/precompressed.c modules/static/precompressed.h \
    modules/static/ranges.c modules/static/ranges.h \
    modules/static/types.c modules/static/types.h
modules_mod_static_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_mod_static_la_LIBADD = $(ZLIB_LIBS)
