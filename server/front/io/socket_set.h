/* The life of what a loop's sockets share, and their part in the loop's turn. */
#pragma once

#include "front/io/socket.h"

void socket_set_init(struct socket_set *set, struct loop *loop);
/* On the loop, after its last socket_close: has `on_closed` called for those that wait for it. */
void socket_set_end(struct socket_set *set);
/* Call it once the loop has closed its handles. */
void socket_set_free(struct socket_set *set);

/* Call it at the start of a turn: it schedules the sockets for which the uring has bytes. */
static inline void socket_set_poll(struct socket_set *set) {
    if (set->uring && uring_has_results(set->uring))
        uring_run(set->uring);
}

/* Call it last in a turn, after send_queues_flush. */
static inline bool socket_set_may_sleep(const struct socket_set *set) {
    return !set->uring || !uring_has_results(set->uring);
}
