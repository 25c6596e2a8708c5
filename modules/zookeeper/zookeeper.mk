if HAVE_ZOOKEEPER
pkglib_LTLIBRARIES += modules/mod_zookeeper.la
modules_mod_zookeeper_la_SOURCES = modules/zookeeper/mod_zookeeper.c $(ANSWER_FILES) \
    modules/common/login.h
modules_mod_zookeeper_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_mod_zookeeper_la_LIBADD = $(ZOOKEEPER_LIBS)
endif
