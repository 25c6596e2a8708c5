libserver_a_SOURCES += \
    server/supervisor/control/client.c server/supervisor/control/client.h \
    server/supervisor/control/socket.c server/supervisor/control/socket.h
