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
    bool dispatched; /* the task is the handler's */
    bool responding; /* the output is the response, and not "100 Continue" */
    struct http1_output output;
    uint64_t sent;
    struct download *download; /* once a file is all that is left to send */
    struct stream *stream;     /* if the request, or the detached request's, has an async context */
    _Atomic bool
        is_detached; /* from its connection, by RunTimeout or by an async context: the first wins */
    _Atomic int extra_references; /* beside the one who frees it last */
    struct exchange *detached;    /* whose request this one answers, and whose memory it shares */
    struct stream_slots *stream_slots; /* of an HTTP/2 session, if it holds one of those */
    struct handle_slot *slot;          /* it stays with the memory when that is reused */
    struct exchange *next_spare;
    max_align_t memory[]; /* the start of the request's arena */
};

static inline struct exchange *exchange_of(struct task *task) {
    return container_of(request_of(task), struct exchange, request);
}

/* The loop's thread. NULL when memory runs out. */
struct exchange *exchange_new(struct loop *loop);
/* The loop's thread. A second exchange, to answer for one that its handler still has. It becomes a
 * sharer of that, and copies the constant fields of `request`. NULL when memory runs out. */
struct exchange *exchange_substitute(struct exchange *detached, const struct eg_request *request);
/* Any thread. For when the handler is done with a detached request. */
void exchange_release_detached(struct exchange *detached);
/* Any thread. Each sharer calls it. */
void exchange_free(struct exchange *exchange);
/* The loop's thread. Frees the spare ones beyond `kept`. */
void exchanges_trim(struct loop *loop, size_t kept);
