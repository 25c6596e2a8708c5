/* The time, in milliseconds. */
#pragma once

#include <time.h>

static inline long long clock_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}
