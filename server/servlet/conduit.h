/* What joins a request to its protocol once it streams or is suspended. Both then work at the same
 * time, and only through this: the protocol keeps the connection, and the module the request.
 *
 * The locks are taken in this order: a request's guard or an executor's, the conduit's, the
 * carrier's. Nothing that can block or crash runs under the conduit's, so a loop may take it. */
#pragma once

#include "base/buffer.h"
#include "servlet/request.h"

enum {
    CONDUIT_WINDOW_BYTES = 128 << 10, /* that may wait in each direction */
    CONDUIT_EVENT_BYTES = 1 << 20,    /* that a client may be behind with events */
};

/* The protocol, as a request calls it. */
struct carrier {
    /* On the handler's thread, with the request's conduit in place. Returns 0 or an EG_E* code. */
    int (*open)(struct eg_request *request);
    /* Any thread, under the conduit's lock: it is time for conduit_look. */
    void (*stir)(struct eg_request *request);
};

struct piece {
    struct list link;
    size_t size;
    char data[];
};

/* Each field but the last two is set once. */
struct conduit_news {
    enum {
        ANSWER_NONE,
        ANSWER_REFUSAL,
        ANSWER_RESPONSE, /* whole, or the head of a stream */
    } answer;
    struct refusal refusal;
    struct response response; /* it points into the request */
    bool has_events;
    bool is_encoded; /* so a protocol adds no byte of its own to the body; see conduit_comment */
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

struct conduit {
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
    struct conduit_news news;
    struct list output; /* of pieces */
    size_t backlog;
    bool clogged; /* the client is not taking what the protocol holds */
    struct buffer input;
    bool input_ended;
    struct refusal input_refusal;
    int why; /* the first interruption, or 0 */
    bool told, finished, is_unused, concluded;
    bool errand_is_out, is_abandoned;
    struct task errand;
    struct encoding *encoding; /* set with the answer, or NULL */
    bool is_ending;            /* whole, once the encoder has given its last bytes */
    bool wants_comment, encoder_is_out;
    struct task encoder_turn;
};

/* ---- The protocol's side. Any thread; none of these blocks. ---- */

/* Unless `output` is NULL, the pieces written so far move there, for the caller to free. */
struct conduit_news conduit_look(struct conduit *conduit, struct list *output);
void conduit_set_clogged(struct conduit *conduit, bool clogged);

/* Asks for a comment in an event stream. False if the protocol is to send that itself. In an
 * encoded stream it comes as a piece. */
bool conduit_comment(struct conduit *conduit);

/* Empties `bytes` into the body, which a refusal ends too. */
void conduit_deliver(struct conduit *conduit, struct buffer *bytes, bool is_last,
                     struct refusal refusal);

/* Tells a suspended request `why`. EG_ESTOPPING also ends an event stream that is not suspended,
 * and EG_ECLOSED says that the connection is done with this request. */
void conduit_interrupt(struct conduit *conduit, int why);

/* Answers in the module's place, or ends its stream. */
void conduit_take_over(struct conduit *conduit, struct refusal refusal);

/* From the `finish` of the request's task. */
void conduit_task_ended(struct conduit *conduit);

/* Whether it was interrupted, and eg_finish has still not been called. */
bool conduit_is_neglected(struct conduit *conduit);

/* Once it is done. Its own memory is the request's. */
void conduit_close(struct conduit *conduit);

/* ---- The request's side ---- */

/* Gives the request a conduit, unless it has one. Returns 0 or an EG_E* code. */
int conduit_open(struct eg_request *request);

/* Under the guard: a stage has failed after suspending, and the response says so. */
void conduit_fail(struct conduit *conduit);

/* Answers 500 for a suspended request that a crash has left unfit to finish. It is never done. */
void conduit_abandon(struct conduit *conduit);

/* Unlocks, and has both sides act on what has changed. The conduit may be gone afterwards, unless
 * the caller is the handler or has yet to finish the request. */
void conduit_unlock(struct conduit *conduit);

/* eg_finish has been called, which ends any other thread's wait in a call on the request. */
void conduit_finish(struct conduit *conduit);
/* After that, once all those calls have returned. The conduit may be gone afterwards. */
void conduit_set_unused(struct conduit *conduit);

/* Under the lock: takes over the piece, for the protocol. */
void conduit_append(struct conduit *conduit, struct piece *piece);
/* Under the lock: nothing more from the module reaches the client. */
void conduit_shut(struct conduit *conduit);
/* Under the lock: conduit_take_over, as befits the interruption. */
void conduit_give_in(struct conduit *conduit);
