/* A stream of an HTTP/2 session, as a connection that carries one request and has no socket. So it
 * is lent, timed, streamed and drained by the same code as any other. Its input is the request's
 * body, and ends with that. These functions are the loop's, unless they say otherwise. */
#pragma once

#include "http/http2.h"
#include "net/connection.h"

struct h2_stream {
    struct connection connection; /* its `link` is in the session's `HTTP/2 streams` */

    /* The loop's. */
    struct session *session; /* NULL once that has closed */
    int32_t id;
    struct list ready; /* in the session's list of that name, or alone */
    struct http2_head head;
    size_t received;     /* of the body, and not yet given back to the client's window */
    uint32_t reset_code; /* the error code with which it is reset, if it must be */
    bool is_open;        /* to nghttp2 */
    bool has_slot;       /* it counts against the session's limit */
    bool is_deferred;    /* nghttp2 waits to be told of more to send */

    /* The owner's. */
    struct http2_fields fields; /* of a head that has yet to be submitted */
    struct buffer outbox;       /* stands in for a socket's buffer */
    enum {
        H2_STREAM_GOES_ON,
        H2_STREAM_WHOLE,
        H2_STREAM_FAILED, /* it is reset once the outbox is empty */
    } end;
};

static inline struct h2_stream *h2_stream_of(struct connection *connection) {
    return container_of(connection, struct h2_stream, connection);
}

/* Whether the whole response has left. RFC 9113, section 8.1, would now allow a reset that stops
 * the rest of the request, but curl, Java and Node then fail or hang. So, as in HTTP/1, that rest
 * is read and dropped for a while, and the reset comes only if it does not end. */
static inline bool h2_stream_has_answered(const struct connection *connection) {
    return container_of(connection, struct h2_stream, connection)->reset_code == NGHTTP2_NO_ERROR;
}

/* It is in CONN_HEAD. NULL when memory runs out. */
struct h2_stream *h2_stream_new(struct session *session, int32_t id);
/* For a closing connection, before it gives up its exchange; and after. */
void h2_stream_release_slot(struct h2_stream *h2_stream);
void h2_stream_free(struct h2_stream *h2_stream);

/* False if the session has no room for it. It is then closing. */
bool h2_stream_take_slot(struct h2_stream *h2_stream);

/* Submits `fields`, if there are any. */
void h2_stream_send_head(struct h2_stream *h2_stream);
void h2_stream_send_continue(struct h2_stream *h2_stream);
/* The owner's. Like writev. */
ssize_t h2_stream_send(struct h2_stream *h2_stream, const struct iovec pieces[2]);

/* The owner's. Whether it is worth sending more. */
bool h2_stream_has_room(const struct h2_stream *h2_stream);

/* After each advance: tells the session what has been used, and what there is to send. */
void h2_stream_update_session(struct h2_stream *h2_stream, bool is_held);

/* Before its deadline is worked out: waiting for other streams is not the client's fault, and
 * waiting for the socket is timed by the session. */
void h2_stream_extend_timeout(struct h2_stream *h2_stream);
