/* How a loop shares a CPU with its workers.
 *
 * Under heavy load a worker's first response brings the client's next request at once, and a loop
 * that took the CPU for each of those would cut every batch into pieces. So a *busy* loop waits for
 * its turn. Any other loop must not: beside a thread that computes, each request would wait for the
 * scheduler's tick. */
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

/* The loop's thread. `requests` is its count so far. */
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
