/* For memory that the server cannot do without. The path of a request never uses it: there, a lack
 * of memory refuses the one request. */
#pragma once

#include "base/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MEMORY_TRIES = 100 /* about five seconds of them */
};

/* Returns whether to try again. Memory comes back as requests end, or as a reload is given up. */
static inline bool pause_for_memory(int tries) {
    if (tries >= MEMORY_TRIES)
        return false;
    usleep(1000 * (useconds_t)tries);
    return true;
}

static inline bool await_memory(int tries) {
    return on_shortage.waits && pause_for_memory(tries);
}

/* For a library that does not survive a failure. It waits on any thread. */
static inline void *realloc_patiently(void *old, size_t size) {
    void *grown;
    for (int tries = 0; !(grown = realloc(old, size)) && size && pause_for_memory(tries); tries++)
        continue;
    return grown;
}

static inline _Noreturn void out_of_memory(void) {
    if (on_shortage.give_up)
        on_shortage.give_up();
    fputs("eagerd: out of memory\n", stderr);
    _exit(1);
}

/* Never NULL. On a thread that waits for memory, `allocation` is evaluated for each try. */
#define must(allocation)                                                                           \
    ({                                                                                             \
        void *must_have;                                                                           \
        for (int must_tries = 0; !(must_have = (allocation));)                                     \
            if (!await_memory(must_tries++))                                                       \
                out_of_memory();                                                                   \
        must_have;                                                                                 \
    })
