pkglib_LTLIBRARIES += modules/mod_deflate.la
modules_mod_deflate_la_SOURCES = modules/deflate/mod_deflate.c modules/common/codings.h \
    modules/common/fields.h
modules_mod_deflate_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_mod_deflate_la_LIBADD = $(ZLIB_LIBS)
