# The status module. Included by Makefile.am.

include modules/status/dashboard/dashboard.mk

pkglib_LTLIBRARIES += modules/mod_status.la
modules_mod_status_la_SOURCES = modules/status/mod_status.c $(DASHBOARD_FILES) modules/common/text.h \
    modules/status/formats.h \
    modules/status/httpd_fields.c \
    modules/status/json_log.c \
    modules/status/metrics.c \
    modules/status/report.c modules/status/report.h
modules_mod_status_la_CPPFLAGS = $(AM_CPPFLAGS) $(DASHBOARD_CPPFLAGS)
modules_mod_status_la_LDFLAGS = $(MODULE_LDFLAGS)
modules_mod_status_la_LIBADD = $(JANSSON_LIBS)

dist_pkgdata_DATA = conf/prometheus-rules.yml conf/grafana-dashboard.json
