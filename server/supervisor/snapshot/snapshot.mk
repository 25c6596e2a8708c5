libserver_a_SOURCES += \
    server/supervisor/snapshot/snapshot.c server/supervisor/snapshot/snapshot.h
