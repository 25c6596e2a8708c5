/* `must` wraps an allocation that the server cannot do without, like xmalloc: it never returns
 * NULL. Never use it on a request's path, where a lack of memory must fail only that request. */
#pragma once

#include "base/arena.h"
#include "base/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MEMORY_TRIES = 100 /* about five seconds in all */
};

/* Sleeps, and returns whether to retry. Memory is freed as requests end or a reload is aborted. */
static inline bool pause_for_memory(int tries) {
    if (tries >= MEMORY_TRIES)
        return false;
    usleep(1000 * (useconds_t)tries);
    return true;
}

static inline bool await_memory(int tries) {
    return on_out_of_memory.waits && pause_for_memory(tries);
}

/* realloc that waits for memory on any thread, for a library that cannot survive a failure. */
static inline void *realloc_retrying(void *old, size_t size) {
    void *grown;
    for (int tries = 0; !(grown = realloc(old, size)) && size && pause_for_memory(tries); tries++)
        continue;
    return grown;
}

static inline _Noreturn void out_of_memory(void) {
    if (on_out_of_memory.give_up)
        on_out_of_memory.give_up();
    fputs("eagerd: out of memory\n", stderr);
    _exit(1);
}

/* Never NULL. If on_out_of_memory.waits is set, `allocation` is evaluated again for each retry. */
#define must(allocation)                                                                           \
    ({                                                                                             \
        void *must_have;                                                                           \
        for (int must_tries = 0; !(must_have = (allocation));)                                     \
            if (!await_memory(must_tries++))                                                       \
                out_of_memory();                                                                   \
        must_have;                                                                                 \
    })

/* Appends a zeroed item to an array in the arena, and gives the item's address. It updates `items`
 * and `count`, and evaluates its arguments more than once. */
#define ARENA_ADD(arena, items, count)                                                             \
    ((items) = must(arena_grow(arena, items, count, sizeof *(items))),                             \
     (__typeof__(items))memset(&(items)[(count)++], 0, sizeof *(items)))
