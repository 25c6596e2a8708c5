/* What joins a request to its protocol once it streams or is suspended. Both then work at the same
 * time, and only through this: the protocol keeps the connection, and the module the request.
 *
 * The locks are taken in this order: a request's guard or an executor's, the async context's, the
 * carrier's. Nothing that can block or crash runs under the async context's, so a loop may take it.
 */
#pragma once

#include "base/buffer.h"
#include "servlet/request/request.h"

enum {
    ASYNC_WINDOW_BYTES = 128 << 10, /* that may wait in each direction */
    ASYNC_EVENT_BYTES = 1 << 20,    /* that a client may be behind with events */
};

/* The protocol, as a request calls it. */
struct async_ops {
    /* On the handler's thread, with the request's async context in place. Returns 0 or an EG_E*
     * code. */
    int (*open)(struct eg_request *request);
    /* Any thread, under the async context's lock: it is time for async_poll. */
    void (*notify)(struct eg_request *request);
};

struct piece {
    struct list link;
    size_t size;
    char data[];
};

/* Each field but the last two is set once. */
struct async_state {
    enum {
        ANSWER_NONE,
        ANSWER_REFUSAL,
        ANSWER_RESPONSE, /* whole, or the head of a stream */
    } answer;
    struct refusal refusal;
    struct response response; /* it points into the request */
    bool is_sse;
    bool is_encoded; /* so a protocol adds no byte of its own to the body; see async_comment */
    enum {
        STREAM_GOES_ON,
        STREAM_WHOLE,
        STREAM_FAILED,  /* what was written is still sent */
        STREAM_DROPPED, /* the client is too far behind for that */
    } end;
    bool is_suspended;
    int64_t returned_us; /* 0 while the handler runs */
    bool wants_input;
    bool is_done; /* the request's side will not touch anything again */
};

struct async_context {
    struct eg_request *request;
    struct buffer unread; /* the reader's */

    /* As the request's own fields. */
    pthread_mutex_t guard;
    bool has_failed, finish_called;
    struct eg_mount *mount; /* that suspended it, or whose cleanup is running */

    /* Constant once the request is suspended. */
    eg_interrupted interrupted;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct async_state state;
    struct list output; /* of pieces */
    size_t backlog;
    bool write_blocked; /* the client is not taking what the protocol holds */
    struct buffer input;
    bool input_ended;
    struct refusal input_refusal;
    int why; /* the first interruption, or 0 */
    bool interrupted_was_called, finished, is_unused, completed;
    bool callback_is_pending, is_abandoned;
    struct task callback_task;
    struct encoding *encoding; /* set with the answer, or NULL */
    bool is_ending;            /* whole, once the encoder has given its last bytes */
    bool wants_comment, encoder_is_pending;
    struct task encoder_task;
};

/* Gives the request an async context, unless it has one. Returns 0 or an EG_E* code. */
int async_open(struct eg_request *request);

/* Under the lock: takes over the piece, for the protocol. */
void async_append(struct async_context *async, struct piece *piece);
/* Under the lock: nothing more from the module reaches the client. */
void async_close_output(struct async_context *async);
