libserver_a_SOURCES += \
    server/supervisor/children/child.c server/supervisor/children/child.h \
    server/supervisor/children/failures.c server/supervisor/children/failures.h \
    server/supervisor/children/front_child.c server/supervisor/children/front_child.h \
    server/supervisor/children/tracing.c server/supervisor/children/tracing.h
