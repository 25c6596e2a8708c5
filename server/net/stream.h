/* The loop's end of an async context. It lives in the handler's exchange, and may outlast the
 * connection. These functions are the loop's, unless they say otherwise. */
#pragma once

#include "net/connection.h"
#include "net/exchange.h"
#include "servlet/async/async.h"

struct stream {
    /* Constant. */
    struct exchange *detached;
    struct async_context *async;

    bool notified;    /* under the mailbox's lock */
    struct list mail; /* while it is stirred */

    /* The loop's. */
    struct list link;
    uv_timer_t timer; /* a suspension's timeout */
    bool has_arrived, is_timed, told_to_stop;
    struct connection *connection; /* NULL once that is done with the request */
    struct buffer unsent;
    bool write_blocked, probed;
    bool has_ended;              /* `unsent` is the last of the response */
    bool takes_comments;         /* an event stream, at the start of a line */
    bool input_over;             /* the async context has been told */
    int64_t asked_ms, waited_ms; /* for the body: since when, or 0; and how long before that */
};

/* The handler's thread. NULL when memory runs out. */
struct stream *stream_new(struct exchange *exchange);
/* Any thread. Has the loop call stream_review. */
void stream_notify(struct stream *stream);

/* For a connection that comes back OPENING. */
void stream_attach(struct connection *connection);
void stream_detach(struct stream *stream);
void stream_review(struct stream *stream);
/* Passes on a suspension's timeout and the drain. */
void stream_watch(struct stream *stream, const struct async_state *polled);
void streams_log_unfinished(struct loop *loop);

/* ---- stream_bytes.c, for a connection that is STREAMING ---- */

/* Returns whether a further step may get somewhere. */
bool stream_step(struct connection *connection, struct input *input);
/* Sends what the socket takes, and returns whether more is left. */
bool stream_flush(struct connection *connection);
void stream_end_input(struct stream *stream, struct refusal refusal);
/* Keeps proxies from closing a silent event stream, and finds out whether its client is there. */
void stream_send_comment(struct connection *connection);
