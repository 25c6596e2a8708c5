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
struct tally {
    _Alignas(64) const char *_Atomic route; /* NULL until the first */
    _Atomic int64_t by_class[LAST_CLASS + 1], bytes;
};

static inline void tally_add(struct tally *tally, const char *route, int class, uint64_t bytes) {
    atomic_store_explicit(&tally->route, route, memory_order_relaxed);
    atomic_fetch_add_explicit(&tally->by_class[class], 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&tally->bytes, (int64_t)bytes, memory_order_relaxed);
}
