libserver_a_SOURCES += \
    server/supervisor/settings/layers.c server/supervisor/settings/layers.h \
    server/supervisor/settings/set_command.c server/supervisor/settings/set_command.h
