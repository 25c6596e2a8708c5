# What several bundled modules compile in, and the config centres' modules. Included by Makefile.am.

ANSWER_FILES = modules/common/answer.c modules/common/answer.h modules/common/text.h
TRANSFER_FILES = $(ANSWER_FILES) modules/common/transfer.c modules/common/transfer.h
CLIENT_FILES = $(TRANSFER_FILES) modules/common/client.c modules/common/client.h \
    modules/common/login.h
CLIENT_LIBS = $(CURL_LIBS) $(CRYPTO_LIBS) $(JANSSON_LIBS)

if HAVE_CURL
pkglib_LTLIBRARIES += modules/mod_etcd.la modules/mod_consul.la modules/mod_nacos.la \
    modules/mod_apollo.la
modules_mod_etcd_la_SOURCES = modules/etcd/mod_etcd.c $(CLIENT_FILES)
modules_mod_etcd_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_mod_etcd_la_LIBADD = $(CLIENT_LIBS)
modules_mod_consul_la_SOURCES = modules/consul/mod_consul.c $(CLIENT_FILES)
modules_mod_consul_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_mod_consul_la_LIBADD = $(CLIENT_LIBS)
modules_mod_nacos_la_SOURCES = modules/nacos/mod_nacos.c $(CLIENT_FILES)
modules_mod_nacos_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_mod_nacos_la_LIBADD = $(CLIENT_LIBS)
modules_mod_apollo_la_SOURCES = modules/apollo/mod_apollo.c $(CLIENT_FILES)
modules_mod_apollo_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_mod_apollo_la_LIBADD = $(CLIENT_LIBS)
endif

if HAVE_ZOOKEEPER
pkglib_LTLIBRARIES += modules/mod_zookeeper.la
modules_mod_zookeeper_la_SOURCES = modules/zookeeper/mod_zookeeper.c $(ANSWER_FILES) \
    modules/common/login.h
modules_mod_zookeeper_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_mod_zookeeper_la_LIBADD = $(ZOOKEEPER_LIBS)
endif
