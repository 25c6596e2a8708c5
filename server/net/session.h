/* A session is an HTTP/2 connection. Only its loop may touch it: its streams are lent to workers,
 * but the session never is.
 *
 * nghttp2's callbacks only record events and mark streams as ready. The streams are advanced
 * between calls of nghttp2. */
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
    struct list due; /* in the loop's `due_sessions`, or in no list */
    struct buffer unsent;
    struct stream_slots *stream_slots;
    int64_t slots_used;
    int64_t idle_since_ms, data_sent_ms;
    struct budget resets, controls;
    const char *abuse; /* why the session must be ended; or NULL */
    bool is_stepping, has_failed;

    enum network_mode mode; /* the last mode that its streams have been told of */
    bool asks_to_give_up;
    enum {
        GOAWAY_NONE,
        GOAWAY_ANNOUNCED, /* by a GOAWAY that refuses nothing, and a PING */
        GOAWAY_HEARD,     /* the PING is answered, so all requests in flight have come */
        GOAWAY_FINAL,
    } goaway;
    int64_t announced_ms;
};

/* For a new connection without TLS: whether the bytes so far could be HTTP/2's preface. */
bool session_may_begin(const struct connection *connection, struct input input);

/* Sets the connection to CONN_SESSION, or on failure to CONN_CLOSING. */
void session_open(struct connection *connection);
/* Returns whether a further step may make progress. */
bool session_step(struct connection *connection, struct input *input);
/* The session's streams close too, each once the loop owns it again. */
void session_close(struct connection *connection);
/* Has the next step send a GOAWAY and end the session. */
void session_end(struct session *session, uint32_t error_code);

/* Returns whether the socket has taken any of `unsent`. */
bool session_write(struct session *session);

/* Takes the result of a call that may have given nghttp2 something to send. */
void session_check(struct session *session, int result);
/* Sends what those calls have queued. The responses of one poll thus leave in one write. */
void sessions_flush(struct loop *loop);

/* Marks the stream to be advanced. Call this only inside session_step. */
static inline void session_wake(struct h2_stream *h2_stream) {
    if (list_empty(&h2_stream->ready))
        list_append(&h2_stream->session->ready, &h2_stream->ready);
}

/* ---- session_frames.c ---- */

/* The callbacks take the session as their user data. NULL when memory runs out. */
const nghttp2_session_callbacks *session_callbacks(void);
