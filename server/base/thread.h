/* Per-thread setup: the name, the signal stack, and what to do when memory runs out. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

enum {
    THREAD_NAME_BYTES = 16 /* the kernel's limit, with the NUL */
};

/* Constant once thread_begin has set it, so other threads may read it while the thread lives. */
extern _Thread_local struct thread_identity {
    pid_t tid;
    char name[THREAD_NAME_BYTES];
} this_thread;

/* What the thread does when `must` gets no memory. By default it ends the process at once. */
extern _Thread_local struct shortage_policy {
    bool waits;            /* `must` and buffer_append wait for memory before they fail */
    void (*give_up)(void); /* never returns */
} on_out_of_memory;

/* Names the calling thread "prefix-number" for `top -H` and gdb, shortening the prefix to fit, and
 * calls thread_add_signal_stack. */
void thread_begin(const char *prefix, unsigned number);

/* Gives the thread an alternate signal stack, so that a stack overflow can be reported. */
void thread_add_signal_stack(void);
/* Disables the stack, for a forked child. A stack that a module has installed is left alone. */
void thread_disable_signal_stack(void);

/* Initialises a condition variable whose timed waits use the monotonic clock. */
void condition_init(pthread_cond_t *condition);

/* For a process that will have many more threads than CPUs. Call it before the first is made. */
void threads_expect_many(void);
