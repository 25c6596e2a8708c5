/* free returns only what is at the top of an arena, and malloc_trim returns the rest. How much is
 * free is not known, since mallinfo2 costs as much as a trim. So the heap is trimmed whenever the
 * process has stopped growing and is well above its smallest size, at a pace that bounds the
 * cost. */
#include "base/heap.h"

#include "base/clock.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MMAP_THRESHOLD_BYTES = 2 << 20,
    TRIM_THRESHOLD_BYTES = 4 << 20,
    SLACK_BYTES = 2 << 20, /* a change below this is no burst */
    SETTLE_TICKS = 4,      /* without growth, before a trim */
    MIN_PAUSE_TICKS = 8,   /* between trims */
    MAX_PAUSE_TICKS = 120,
    TRIM_US_PER_TICK = 1250, /* half a percent of one core */
};

static int64_t smallest_bytes = INT64_MAX;
static int64_t level_bytes; /* as of the last trim or growth */
static int64_t ticks_to_wait;

/* Left alone, glibc raises both to fit the largest block that was freed, up to 32 and 64 MiB. */
void heap_prepare(void) {
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
    mallopt(M_TRIM_THRESHOLD, TRIM_THRESHOLD_BYTES);
}

/* Resident memory without files and shared memory; or 0 if /proc cannot be read. */
static int64_t private_bytes(void) {
    char text[128] = "";
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    (void)!read(fd, text, sizeof text - 1);
    close(fd);
    char *at = text;
    int64_t pages[3]; /* mapped, resident, and resident but shared */
    for (size_t i = 0; i < 3; i++)
        pages[i] = strtoll(at, &at, 10);
    return (pages[1] - pages[2]) * getpagesize();
}

static void trim(void) {
    int64_t start_us = clock_read_us(CLOCK_THREAD_CPUTIME_ID);
    malloc_trim(0);
    int64_t cost_us = clock_read_us(CLOCK_THREAD_CPUTIME_ID) - start_us;
    ticks_to_wait = MIN(MAX(cost_us / TRIM_US_PER_TICK, MIN_PAUSE_TICKS), MAX_PAUSE_TICKS);
    level_bytes = private_bytes();
}

void heap_tick(void) {
    int64_t bytes = private_bytes();
    if (bytes <= 0)
        return;
    smallest_bytes = MIN(smallest_bytes, bytes);
    if (bytes > level_bytes + SLACK_BYTES) {
        level_bytes = bytes;
        ticks_to_wait = MAX(ticks_to_wait, SETTLE_TICKS);
    } else if (ticks_to_wait > 0) {
        ticks_to_wait--;
    } else if (bytes > smallest_bytes + SLACK_BYTES) {
        trim();
    }
}
