libserver_a_SOURCES += \
    server/supervisor/settings/layers.c server/supervisor/settings/layers.h
