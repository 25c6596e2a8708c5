if HAVE_CURL
pkglib_LTLIBRARIES += modules/mod_consul.la
modules_mod_consul_la_SOURCES = modules/consul/mod_consul.c $(CLIENT_FILES)
modules_mod_consul_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_mod_consul_la_LIBADD = $(CLIENT_LIBS)
endif
