libserver_a_SOURCES += \
    server/alarm/alarm.c server/alarm/alarm.h \
    server/alarm/outbox.c server/alarm/outbox.h \
    server/alarm/wording.c server/alarm/wording.h
