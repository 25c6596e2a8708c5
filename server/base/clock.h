/* Monotonic time, for every deadline and duration. The wall clock is only for display. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t clock_read_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline int64_t clock_us(void) {
    return clock_read_us(CLOCK_MONOTONIC);
}

static inline int64_t clock_ms(void) {
    return clock_us() / 1000;
}

/* Converts a clock_ms time for a timed wait. */
static inline struct timespec clock_timespec(int64_t ms) {
    return (struct timespec){.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000};
}

/* The wall clock, since 1970. */
static inline int64_t clock_date_ms(void) {
    return clock_read_us(CLOCK_REALTIME) / 1000;
}

/* The CPU time that the process has used so far. */
static inline int64_t clock_cpu_us(void) {
    return clock_read_us(CLOCK_PROCESS_CPUTIME_ID);
}

static inline int64_t earlier(int64_t a, int64_t b) {
    return a < b ? a : b;
}

/* How often to look at deadlines so that the shortest is met to within a quarter. */
static inline int64_t tick_period_ms(int64_t shortest_ms) {
    return shortest_ms < 20 ? 5 : earlier(shortest_ms / 4, 250);
}
