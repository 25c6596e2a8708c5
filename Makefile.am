ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include $(HARDENING_CPPFLAGS)
AM_CFLAGS = -std=gnu11 -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -pthread \
    -fvisibility=hidden $(HARDENING_CFLAGS)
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

# ---- The server ----

# The layers that know no socket and no other process, which the test kit has too.
CORE_FILES = \
    server/base/address.h \
    server/base/arena.c server/base/arena.h \
    server/base/buffer.c server/base/buffer.h \
    server/base/calendar.h \
    server/base/chars.h \
    server/base/clock.h \
    server/base/cpus.c server/base/cpus.h \
    server/base/files.c server/base/files.h \
    server/base/handles.h \
    server/base/list.h \
    server/base/log.c server/base/log.h \
    server/base/must.h \
    server/base/nearest.c server/base/nearest.h \
    server/base/percent.h \
    server/base/private_fds.c server/base/private_fds.h \
    server/base/report.c server/base/report.h \
    server/base/scheduling.h \
    server/base/sink.c server/base/sink.h \
    server/base/subnet.c server/base/subnet.h \
    server/base/text.c server/base/text.h \
    server/base/thread.c server/base/thread.h \
    server/base/words.h \
    server/config/account.c \
    server/config/alarm_kinds.h \
    server/config/apply.h \
    server/config/centre_value.c server/config/centre_value.h \
    server/config/config.c server/config/config.h \
    server/config/directive.c server/config/directive.h \
    server/config/document.c server/config/document.h \
    server/config/error_documents.c \
    server/config/executors.c \
    server/config/filters.c \
    server/config/gates.c server/config/gates.h \
    server/config/guard_order.c \
    server/config/host_groups.c \
    server/config/host_list.c server/config/host_list.h \
    server/config/hosts.c \
    server/config/httpd_names.c server/config/httpd_names.h \
    server/config/lines.c server/config/lines.h \
    server/config/listen.c \
    server/config/locations.c \
    server/config/log_format.c server/config/log_format.h \
    server/config/logs.c \
    server/config/outlets.c server/config/outlets.h \
    server/config/packed.c server/config/packed.h \
    server/config/read_timeout.c \
    server/config/redirects.c server/config/redirects.h \
    server/config/requirements.c \
    server/config/secrets.c \
    server/config/settings.c server/config/settings.h \
    server/config/source.h \
    server/config/table.c \
    server/config/tls.c server/config/tls.h \
    server/config/unknown.c \
    server/config/value.c server/config/value.h \
    server/config/variables.c server/config/variables.h \
    server/config/word.h \
    server/executor/admission.c server/executor/admission.h \
    server/executor/advice.c server/executor/advice.h \
    server/executor/codel.c server/executor/codel.h \
    server/executor/executor.c server/executor/executor.h \
    server/executor/histogram.h \
    server/executor/ledger.c server/executor/ledger.h \
    server/executor/pool.c server/executor/pool.h \
    server/executor/task.h \
    server/executor/upkeep.c \
    server/servlet/access.c server/servlet/access.h \
    server/servlet/ambient.c server/servlet/ambient.h \
    server/servlet/bindings.c server/servlet/bindings.h \
    server/servlet/body.c server/servlet/body.h \
    server/servlet/chain.c \
    server/servlet/conduit.c server/servlet/conduit.h \
    server/servlet/cookies.c \
    server/servlet/elf_file.c server/servlet/elf_file.h \
    server/servlet/elf_image.c server/servlet/elf_image.h \
    server/servlet/encoding.c server/servlet/encoding.h \
    server/servlet/error_pages.c server/servlet/error_pages.h \
    server/servlet/escape.c server/servlet/escape.h \
    server/servlet/figures.c server/servlet/figures.h \
    server/servlet/form.c server/servlet/form.h \
    server/servlet/forward.c \
    server/servlet/handle.c server/servlet/handle.h \
    server/servlet/form_text.c server/servlet/form_text.h \
    server/servlet/file.c server/servlet/file.h \
    server/servlet/handler.c server/servlet/handler.h \
    server/servlet/headers.c server/servlet/headers.h \
    server/servlet/input.c \
    server/servlet/interceptors.c server/servlet/interceptors.h \
    server/servlet/job_task.c \
    server/servlet/jobs.c server/servlet/jobs.h \
    server/servlet/linker.c server/servlet/linker.h \
    server/servlet/mime_header.c server/servlet/mime_header.h \
    server/servlet/module.c server/servlet/module.h \
    server/servlet/mount.c server/servlet/mount.h \
    server/servlet/multipart.c \
    server/servlet/open_below.c \
    server/servlet/options.c server/servlet/options.h \
    server/servlet/redirect.c \
    server/servlet/redirection.c server/servlet/redirection.h \
    server/servlet/over_limit.c server/servlet/over_limit.h \
    server/servlet/peer.c server/servlet/peer.h \
    server/servlet/pools.c server/servlet/pools.h \
    server/servlet/request.c server/servlet/request.h \
    server/servlet/request_id.c \
    server/servlet/response.c \
    server/servlet/router.c server/servlet/router.h \
    server/servlet/rules.c server/servlet/rules.h \
    server/servlet/scopes.c server/servlet/scopes.h \
    server/servlet/site.c server/servlet/site.h \
    server/servlet/site_route.c \
    server/servlet/status.c server/servlet/status.h \
    server/servlet/streaming.c \
    server/servlet/suspension.c \
    server/servlet/tally.h \
    server/servlet/thread_state.c \
    server/servlet/timetable.c server/servlet/timetable.h \
    server/servlet/wrappers.c server/servlet/wrappers.h \
    server/http/access_log.c server/http/access_log.h \
    server/http/chunk_scan.c server/http/chunk_scan.h \
    server/http/head_scan.c server/http/head_scan.h \
    server/http/http1.h \
    server/http/http1_read.c \
    server/http/http1_restore.c \
    server/http/http1_write.c \
    server/http/log_json.c server/http/log_json.h \
    server/http/own_lines.h \
    server/http/parser.c server/http/parser.h \
    server/http/target.c server/http/target.h

noinst_LIBRARIES = libserver.a
libserver_a_CPPFLAGS = $(SERVER_CPPFLAGS)
libserver_a_SOURCES = $(CORE_FILES) \
    server/http/http2.c server/http/http2.h \
    server/tls/certificates.c server/tls/certificates.h \
    server/tls/contexts.c server/tls/contexts.h \
    server/tls/credentials.c server/tls/credentials.h \
    server/tls/link.c server/tls/link.h \
    server/tls/tickets.c server/tls/tickets.h \
    server/net/acceptor.c server/net/acceptor.h \
    server/net/connection.c server/net/connection.h \
    server/net/connection_end.c \
    server/net/deadline.c server/net/deadline.h \
    server/net/dispatch.c server/net/dispatch.h \
    server/net/download.c server/net/download.h \
    server/net/exchange.c server/net/exchange.h \
    server/net/handover.c server/net/handover.h \
    server/net/intake.c server/net/intake.h \
    server/net/loop.c server/net/loop.h \
    server/net/network.c server/net/network.h \
    server/net/ownership.h \
    server/net/pace.h \
    server/net/relay.c server/net/relay.h \
    server/net/reply.c server/net/reply.h \
    server/net/seats.h \
    server/net/session.c server/net/session.h \
    server/net/session_frames.c \
    server/net/strand.c server/net/strand.h \
    server/net/stream.c server/net/stream.h \
    server/net/stream_bytes.c \
    server/net/wire.c server/net/wire.h \
    server/host/activation.c server/host/activation.h \
    server/host/descriptors.c server/host/descriptors.h \
    server/host/detach.c server/host/detach.h \
    server/host/forks.c server/host/forks.h \
    server/host/listeners.c server/host/listeners.h \
    server/host/process.c server/host/process.h \
    server/host/runtime_dir.c server/host/runtime_dir.h \
    server/host/socket_file.c server/host/socket_file.h \
    server/host/systemd.c server/host/systemd.h \
    server/trace/libdw.c server/trace/libdw.h \
    server/trace/symbols.c server/trace/symbols.h \
    server/trace/tracer.c server/trace/tracer.h \
    server/trace/unwind.c server/trace/unwind.h \
    server/ipc/channel.c server/ipc/channel.h \
    server/ipc/control_protocol.h \
    server/ipc/job.h \
    server/ipc/json.c server/ipc/json.h \
    server/ipc/pool_terms.h \
    server/ipc/offer.c server/ipc/offer.h \
    server/ipc/protocol.h \
    server/ipc/registers.c server/ipc/registers.h \
    server/ipc/report_head.h \
    server/ipc/stack_lines.h \
    server/alarm/alarm.c server/alarm/alarm.h \
    server/alarm/outbox.c server/alarm/outbox.h \
    server/alarm/wording.c server/alarm/wording.h \
    server/generation/collecting.c server/generation/collecting.h \
    server/generation/courier.c server/generation/courier.h \
    server/generation/follower.c server/generation/follower.h \
    server/generation/solo.c server/generation/solo.h \
    server/generation/crash.c server/generation/crash.h \
    server/generation/generation.c server/generation/generation.h \
    server/generation/inheritance.c server/generation/inheritance.h \
    server/generation/monitor.c server/generation/monitor.h \
    server/generation/pulse.c server/generation/pulse.h \
    server/generation/reporting.c server/generation/reporting.h \
    server/generation/sightings.c server/generation/sightings.h \
    server/generation/single.c server/generation/single.h \
    server/generation/advice_report.c server/generation/advice_report.h \
    server/generation/status.c server/generation/status.h \
    server/generation/supervised.c server/generation/supervised.h \
    server/supervisor/centre.h \
    server/supervisor/centres.c server/supervisor/centres.h \
    server/supervisor/child.c server/supervisor/child.h \
    server/supervisor/client.c server/supervisor/client.h \
    server/supervisor/control.c server/supervisor/control.h \
    server/supervisor/deputy.c server/supervisor/deputy.h \
    server/supervisor/following.c server/supervisor/following.h \
    server/supervisor/keeping.c server/supervisor/keeping.h \
    server/supervisor/faults.c server/supervisor/faults.h \
    server/supervisor/inquiry.c server/supervisor/inquiry.h \
    server/supervisor/journal.c server/supervisor/journal.h \
    server/supervisor/layers.c server/supervisor/layers.h \
    server/supervisor/notifying.c server/supervisor/notifying.h \
    server/supervisor/open_in.h \
    server/supervisor/orders.c server/supervisor/orders.h \
    server/supervisor/draining.c server/supervisor/draining.h \
    server/supervisor/overview.c server/supervisor/overview.h \
    server/supervisor/readiness.c server/supervisor/readiness.h \
    server/supervisor/snapshot.c server/supervisor/snapshot.h \
    server/supervisor/spawn.c server/supervisor/spawn.h \
    server/supervisor/stacks.c server/supervisor/stacks.h \
    server/supervisor/state.h \
    server/supervisor/succession.c server/supervisor/succession.h \
    server/supervisor/supervisor.c server/supervisor/supervisor.h \
    server/supervisor/tracing.c server/supervisor/tracing.h \
    server/supervisor/tuning.c server/supervisor/tuning.h \
    server/supervisor/watch.c server/supervisor/watch.h \
    server/ctl/call.c server/ctl/call.h \
    server/ctl/show.c server/ctl/show.h \
    server/ctl/table.c server/ctl/table.h \
    server/ctl/top.c server/ctl/top.h \
    server/ctl/top_frame.c server/ctl/top_frame.h \
    server/ctl/totals.c server/ctl/totals.h
SERVER_LIBS = libserver.a $(UV_LIBS) $(HTTP_PARSER_LIBS) $(JANSSON_LIBS) $(ZLIB_LIBS)
ARFLAGS = cr

bin_PROGRAMS = eagerd eagerctl
eagerd_SOURCES = server/main.c
eagerd_CPPFLAGS = $(SERVER_CPPFLAGS)
eagerd_LDADD = $(SERVER_LIBS) $(SSL_LIBS) $(CRYPTO_LIBS) $(NGHTTP2_LIBS)
# Modules call the eg_ functions, which are all that is not hidden. One is named from each file that the
# server itself does not call, or the linker would leave that file out.
eagerd_LDFLAGS = $(AM_LDFLAGS) -export-dynamic -Wl,-u,eg_thread_state -Wl,-u,eg_integer
eagerd_LDFLAGS += -Wl,-u,eg_stream -Wl,-u,eg_suspend -Wl,-u,eg_forward
eagerd_LDFLAGS += -Wl,-u,eg_form -Wl,-u,eg_cookie -Wl,-u,eg_redirect -Wl,-u,eg_escape_html

eagerctl_SOURCES = server/ctl/eagerctl.c
eagerctl_CPPFLAGS = $(SERVER_CPPFLAGS)
eagerctl_LDADD = $(SERVER_LIBS)

include_HEADERS = include/eagerd.h include/eagerd_json.h
include_HEADERS += include/eagerd_hooks.h include/eagerd.hpp
pkgconfig_DATA = eagerd.pc

# ---- The test kit ----

# A shared library, so that a module finds every eg_ function in it, whatever the test itself calls.
lib_LTLIBRARIES = libeagerd-test.la
libeagerd_test_la_SOURCES = $(CORE_FILES) \
    server/kit/kit.c server/kit/kit.h server/kit/receive.c server/kit/run.c server/kit/send.c
libeagerd_test_la_CPPFLAGS = $(SERVER_CPPFLAGS)
libeagerd_test_la_LDFLAGS = -version-number 1:0:0 $(HARDENING_LDFLAGS)
libeagerd_test_la_LIBADD = $(UV_LIBS) $(HTTP_PARSER_LIBS) $(JANSSON_LIBS) $(ZLIB_LIBS) $(CRYPTO_LIBS)
include_HEADERS += include/eagerd_test.h
pkgconfig_DATA += eagerd-test.pc

# ---- eagerxs ----

bin_PROGRAMS += eagerxs
eagerxs_SOURCES = \
    server/xs/activate.c \
    server/xs/build.c \
    server/xs/command.c server/xs/command.h \
    server/xs/eagerxs.c \
    server/xs/install.c \
    server/xs/job.h \
    server/xs/output.c server/xs/output.h \
    server/xs/scaffold.c \
    server/xs/variables.c server/xs/variables.h \
    server/xs/watch.c
eagerxs_CPPFLAGS = $(SERVER_CPPFLAGS) $(FOLDER_CPPFLAGS)
FOLDER_CPPFLAGS = -DPREFIX_FOLDER='"$(prefix)"' -DPROGRAM_FOLDER='"$(bindir)"' \
    -DINCLUDE_FOLDER='"$(includedir)"' -DLIBRARY_FOLDER='"$(libdir)"' \
    -DCONFIG_FOLDER='"$(configdir)"' -DDATA_FOLDER='"$(pkgdatadir)"'
eagerxs_LDADD = $(SERVER_LIBS)

scaffolddir = $(pkgdatadir)/scaffold
dist_scaffold_DATA = server/xs/scaffold/mod_NAME.c server/xs/scaffold/test_NAME.c \
    server/xs/scaffold/NAME.conf server/xs/scaffold/NAME.mk

# ---- Bundled modules ----

pkglib_LTLIBRARIES = modules/mod_headers.la modules/mod_remoteip.la
modules_mod_headers_la_SOURCES = modules/headers/mod_headers.c modules/common/fields.h
modules_mod_headers_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_mod_remoteip_la_SOURCES = modules/remoteip/mod_remoteip.c modules/common/fields.h
modules_mod_remoteip_la_LDFLAGS = $(MODULE_LDFLAGS)
pkglib_LTLIBRARIES += modules/mod_deflate.la
modules_mod_deflate_la_SOURCES = modules/deflate/mod_deflate.c modules/common/fields.h \
    modules/deflate/accept.c modules/deflate/accept.h \
    modules/deflate/gzip.c modules/deflate/gzip.h
modules_mod_deflate_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_mod_deflate_la_LIBADD = $(ZLIB_LIBS)
if HAVE_APR_UTIL
pkglib_LTLIBRARIES += modules/mod_auth_basic.la
modules_mod_auth_basic_la_SOURCES = modules/auth_basic/mod_auth_basic.c modules/common/fields.h \
    modules/auth_basic/user_file.c modules/auth_basic/user_file.h
modules_mod_auth_basic_la_CPPFLAGS = $(AM_CPPFLAGS) $(APR_UTIL_CPPFLAGS)
modules_mod_auth_basic_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_mod_auth_basic_la_LIBADD = $(APR_UTIL_LIBS)
endif

EXTRA_DIST =
include modules/samples.mk
include modules/static/static.mk
include modules/status/status.mk
include modules/common/common.mk
include modules/notify/notify.mk

# Nothing links against a module, so its .la file is clutter. Without it, libtool cannot uninstall.
INSTALLED_MODULES = $(pkglib_LTLIBRARIES:modules/%.la='$(DESTDIR)$(pkglibdir)'/%)

install-exec-hook:
	rm -f $(INSTALLED_MODULES:=.la)

uninstall-hook:
	rm -f $(INSTALLED_MODULES:=.so)

# ---- The sample config, which never replaces one that is there ----

EXTRA_DIST += conf/eagerd.conf

install-data-local: install-logrotate
	$(MKDIR_P) '$(DESTDIR)$(configdir)'
	test -e '$(DESTDIR)$(configdir)/eagerd.conf' || \
	    $(INSTALL_DATA) $(srcdir)/conf/eagerd.conf '$(DESTDIR)$(configdir)'

uninstall-local: uninstall-logrotate
	if cmp -s $(srcdir)/conf/eagerd.conf '$(DESTDIR)$(configdir)/eagerd.conf'; then \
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
