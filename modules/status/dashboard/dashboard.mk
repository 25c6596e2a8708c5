# The dashboard's part of the status module. Included by status.mk.

DASHBOARD_FILES = modules/status/dashboard/dashboard.c modules/status/dashboard/dashboard.h
DASHBOARD_CPPFLAGS = -DCHART_JS='"$(CHART_JS)"'
