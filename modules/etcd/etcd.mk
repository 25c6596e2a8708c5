if HAVE_CURL
pkglib_LTLIBRARIES += modules/mod_etcd.la
modules_mod_etcd_la_SOURCES = modules/etcd/mod_etcd.c $(CLIENT_FILES)
modules_mod_etcd_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_mod_etcd_la_LIBADD = $(CLIENT_LIBS)
endif
