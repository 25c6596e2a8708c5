ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include $(HARDENING_CPPFLAGS)
AM_CFLAGS = -std=gnu11 -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -pthread \
    -fvisibility=hidden $(HARDENING_CFLAGS) $(SPEED_CFLAGS)
# For programs. A library or a module has flags of its own, which replace these.
AM_LDFLAGS = $(HARDENING_LDFLAGS) $(PIE_LDFLAGS)
# Modules are built without this, so they see include/ and nothing of server/.
SERVER_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/server \
    -DDEFAULT_CONFIG='"$(configdir)/eagerd.conf"' -DMODULE_FOLDER='"$(pkglibdir)"'
MODULE_LDFLAGS = -module -avoid-version -shared $(HARDENING_LDFLAGS)
# Else each install advises on linking against the modules.
AM_LIBTOOLFLAGS = --silent

configdir = $(sysconfdir)/eagerd
pkgconfigdir = $(libdir)/pkgconfig
EXTRA_DIST =

# ---- The server ----

# Each folder's fragment adds its files. CORE_FILES are those that know no socket and no other
# process, which the test kit has too.
CORE_FILES =
noinst_LIBRARIES = libserver.a
libserver_a_SOURCES = $(CORE_FILES)
libserver_a_CPPFLAGS = $(SERVER_CPPFLAGS)
SERVER_LIBS = libserver.a $(UV_LIBS) $(HTTP_PARSER_LIBS) $(JANSSON_LIBS) $(ZLIB_LIBS) $(XXHASH_LIBS)
ARFLAGS = cr

bin_PROGRAMS = eagerd
eagerd_SOURCES = server/cli/main.c
eagerd_CPPFLAGS = $(SERVER_CPPFLAGS)
eagerd_LDADD = $(SERVER_LIBS) $(SSL_LIBS) $(CRYPTO_LIBS) $(NGHTTP2_LIBS) $(URING_LIBS)
# Modules call the eg_ functions, which are all that is not hidden. The server itself calls only some,
# so it takes the whole archive.
eagerd_LDFLAGS = $(AM_LDFLAGS) -export-dynamic -Wl,--whole-archive,libserver.a,--no-whole-archive

include_HEADERS = include/eagerd.h include/eagerd_json.h
include_HEADERS += include/eagerd_hooks.h include/eagerd.hpp
pkgconfig_DATA = eagerd.pc

include server/base/base.mk
include server/channel/channel.mk
include server/config/config.mk
include server/cli/ctl/ctl.mk
include server/dispatch/dispatch.mk
include server/executor/executor.mk
include server/front/front.mk
include server/generation/generation.mk
include server/os/os.mk
include server/http/http.mk
include server/ipc/ipc.mk
include server/kit/kit.mk
include server/loop/loop.mk
include server/servlet/servlet.mk
include server/supervisor/supervisor.mk
include server/tls/tls.mk
include server/trace/trace.mk
include server/cli/xs/xs.mk

# ---- Bundled modules ----

pkglib_LTLIBRARIES =
include modules/common/common.mk
include modules/apollo/apollo.mk
include modules/auth_basic/auth_basic.mk
include modules/consul/consul.mk
include modules/deflate/deflate.mk
include modules/etcd/etcd.mk
include modules/examples/examples.mk
include modules/headers/headers.mk
include modules/nacos/nacos.mk
include modules/notify/notify.mk
include modules/remoteip/remoteip.mk
include modules/static/static.mk
include modules/status/status.mk
include modules/zookeeper/zookeeper.mk

# Nothing links against a module, so its .la file is clutter. Without it, libtool cannot uninstall.
INSTALLED_MODULES = $(pkglib_LTLIBRARIES:modules/%.la='$(DESTDIR)$(pkglibdir)'/%)

install-exec-hook:
	rm -f $(INSTALLED_MODULES:=.la)

uninstall-hook:
	rm -f $(INSTALLED_MODULES:=.so)

# ---- The sample config, which never replaces one that is there ----

EXTRA_DIST += conf/eagerd.conf
MOSTLYCLEANFILES += filled/eagerd.conf

if !HAVE_SQLITE
WITHOUT_NOTES = /^. The notes example/,$$d
endif

filled/eagerd.conf: conf/eagerd.conf Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed -e '$(WITHOUT_NOTES)' $< >$@.new && mv $@.new $@

install-data-local: install-logrotate filled/eagerd.conf
	$(MKDIR_P) '$(DESTDIR)$(configdir)'
	test -e '$(DESTDIR)$(configdir)/eagerd.conf' || \
	    $(INSTALL_DATA) filled/eagerd.conf '$(DESTDIR)$(configdir)'

uninstall-local: uninstall-logrotate filled/eagerd.conf
	if cmp -s filled/eagerd.conf '$(DESTDIR)$(configdir)/eagerd.conf'; then \
	    rm '$(DESTDIR)$(configdir)/eagerd.conf'; fi

include conf/system.mk

# ---- The tarball ----

EXTRA_DIST += CHANGELOG.md README.md bootstrap docs

# Folders are taken whole, with whatever a build or a test run has left in them.
dist-hook:
	chmod -R u+w '$(distdir)'
	find '$(distdir)' \( -name __pycache__ -o -name .pytest_cache -o -name .deps -o -name .libs \
	    -o -name .dirstamp -o -name '*.o' -o -name '*.l[ao]' -o -name '*~' \) \
	    -prune -exec rm -rf {} +

# ---- Tests ----

include tests/tests.mk
include tests/unit/unit.mk
