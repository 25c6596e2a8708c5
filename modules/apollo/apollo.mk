if HAVE_CURL
pkglib_LTLIBRARIES += modules/mod_apollo.la
modules_mod_apollo_la_SOURCES = modules/apollo/mod_apollo.c $(CLIENT_FILES)
modules_mod_apollo_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_mod_apollo_la_LIBADD = $(CLIENT_LIBS)
endif
