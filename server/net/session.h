/* An HTTP/2 connection. It is never lent: its HTTP/2 streams are. All of this is its loop's.
 *
 * nghttp2's callbacks only take notes and wake HTTP/2 streams, which are advanced between its
 * calls. */
#pragma once

#include "net/h2_stream.h"
#include "net/stream_slots.h"

/* A token bucket, in thousandths. */
struct budget {
    int64_t spent, at_ms;
};

struct session {
    struct connection *connection;
    nghttp2_session *library;
    struct list h2_streams, ready;
    struct list due; /* in the loop's `due_sessions`, or alone */
    struct buffer unsent;
    struct stream_slots *stream_slots;
    int64_t slots_used;
    int64_t idle_since_ms, data_sent_ms;
    struct budget resets, controls;
    const char *abuse; /* for which it is to be ended; or NULL */
    bool is_stepping, has_failed;

    enum network_mode mode; /* the last that its HTTP/2 streams have been told of */
    bool asks_to_give_up;
    enum {
        GOAWAY_NONE,
        GOAWAY_ANNOUNCED, /* by a GOAWAY that refuses nothing, and a PING */
        GOAWAY_HEARD,     /* so every request that was on its way has come */
        GOAWAY_FINAL,
    } goaway;
    int64_t announced_ms;
};

/* For a new connection without TLS: whether the bytes so far could be HTTP/2's preface. */
bool session_may_begin(const struct connection *connection, struct input input);

/* Moves the connection on to CONN_SESSION, or else to closing. */
void session_open(struct connection *connection);
/* Returns whether a further step may get somewhere. */
bool session_step(struct connection *connection, struct input *input);
/* Its HTTP/2 streams close too, each once it is back. */
void session_close(struct connection *connection);
/* Has the next step send a GOAWAY, and end it. */
void session_end(struct session *session, uint32_t error_code);

/* Returns whether the socket has taken any of `unsent`. */
bool session_write(struct session *session);

/* Takes the result of a call that may have given nghttp2 something to send. */
void session_check(struct session *session, int result);
/* Sends that. The responses of one poll thus leave in one write. */
void sessions_flush(struct loop *loop);

/* While the session steps: the HTTP/2 stream is to be advanced. */
static inline void session_wake(struct h2_stream *h2_stream) {
    if (list_empty(&h2_stream->ready))
        list_append(&h2_stream->session->ready, &h2_stream->ready);
}

/* ---- session_frames.c ---- */

/* With the session as their user data. NULL when memory runs out. */
const nghttp2_session_callbacks *session_callbacks(void);
