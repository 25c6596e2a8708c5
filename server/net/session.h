/* An HTTP/2 connection. It is never lent: its strands are. All of this is its loop's.
 *
 * nghttp2's callbacks only take notes and wake strands, which are advanced between its calls. */
#pragma once

#include "net/seats.h"
#include "net/strand.h"

/* A token bucket, in thousandths. */
struct budget {
    int64_t spent, at_ms;
};

struct session {
    struct connection *connection;
    nghttp2_session *library;
    struct list strands, ready;
    struct list due; /* in the loop's `due_sessions`, or alone */
    struct buffer unsent;
    struct seats *seats;
    int64_t seated;
    int64_t idle_since_ms, data_sent_ms;
    struct budget resets, controls;
    const char *offence; /* for which it is to be ended; or NULL */
    bool is_stepping, has_failed;

    enum network_mode mode; /* the last that its strands have been told of */
    bool last_call;
    enum {
        FAREWELL_NONE,
        FAREWELL_ANNOUNCED, /* by a GOAWAY that refuses nothing, and a PING */
        FAREWELL_HEARD,     /* so every request that was on its way has come */
        FAREWELL_FINAL,
    } farewell;
    int64_t announced_ms;
};

/* For a new connection without TLS: whether the bytes so far could be HTTP/2's preface. */
bool session_may_begin(const struct connection *connection, struct input input);

/* Moves the connection on to PHASE_SESSION, or else to closing. */
void session_open(struct connection *connection);
/* Returns whether a further step may get somewhere. */
bool session_step(struct connection *connection, struct input *input);
/* Its strands close too, each once it is back. */
void session_close(struct connection *connection);
/* Has the next step send a GOAWAY, and end it. */
void session_end(struct session *session, uint32_t error_code);

/* Returns whether the socket has taken any of `unsent`. */
bool session_write(struct session *session);

/* Takes the result of a call that may have given nghttp2 something to send. */
void session_check(struct session *session, int result);
/* Sends that. The responses of one poll thus leave in one write. */
void sessions_flush(struct loop *loop);

/* While the session steps: the strand is to be advanced. */
static inline void session_wake(struct strand *strand) {
    if (list_empty(&strand->ready))
        list_append(&strand->session->ready, &strand->ready);
}

/* ---- session_frames.c ---- */

/* With the session as their user data. NULL when memory runs out. */
const nghttp2_session_callbacks *session_callbacks(void);
