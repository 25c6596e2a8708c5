/* free returns only what is at the top of an arena, and malloc_trim returns the rest. How much is
 * free is not known, since mallinfo2 costs as much as a trim. So the heap is trimmed whenever the
 * process has stopped growing and is well above its first size, at a pace that bounds the
 * cost. */
#include "base/heap.h"

#include "base/clock.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MMAP_THRESHOLD_BYTES = 2 << 20,
    TRIM_THRESHOLD_BYTES = 4 << 20,
    LARGE_FREE_BYTES = 80 << 10, /* from 64K on, a free has glibc look at its arena's top */
    ARENA_BYTES = 64 << 20,      /* glibc aligns each arena to this */
    MAX_ANCHORS = 1024,
    SLACK_BYTES = 2 << 20, /* a change below this is no burst */
    SETTLE_TICKS = 4,      /* without growth, before a trim */
    MIN_PAUSE_TICKS = 8,   /* between trims */
    MAX_PAUSE_TICKS = 120,
    TRIM_US_PER_TICK = 1250, /* half a percent of one core */
};

static int64_t starting_bytes;
static int64_t level_bytes; /* as of the last trim or growth */
static int64_t ticks_to_wait;

/* A small block in each arena, by which the main thread can reach that arena. */
static struct anchor {
    uintptr_t arena;
    void *block; /* only the main thread uses it, once it is counted */
} anchors[MAX_ANCHORS];
static _Atomic size_t anchor_count;

void heap_add_thread(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    void *block = malloc(1);
    uintptr_t arena = (uintptr_t)block / ARENA_BYTES;
    size_t i = 0;

    pthread_mutex_lock(&lock);
    while (i < anchor_count && anchors[i].arena != arena)
        i++;
    if (block && i == anchor_count && i < MAX_ANCHORS) {
        anchors[i] = (struct anchor){arena, block};
        anchor_count++;
    } else {
        free(block);
    }
    pthread_mutex_unlock(&lock);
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

/* Left alone, glibc raises both to fit the largest block that was freed, up to 32 and 64 MiB. */
void heap_prepare(void) {
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
    mallopt(M_TRIM_THRESHOLD, TRIM_THRESHOLD_BYTES);
    starting_bytes = private_bytes();
}

static void resize(struct anchor *anchor, size_t size) {
    void *block = realloc(anchor->block, size);
    if (block)
        anchor->block = block;
}

/* malloc_trim skips the top of every arena but the first, and up to TRIM_THRESHOLD_BYTES stay in
 * each. Only a large free in that arena trims it, and realloc keeps to its block's arena. */
static void trim_tops(void) {
    mallopt(M_TRIM_THRESHOLD, 0);
    for (size_t i = 0; i < anchor_count; i++) {
        resize(&anchors[i], LARGE_FREE_BYTES);
        resize(&anchors[i], 1);
    }
    mallopt(M_TRIM_THRESHOLD, TRIM_THRESHOLD_BYTES);
}

static void trim(void) {
    int64_t start_us = clock_read_us(CLOCK_THREAD_CPUTIME_ID);
    trim_tops();
    malloc_trim(0);
    int64_t cost_us = clock_read_us(CLOCK_THREAD_CPUTIME_ID) - start_us;
    ticks_to_wait = MIN(MAX(cost_us / TRIM_US_PER_TICK, MIN_PAUSE_TICKS), MAX_PAUSE_TICKS);
    level_bytes = private_bytes();
}

void heap_tick(void) {
    int64_t bytes = private_bytes();
    if (bytes <= 0)
        return;
    if (bytes > level_bytes + SLACK_BYTES) {
        level_bytes = bytes;
        ticks_to_wait = MAX(ticks_to_wait, SETTLE_TICKS);
    } else if (ticks_to_wait > 0) {
        ticks_to_wait--;
    } else if (bytes > starting_bytes + SLACK_BYTES) {
        trim();
    }
}
