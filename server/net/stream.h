/* The loop's end of an async context (not an HTTP/2 stream). It lives in the handler's exchange,
 * and may outlast the connection. Only the loop may call these functions, unless a comment says
 * otherwise. */
#pragma once

#include "net/connection.h"
#include "net/exchange.h"
#include "servlet/async/async.h"

struct stream {
    /* Constant. */
    struct exchange *detached;
    struct async_context *async;

    bool notified;    /* under the mailbox's lock */
    struct list mail; /* in the loop's `notified` list */

    /* Loop thread only. */
    struct list link;
    uv_timer_t timer; /* a suspension's timeout */
    bool has_arrived, is_timed, told_to_stop;
    struct connection *connection; /* NULL once the connection is done with the request */
    struct buffer unsent;
    bool write_blocked, probed;
    bool has_ended;              /* `unsent` is the last of the response */
    bool takes_comments;         /* an event stream, at the start of a line */
    bool input_over;             /* the async context knows that the body has ended */
    int64_t asked_ms, waited_ms; /* the wait for the body: its start or 0, and earlier waits */
};

/* Called on the handler's thread. NULL when memory runs out. */
struct stream *stream_new(struct exchange *exchange);
/* Any thread. Has the loop call stream_review. */
void stream_notify(struct stream *stream);

/* For a connection that comes back OPENING. */
void stream_attach(struct connection *connection);
void stream_detach(struct stream *stream);
void stream_review(struct stream *stream);
/* Interrupts the request when its suspension times out, or when the drain demands it. */
void stream_watch(struct stream *stream, const struct async_state *polled);
void streams_log_unfinished(struct loop *loop);

/* ---- stream_bytes.c, for a connection that is STREAMING ---- */

/* Returns whether a further step may make progress. */
bool stream_step(struct connection *connection, struct input *input);
/* Sends what the socket takes, and returns whether more is left. */
bool stream_flush(struct connection *connection);
void stream_end_input(struct stream *stream, struct refusal refusal);
/* Keeps proxies from closing a silent event stream, and finds out whether its client is there. */
void stream_send_comment(struct connection *connection);
