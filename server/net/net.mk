libserver_a_SOURCES += \
    server/net/acceptor.c server/net/acceptor.h \
    server/net/busy_meter.h \
    server/net/connection.c server/net/connection.h \
    server/net/connection_end.c \
    server/net/deadline.c server/net/deadline.h \
    server/net/dispatch.c server/net/dispatch.h \
    server/net/download.c server/net/download.h \
    server/net/exchange.c server/net/exchange.h \
    server/net/h2_stream.c server/net/h2_stream.h \
    server/net/handover.c server/net/handover.h \
    server/net/loop.c server/net/loop.h \
    server/net/network.c server/net/network.h \
    server/net/ownership.h \
    server/net/relay.c server/net/relay.h \
    server/net/reply.c server/net/reply.h \
    server/net/request_reader.c server/net/request_reader.h \
    server/net/session.c server/net/session.h \
    server/net/session_frames.c \
    server/net/stream.c server/net/stream.h \
    server/net/stream_bytes.c \
    server/net/stream_slots.h \
    server/net/wire.c server/net/wire.h
