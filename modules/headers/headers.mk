pkglib_LTLIBRARIES += modules/mod_headers.la
modules_mod_headers_la_SOURCES = modules/headers/mod_headers.c modules/common/fields.h
modules_mod_headers_la_LDFLAGS = $(MODULE_LDFLAGS)
