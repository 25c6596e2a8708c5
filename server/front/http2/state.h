/* An HTTP/2 connection, which nghttp2 calls a session, and its streams.
 *
 * nghttp2's callbacks only record events and mark streams as ready. The streams are reviewed
 * between calls of nghttp2. */
#pragma once

#include "front/exchange/exchange.h"
#include "front/http2/fields.h"
#include "front/http2/memory.h"

enum {
    /* Frames are gathered in the loop's `frames` until there is this much, and then written. */
    GATHERED_BYTES = FRAMES_BYTES / 2
};

/* A token bucket, in thousandths. */
struct bucket {
    int64_t spent, at_ms;
};

struct session {
    struct connection *connection;
    nghttp2_session *library;
    struct http2_memory memory; /* the library's; packed only while there is no stream */
    struct list streams, ready;
    struct h2_stream *recent; /* the last that a callback has looked up; or NULL */
    struct http2_encoder encoder;
    size_t gathered; /* in the loop's `frames`, during a step */
    int64_t data_sent_ms;
    uint32_t max_streams; /* as it has told the client, whatever a reload brings */
    size_t head_bytes;    /* of the streams that have begun */
    struct bucket resets, controls;
    const char *abuse; /* why the session must be ended; or NULL */
    bool is_stepping, has_failed;

    enum {
        GOAWAY_NONE,
        GOAWAY_ANNOUNCED, /* by a GOAWAY that refuses nothing, and a PING */
        GOAWAY_HEARD,     /* the PING is answered, so all requests in flight have come */
        GOAWAY_FINAL,
    } goaway;
    int64_t announced_ms;
};

/* It is in its exchange's arena. */
struct h2_stream {
    struct exchange *exchange;
    struct session *session;
    int32_t id;
    struct list link;  /* in the session's `streams` */
    struct list ready; /* in the session's `ready`, or in no list */
    struct http2_head head;
    size_t head_bytes;     /* its part of the session's */
    size_t unacknowledged; /* of the body, and not yet given back to the client's window */
    int64_t since_ms;      /* when its present wait began, or its response last moved */
    int64_t read_ms;
    bool is_open;     /* nghttp2 still knows the stream */
    bool has_begun;   /* its head has been read, or refused */
    bool is_deferred; /* nghttp2 waits to be told of more to send */
    bool is_answered; /* the whole response has left */
};

/* Takes the result of a call of nghttp2. */
static inline void session_check(struct session *session, int result) {
    session->has_failed |= nghttp2_is_fatal(result);
}

static inline int64_t session_now_ms(const struct session *session) {
    return front_now_ms(session->connection->loop);
}

/* Has the stream reviewed. */
static inline void h2_stream_wake(struct h2_stream *stream) {
    if (list_empty(&stream->ready))
        list_append(&stream->session->ready, &stream->ready);
    if (!stream->session->is_stepping)
        connection_schedule(stream->session->connection);
}
