/* Counts a session's handlers that run on after their streams were reset. It lasts for as long as
 * the session or one of those does. Any thread. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

struct seats {
    _Atomic int64_t holders; /* the session too */
};

static inline struct seats *seats_hold(struct seats *seats) {
    seats->holders++;
    return seats;
}

static inline void seats_release(struct seats *seats) {
    if (seats && --seats->holders == 0)
        free(seats);
}
