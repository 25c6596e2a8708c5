# The dashboard's part of the status module. Included by status.mk.

DASHBOARD_FILES = modules/status/dashboard/dashboard.c modules/status/dashboard/dashboard.h \
    modules/status/dashboard/embedded.h
DASHBOARD_CPPFLAGS = -DCHART_JS='"$(CHART_JS)"' -I$(srcdir)/modules/status/dashboard

DASHBOARD_PAGE = \
    modules/status/dashboard/page/charts.js \
    modules/status/dashboard/page/dom.js \
    modules/status/dashboard/page/events.js \
    modules/status/dashboard/page/figures.js \
    modules/status/dashboard/page/format.js \
    modules/status/dashboard/page/generations.js \
    modules/status/dashboard/page/history.js \
    modules/status/dashboard/page/icon.svg \
    modules/status/dashboard/page/index.html \
    modules/status/dashboard/page/main.js \
    modules/status/dashboard/page/overview.js \
    modules/status/dashboard/page/poll.js \
    modules/status/dashboard/page/scene.js \
    modules/status/dashboard/page/settings.js \
    modules/status/dashboard/page/style.css \
    modules/status/dashboard/page/tables.js \
    modules/status/dashboard/page/trouble.js \
    modules/status/dashboard/page/widgets.js

nodist_modules_mod_status_la_SOURCES = modules/status/dashboard/embedded.c
MOSTLYCLEANFILES = modules/status/dashboard/embedded.c
EXTRA_DIST += $(DASHBOARD_PAGE) modules/status/dashboard/embed.sh \
    modules/status/dashboard/.gitignore

modules/status/dashboard/embedded.c: modules/status/dashboard/embed.sh $(DASHBOARD_PAGE) Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	    (cd $(srcdir) && $(SHELL) modules/status/dashboard/embed.sh $(DASHBOARD_PAGE)) >$@~ && \
	    mv $@~ $@
