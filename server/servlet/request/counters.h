/* Counts each route's responses. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum {
    CLASS_UNANSWERED = 0,
    FIRST_CLASS = 2, /* 2xx */
    LAST_CLASS = 5,
};

/* Any thread. It fills a cache line, so that routes do not contend. */
struct route_counters {
    _Alignas(64) const char *_Atomic route; /* NULL until the first */
    _Atomic int64_t by_class[LAST_CLASS + 1], bytes;
};

static inline void counters_add(struct route_counters *counters, const char *route, int class, uint64_t bytes) {
    atomic_store_explicit(&counters->route, route, memory_order_relaxed);
    atomic_fetch_add_explicit(&counters->by_class[class], 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&counters->bytes, (int64_t)bytes, memory_order_relaxed);
}
