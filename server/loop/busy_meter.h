/* Tells whether a loop is busy, and sets the scheduling policy of its thread to match.
 *
 * Under heavy load, a worker's first response brings the client's next request at once. A loop that
 * took the CPU for each of those requests would interrupt every batch, so a busy loop never
 * preempts a worker. Any other loop must preempt: beside a thread that computes, each request would
 * wait for the scheduler's tick. */
#pragma once

#include "base/scheduling.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    BUSY_WINDOW_US = 10000,
    BUSY_REQUESTS_PER_MS = 30,
};

struct busy_meter {
    int64_t since_us;
    uint64_t earlier_requests;
    bool is_busy;
};

/* Loop thread only. `requests` is the loop's count so far. */
static inline void busy_meter_update(struct busy_meter *busy_meter, uint64_t requests,
                                     int64_t now_us) {
    int64_t window_us = now_us - busy_meter->since_us;
    if (window_us < BUSY_WINDOW_US)
        return;
    bool is_busy = (int64_t)(requests - busy_meter->earlier_requests) >=
                   window_us / 1000 * BUSY_REQUESTS_PER_MS;
    if (is_busy && !busy_meter->is_busy)
        scheduling_never_preempt();
    else if (!is_busy && busy_meter->is_busy)
        scheduling_reset();
    *busy_meter = (struct busy_meter){now_us, requests, is_busy};
}
