/* An HTTP/2 stream, as a connection that carries one request and has no socket. So it is lent,
 * timed, streamed and drained by the same code as any other connection. Its input is the request's
 * body. Only the loop may call these functions, unless a comment says otherwise. */
#pragma once

#include "http/http2.h"
#include "net/connection.h"

struct h2_stream {
    struct connection connection; /* its `link` is in the session's `h2_streams` */

    /* Loop thread only. */
    struct session *session; /* NULL once the session has closed */
    int32_t id;
    struct list ready; /* in the session's `ready` list, or in none */
    struct http2_head head;
    size_t received;     /* of the body, and not yet given back to the client's window */
    uint32_t reset_code; /* the error code for RST_STREAM, if one is needed */
    bool is_open;        /* nghttp2 still knows the stream */
    bool has_slot;       /* it counts against the session's limit */
    bool is_deferred;    /* nghttp2 waits to be told of more to send */

    /* Only the connection's current owner may touch these. */
    struct http2_fields fields; /* of a head that has yet to be submitted */
    struct buffer outbox;       /* takes the place of a socket's send buffer */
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

/* The new stream is in CONN_HEAD. NULL when memory runs out. */
struct h2_stream *h2_stream_new(struct session *session, int32_t id);
/* On close: release the slot, then the exchange, then free the stream. */
void h2_stream_release_slot(struct h2_stream *h2_stream);
void h2_stream_free(struct h2_stream *h2_stream);

/* False if the session has no free stream slot. The stream is then closing. */
bool h2_stream_take_slot(struct h2_stream *h2_stream);

/* Submits `fields`, if there are any. */
void h2_stream_send_head(struct h2_stream *h2_stream);
void h2_stream_send_continue(struct h2_stream *h2_stream);
/* For the connection's owner. Like writev. */
ssize_t h2_stream_send(struct h2_stream *h2_stream, const struct iovec pieces[2]);

/* For the connection's owner. Whether the outbox has enough room to be refilled. */
bool h2_stream_has_room(const struct h2_stream *h2_stream);

/* Call this after each advance. It tells nghttp2 how much input was used, and what to send. */
void h2_stream_update_session(struct h2_stream *h2_stream, bool is_held);

/* Call this before working out the stream's deadline. Waiting for other streams is not the client's
 * fault, and the session times any wait for the socket. */
void h2_stream_extend_timeout(struct h2_stream *h2_stream);
