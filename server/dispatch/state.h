/* A generation's end of its channels. Each channel has a dispatcher: a thread that reads the
 * front's messages, takes each request through the phases of the loop, and submits it. A request is
 * a call there.
 *
 * A worker sends an ordinary response by itself. All else is the dispatcher's: a response that the
 * ring has no room for, one that is streamed or suspended, and the 504 after RunTimeout. Only the
 * dispatcher frees a call. */
#pragma once

#include "channel/requests.h"
#include "http/messages.h"
#include "loop/loop.h"
#include "servlet/request/request.h"

/* The mode only ever moves down this list. */
enum dispatch_mode {
    DISPATCH_SERVING,
    DISPATCH_DRAINING,  /* event streams end */
    DISPATCH_GIVING_UP, /* suspended requests are interrupted */
    DISPATCH_OVERDUE,   /* only paced requests go on */
    DISPATCH_CUTTING,   /* the channels are shut */
};

/* What all dispatchers share. */
struct dispatch {
    /* Constant. `notify` is called on any thread when dispatch_is_drained may have become true. */
    struct site *site;
    void (*notify)(struct dispatch *dispatch);

    /* Any thread. */
    _Atomic enum dispatch_mode mode;
    _Atomic bool is_held; /* no message is read yet, since the site's executors have to start */
    _Atomic bool has_crashed;
    const char *_Atomic *lane_names; /* each is NULL until that route's first response */

    /* The main thread only. */
    struct list dispatchers;
    unsigned last_number;
    struct lane_counts *closed_counts; /* by lane, of the channels that are gone */
    int64_t closed_cpu_us;             /* likewise */
};

struct dispatcher {
    struct loop loop;
    struct dispatch *dispatch;
    struct list entry; /* in the dispatch's list */
    struct callback obey_mode, end;

    /* Its thread only. */
    uv_poll_t hangup;
    struct call **by_index; /* the last call to have had each index, or NULL */
    size_t index_count;
    struct list calls, streams;
    struct list due; /* calls to review; they wait here while the ring is full */
    struct call *spares;
    size_t spare_count;
    struct list batch; /* tasks for one executor, which are submitted together */
    struct executor *batch_executor;
    size_t batch_size;
    uint64_t requests;
    bool is_retired; /* no further request or collected body will come */

    /* Any thread. */
    alignas(64) pthread_mutex_t send_lock;
    struct channel channel;
    struct call *_Atomic returned; /* a stack of calls whose workers have sent all */
    _Atomic bool is_closed;        /* nobody reads what is sent */
    _Atomic bool is_drained;
    _Atomic bool has_paced_calls; /* as of the last sweep in a drain */
};

/* What is being sent for a call. */
struct reply {
    struct outgoing outgoing;
    bool is_sending;            /* `outgoing` has not all gone */
    struct eg_request *request; /* whose response it is; NULL until there is one */
    unsigned flags;             /* RESPONSE_*, beside those that follow from the response */
    size_t ranges_left;         /* and texts, each of which is a message */
    union {
        int64_t limit;
        struct range_message range;
        struct end_message end;
    } payload;
};

struct call {
    struct eg_request request;
    struct dispatcher *dispatcher;
    struct request_name name;

    /* The worker's while the call is submitted and attached, and otherwise the dispatcher's. */
    struct reply reply;
    struct eg_request *substitute; /* answers for a request that a module still has; or NULL */

    /* Any thread. It is set once, by whichever of RunTimeout and an async context comes first. */
    _Atomic enum detachment {
        CALL_ATTACHED,
        CALL_OVERDUE,
        CALL_ASYNC
    } detachment;
    struct stream *stream; /* set before CALL_ASYNC */
    struct callback wake, back;

    /* The dispatcher's. */
    enum {
        CALL_FILLING,   /* more of its message is to come */
        CALL_PARKED,    /* the front collects its body */
        CALL_SUBMITTED, /* a worker or a module has the request */
        CALL_RETURNED,
    } stage;
    struct list link, due;
    struct request_message message;
    char *strings; /* of the message */
    char *unfilled;
    size_t unfilled_bytes;
    bool is_judged, is_cancelled, wants_probe;

    struct handle_slot *slot; /* stays with this memory when it is reused */
    struct call *next;        /* in `returned` or `spares` */
    max_align_t memory[];     /* the start of the request's arena */
};

static inline struct call *call_of(struct eg_request *request) {
    return container_of(request, struct call, request);
}

/* The dispatcher's thread only. Has the call reviewed before the next poll. */
static inline void call_schedule(struct call *call) {
    if (list_empty(&call->due))
        list_append(&call->dispatcher->due, &call->due);
}
