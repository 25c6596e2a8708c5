libserver_a_SOURCES += \
    server/supervisor/spawn/helper.c server/supervisor/spawn/helper.h \
    server/supervisor/spawn/spawn.c server/supervisor/spawn/spawn.h
