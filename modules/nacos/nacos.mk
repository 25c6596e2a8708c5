if HAVE_CURL
pkglib_LTLIBRARIES += modules/mod_nacos.la
modules_mod_nacos_la_SOURCES = modules/nacos/mod_nacos.c $(CLIENT_FILES)
modules_mod_nacos_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_mod_nacos_la_LIBADD = $(CLIENT_LIBS)
endif
