libserver_a_SOURCES += \
    server/supervisor/alarms/alarms.c server/supervisor/alarms/alarms.h \
    server/supervisor/alarms/lifecycle.c server/supervisor/alarms/lifecycle.h \
    server/supervisor/alarms/notifiers.c \
    server/supervisor/alarms/outbox.c server/supervisor/alarms/outbox.h \
    server/supervisor/alarms/private.h \
    server/supervisor/alarms/wording.c server/supervisor/alarms/wording.h
