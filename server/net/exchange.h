/* One request on a connection, from its first byte to the last of its response. */
#pragma once

#include "http/http1.h"
#include "net/loop.h"

struct exchange {
    struct eg_request request;
    struct http1 message;
    struct connection *connection;
    struct loop *loop;
    int64_t begun_us;
    uint64_t body_wire_bytes; /* read so far, framing included */
    bool spool_failed;
    bool dispatched; /* the request's task is a handler, not spooling */
    bool responding; /* the output is the response, and not "100 Continue" */
    struct http1_output output;
    uint64_t sent;
    struct download *download;    /* once a file is all that is left to send */
    struct stream *stream;        /* if this or the detached request has an async context */
    _Atomic bool is_detached;     /* set by RunTimeout or an async context, whichever is first */
    _Atomic int extra_references; /* holders other than the last */
    struct exchange *detached;    /* the exchange that this substitute answers for */
    struct stream_slots *stream_slots; /* set if a detached request holds a stream slot */
    struct handle_slot *slot;          /* stays with this memory when it is reused */
    struct exchange *next_spare;
    max_align_t memory[]; /* the start of the request's arena */
};

static inline struct exchange *exchange_of(struct task *task) {
    return container_of(request_of(task), struct exchange, request);
}

/* Loop thread only. NULL when memory runs out. */
struct exchange *exchange_new(struct loop *loop);
/* Loop thread only. Makes a second exchange, to answer for one that its handler still has. It holds
 * a reference to `detached`, and copies the constant fields of `request`. NULL when memory runs
 * out. */
struct exchange *exchange_substitute(struct exchange *detached, const struct eg_request *request);
/* Any thread. Call this when the handler is done with a detached request. */
void exchange_release_detached(struct exchange *detached);
/* Any thread. Drops one reference, and frees the exchange with the last. */
void exchange_free(struct exchange *exchange);
/* Loop thread only. Frees the spare exchanges beyond the first `kept`. */
void exchanges_trim(struct loop *loop, size_t kept);
