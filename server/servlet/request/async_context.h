/* The state that a request and its dispatcher share once the request streams or is suspended. From
 * then on the dispatcher keeps the connection and the module keeps the request. Both work at the
 * same time, and meet only here. async/async.h has most of the functions.
 *
 * The lock order is: a request's guard or an executor's lock, the async context's lock, any lock in
 * async_ops. Nothing that can block or crash runs under the async context's lock, so a loop may
 * take it. */
#pragma once

#include "base/buffer.h"
#include "servlet/request/request.h"

enum {
    ASYNC_WINDOW_BYTES = 128 << 10, /* how much may be queued in each direction */
    ASYNC_EVENT_BYTES = 1 << 20,    /* how far a client of server-sent events may lag */
};

/* What a dispatcher provides, so that its requests can stream or be suspended. */
struct async_ops {
    /* Called on the handler's thread once `request->async` is set. Returns 0 or an EG_E* code. */
    int (*open)(struct eg_request *request);
    /* Asks the dispatcher to call async_poll. Any thread, under the async context's lock. */
    void (*notify)(struct eg_request *request);
};

struct piece {
    struct list link;
    size_t size;
    char data[];
};

/* What the dispatcher sees by async_poll. Each field but the last two is set once. */
struct async_state {
    enum {
        ANSWER_NONE,
        ANSWER_REFUSAL,
        ANSWER_RESPONSE, /* whole, or the head of a stream */
    } answer;
    struct refusal refusal;
    struct response response; /* it points into the request */
    bool is_sse;
    bool is_encoded; /* if so, the dispatcher adds no byte to the body; see async_comment */
    enum {
        STREAM_GOES_ON,
        STREAM_WHOLE,
        STREAM_FAILED,  /* what was written is still sent */
        STREAM_DROPPED, /* the client lags too far, so the rest is not sent */
    } end;
    bool is_suspended;
    int64_t returned_us; /* 0 while the handler runs */
    bool wants_input;
    bool is_done; /* the module's side will not touch the request again */
};

struct async_context {
    struct eg_request *request;
    struct buffer unread; /* input that eg_read has taken but not returned yet */

    /* `guard` is the request's guard, and guards the next two lines. */
    pthread_mutex_t guard;
    bool has_failed, finish_called;
    struct eg_mount *mount; /* that suspended the request, or whose cleanup is running */

    /* Constant once the request is suspended. */
    eg_interrupted interrupted;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct async_state state;
    struct list output; /* of pieces */
    size_t backlog;
    bool write_blocked; /* the client is not taking what the dispatcher holds */
    struct buffer input;
    bool input_ended;
    struct refusal input_refusal;
    char input_cause[96]; /* of that refusal */
    int why;              /* the EG_E* code of the first interruption, or 0 */
    bool interrupted_was_called, finished, is_unused, completed;
    bool callback_is_pending, is_abandoned;
    struct task callback_task;
    struct encoding *encoding; /* set with the answer, or NULL */
    bool is_ending;            /* the stream ends whole after the encoder's last bytes */
    bool wants_comment, encoder_is_pending;
    struct task encoder_task;
};

/* Gives the request an async context, unless it has one. Returns 0 or an EG_E* code. */
int async_open(struct eg_request *request);

/* Under the lock: queues the piece for the dispatcher, which frees it. */
void async_append(struct async_context *async, struct piece *piece);
/* Under the lock: nothing more from the module reaches the client. */
void async_close_output(struct async_context *async);
