AC_PREREQ([2.69])
AC_INIT([eagerd], [1.0.0])
AC_CONFIG_SRCDIR([server/cli/main.c])
AC_CONFIG_AUX_DIR([m4/tools])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_CANONICAL_HOST
AS_CASE([$host_os], [linux*], [], [AC_MSG_ERROR([eagerd runs on Linux only])])
EG_REQUIRE_GLIBC([2], [32])

EG_REQUIRE_LIBRARY([UV], [uv.h], [uv], [uv_poll_start], [libuv1-dev])
EG_REQUIRE_LIBRARY([HTTP_PARSER], [http_parser.h], [http_parser],
                   [http_parser_set_max_header_size], [libhttp-parser-dev])
EG_REQUIRE_LIBRARY([JANSSON], [jansson.h], [jansson], [jansson_version_str],
                   [libjansson-dev, 2.13 or later])
EG_REQUIRE_LIBRARY([ZLIB], [zlib.h], [z], [crc32_z], [zlib1g-dev])
EG_REQUIRE_LIBRARY([XXHASH], [xxhash.h], [xxhash], [XXH3_64bits], [libxxhash-dev])
EG_REQUIRE_LIBRARY([CRYPTO], [openssl/hmac.h], [crypto], [EVP_MAC_fetch], [libssl-dev, 3.0 or later])
EG_REQUIRE_LIBRARY([SSL], [openssl/ssl.h], [ssl], [SSL_CTX_set_tlsext_ticket_key_evp_cb],
                   [libssl-dev, 3.0 or later])
EG_REQUIRE_LIBRARY([NGHTTP2], [nghttp2/nghttp2.h], [nghttp2], [nghttp2_option_set_max_continuations],
                   [libnghttp2-dev, 1.61 or later or with its security fixes])
EG_REQUIRE_LIBRARY([URING], [liburing.h], [uring], [io_uring_submit_and_get_events],
                   [liburing-dev, 2.3 or later])
# Its header is compiled in, but the library is opened only when a stack is taken.
EG_REQUIRE_LIBRARY([DW], [elfutils/libdwfl.h], [dw], [dwfl_frame_reg], [libdw-dev, 0.188 or later])
# Likewise, this one is opened only in a server that systemd has started.
EG_REQUIRE_LIBRARY([SYSTEMD], [systemd/sd-daemon.h], [systemd], [sd_watchdog_enabled],
                   [libsystemd-dev])
AC_SEARCH_LIBS([dlopen], [dl])

# Without these, some modules are left out, or the dashboard's charts.
EG_FIND_LIBRARY([CURL], [curl/curl.h], [curl], [curl_url_strerror])
AM_CONDITIONAL([HAVE_CURL], [test -n "$CURL_LIBS"])
EG_FIND_LIBRARY([ZOOKEEPER], [zookeeper/zookeeper.h], [zookeeper_mt],
                [zoo_set_servers_resolution_delay])
AM_CONDITIONAL([HAVE_ZOOKEEPER], [test -n "$ZOOKEEPER_LIBS"])
EG_FIND_LIBRARY([SQLITE], [sqlite3.h], [sqlite3], [sqlite3_changes64])
AM_CONDITIONAL([HAVE_SQLITE], [test -n "$SQLITE_LIBS"])
EG_FIND_LIBPQ
AM_CONDITIONAL([HAVE_LIBPQ], [test -n "$LIBPQ_LIBS"])
EG_FIND_APR_UTIL
AM_CONDITIONAL([HAVE_APR_UTIL], [test -n "$APR_UTIL_LIBS"])
AC_ARG_VAR([CHART_JS], [the file of Chart.js 3 that the dashboard draws with])
: "${CHART_JS:=/usr/share/javascript/chart.js/chart.min.js}"
AC_MSG_CHECKING([for Chart.js])
AS_IF([test -r "$CHART_JS"], [AC_MSG_RESULT([$CHART_JS])], [AC_MSG_RESULT([no])])

# Only `make check` needs it, and says so if it is missing.
EG_FIND_LIBRARY([CUNIT], [CUnit/Basic.h], [cunit], [CU_basic_run_tests])
AM_CONDITIONAL([HAVE_CUNIT], [test -n "$CUNIT_LIBS"])

# The system's own, since one earlier in PATH does not see the distribution's pytest.
AC_ARG_VAR([PYTHON], [the Python 3.10 or later that runs the tests and benchmarks])
: "${PYTHON:=/usr/bin/python3}"

# These come last, so that a missing library is reported at once.
EG_HARDEN
EG_SPEED
AM_PROG_AR
LT_INIT([dlopen disable-static])

AC_CONFIG_FILES([Makefile eagerd.pc:conf/eagerd.pc.in])
AC_CONFIG_FILES([eagerd-test.pc:conf/eagerd-test.pc.in])
AC_OUTPUT

AM_COND_IF([HAVE_CURL], [], [AC_MSG_WARN(m4_normalize([[mod_notify, mod_etcd, mod_consul, mod_nacos
  and mod_apollo are left out: they need libcurl 7.80 or later; on Debian, install
  libcurl4-openssl-dev]]))])
AM_COND_IF([HAVE_ZOOKEEPER], [], [AC_MSG_WARN(m4_normalize([mod_zookeeper is left out: it needs
  ZooKeeper's C client, 3.7 or later; on Debian, install libzookeeper-mt-dev]))])
AM_COND_IF([HAVE_SQLITE], [], [AC_MSG_WARN(m4_normalize([the example mod_notes is left out: it needs
  SQLite 3.37 or later; on Debian, install libsqlite3-dev]))])
AM_COND_IF([HAVE_LIBPQ], [], [AC_MSG_WARN(m4_normalize([the example mod_books is left out: it needs
  PostgreSQL's libpq; on Debian, install libpq-dev]))])
AM_COND_IF([HAVE_APR_UTIL], [], [AC_MSG_WARN(m4_normalize([mod_auth_basic is left out: it needs
  APR-util 1.6 or later; on Debian, install libaprutil1-dev]))])
AS_IF([test -r "$CHART_JS"], [], [AC_MSG_WARN(m4_normalize([the dashboard has no charts while
  $CHART_JS is missing; on Debian, install libjs-chart.js, or else set CHART_JS]))])
