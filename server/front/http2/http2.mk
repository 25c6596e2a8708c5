# HTTP/2 on a connection.
libserver_a_SOURCES += \
    server/front/http2/fields.c server/front/http2/fields.h \
    server/front/http2/frames.c server/front/http2/frames.h \
    server/front/http2/memory.c server/front/http2/memory.h \
    server/front/http2/session.c server/front/http2/session.h \
    server/front/http2/state.h \
    server/front/http2/stream.c server/front/http2/stream.h
