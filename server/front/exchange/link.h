/* One loop's end of its channel to one generation. */
#pragma once

#include "channel/requests.h"
#include "front/state.h"
#include "http/messages.h"

struct link {
    struct front_loop *loop;
    struct list entry; /* in the loop's `links` */
    unsigned generation;
    pid_t pid;
    struct channel channel;
    int64_t first_cpu_us; /* the front's CPU time when the link was made */
    size_t lane_count;    /* on its board */
    struct request_table table;
    struct list outbox; /* exchanges that may have something to say */
    uv_poll_t wakeup, hangup;
    struct completion watching; /* in place of `wakeup`, where the loop has a uring */
    bool is_watching;
    bool was_woken;   /* since its last turn, perhaps for room in the ring or for a crash */
    int open_handles; /* those two or three */
    bool is_retired, owes_retire; /* new requests go elsewhere; MESSAGE_RETIRE has yet to say so */
    bool has_failed;              /* the generation has crashed or hung */
    bool has_ended;
    bool is_in_batch; /* it has taken messages, and not yet given their room back */
};
