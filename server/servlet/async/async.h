/* What joins a request to its protocol once it streams or is suspended. Both then work at the same
 * time, and only through this: the protocol keeps the connection, and the module the request.
 *
 * The locks are taken in this order: a request's guard or an executor's, the async context's, the
 * carrier's. Nothing that can block or crash runs under the async context's, so a loop may take it. */
#pragma once

#include "base/buffer.h"
#include "servlet/request/request.h"

enum {
    ASYNC_WINDOW_BYTES = 128 << 10, /* that may wait in each direction */
    ASYNC_EVENT_BYTES = 1 << 20,    /* that a client may be behind with events */
};

/* The protocol, as a request calls it. */
struct carrier {
    /* On the handler's thread, with the request's async context in place. Returns 0 or an EG_E* code. */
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
struct async_events {
    enum {
        ANSWER_NONE,
        ANSWER_REFUSAL,
        ANSWER_RESPONSE, /* whole, or the head of a stream */
    } answer;
    struct refusal refusal;
    struct response response; /* it points into the request */
    bool has_events;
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
    struct async_events news;
    struct list output; /* of pieces */
    size_t backlog;
    bool clogged; /* the client is not taking what the protocol holds */
    struct buffer input;
    bool input_ended;
    struct refusal input_refusal;
    int why; /* the first interruption, or 0 */
    bool told, finished, is_unused, concluded;
    bool callback_is_pending, is_abandoned;
    struct task callback_task;
    struct encoding *encoding; /* set with the answer, or NULL */
    bool is_ending;            /* whole, once the encoder has given its last bytes */
    bool wants_comment, encoder_is_out;
    struct task encoder_turn;
};

/* ---- The protocol's side. Any thread; none of these blocks. ---- */

/* Unless `output` is NULL, the pieces written so far move there, for the caller to free. */
struct async_events async_poll(struct async_context *async, struct list *output);
void async_set_clogged(struct async_context *async, bool clogged);

/* Asks for a comment in an event stream. False if the protocol is to send that itself. In an
 * encoded stream it comes as a piece. */
bool async_comment(struct async_context *async);

/* Empties `bytes` into the body, which a refusal ends too. */
void async_deliver(struct async_context *async, struct buffer *bytes, bool is_last,
                     struct refusal refusal);

/* Tells a suspended request `why`. EG_ESTOPPING also ends an event stream that is not suspended,
 * and EG_ECLOSED says that the connection is done with this request. */
void async_interrupt(struct async_context *async, int why);

/* Answers in the module's place, or ends its stream. */
void async_take_over(struct async_context *async, struct refusal refusal);

/* From the `finish` of the request's task. */
void async_task_ended(struct async_context *async);

/* Whether it was interrupted, and eg_finish has still not been called. */
bool async_is_neglected(struct async_context *async);

/* Once it is done. Its own memory is the request's. */
void async_close(struct async_context *async);

/* ---- The request's side ---- */

/* Gives the request an async context, unless it has one. Returns 0 or an EG_E* code. */
int async_open(struct eg_request *request);

/* Under the guard: a stage has failed after suspending, and the response says so. */
void async_fail(struct async_context *async);

/* Answers 500 for a suspended request that a crash has left unfit to finish. It is never done. */
void async_abandon(struct async_context *async);

/* Unlocks, and has both sides act on what has changed. The async context may be gone afterwards, unless
 * the caller is the handler or has yet to finish the request. */
void async_unlock(struct async_context *async);

/* eg_finish has been called, which ends any other thread's wait in a call on the request. */
void async_finish(struct async_context *async);
/* After that, once all those calls have returned. The async context may be gone afterwards. */
void async_set_unused(struct async_context *async);

/* Under the lock: takes over the piece, for the protocol. */
void async_append(struct async_context *async, struct piece *piece);
/* Under the lock: nothing more from the module reaches the client. */
void async_shut(struct async_context *async);
/* Under the lock: async_take_over, as befits the interruption. */
void async_give_in(struct async_context *async);
