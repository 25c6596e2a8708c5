libserver_a_SOURCES += \
    server/supervisor/status/queries.c server/supervisor/status/queries.h \
    server/supervisor/status/report.c server/supervisor/status/report.h \
    server/supervisor/status/stacks.c server/supervisor/status/stacks.h
