# Sockets, transports, the acceptor and disk jobs. It knows no protocol.
libserver_a_SOURCES += \
    server/front/io/acceptor.c server/front/io/acceptor.h \
    server/front/io/disk.c server/front/io/disk.h \
    server/front/io/socket.c server/front/io/socket.h \
    server/front/io/tls.c server/front/io/tls.h
