/* A histogram of durations in microseconds, with four buckets for each power of two. Adding a value
 * costs a few instructions. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    HISTOGRAM_BUCKETS = 128 /* the last holds everything from 2 hours up */
};

/* A zeroed struct is an empty histogram. */
struct histogram {
    int64_t count, sum_us, max_us;
    int64_t buckets[HISTOGRAM_BUCKETS];
};

static inline size_t histogram_bucket(int64_t duration_us) {
    if (duration_us < 4)
        return duration_us < 0 ? 0 : (size_t)duration_us;
    int shift = 61 - __builtin_clzll((unsigned long long)duration_us);
    size_t bucket = (size_t)shift * 4 + (size_t)(duration_us >> shift);
    return bucket < HISTOGRAM_BUCKETS ? bucket : HISTOGRAM_BUCKETS - 1;
}

/* The longest duration that falls into the bucket. */
static inline int64_t histogram_bound_us(size_t bucket) {
    return bucket < 4 ? (int64_t)bucket : ((int64_t)(bucket % 4 + 5) << (bucket / 4 - 1)) - 1;
}

static inline void histogram_add(struct histogram *histogram, int64_t duration_us) {
    duration_us = duration_us > 0 ? duration_us : 0;
    histogram->count++;
    histogram->sum_us += duration_us;
    histogram->buckets[histogram_bucket(duration_us)]++;
    if (duration_us > histogram->max_us)
        histogram->max_us = duration_us;
}

/* Never below the true value, and at most a quarter above it. 0 if it is empty. */
static inline int64_t histogram_percentile_us(const struct histogram *histogram, int percent) {
    int64_t rank = (histogram->count * percent + 99) / 100;
    size_t bucket = 0;
    while (bucket < HISTOGRAM_BUCKETS - 1 && (rank -= histogram->buckets[bucket]) > 0)
        bucket++;
    int64_t bound_us = histogram_bound_us(bucket);
    return bound_us < histogram->max_us && bucket < HISTOGRAM_BUCKETS - 1 ? bound_us
                                                                          : histogram->max_us;
}
