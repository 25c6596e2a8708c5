# HTTP/1 on a connection.
libserver_a_SOURCES += \
    server/front/http1/http1.c server/front/http1/http1.h \
    server/front/http1/writer.c server/front/http1/writer.h
