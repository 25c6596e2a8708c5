# Sockets, transports, the acceptor and disk jobs. It knows no protocol.
libserver_a_SOURCES += \
    server/front/io/acceptor.c server/front/io/acceptor.h \
    server/front/io/disk.c server/front/io/disk.h \
    server/front/io/sending.c server/front/io/sending.h \
    server/front/io/socket.c server/front/io/socket.h \
    server/front/io/socket_set.c server/front/io/socket_set.h \
    server/front/io/tls.c server/front/io/tls.h \
    server/front/io/uring.c server/front/io/uring.h
