/* What each of the server's threads sets up for itself. */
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
    bool waits;            /* first; and so do its buffers */
    void (*give_up)(void); /* never returns */
} on_shortage;

/* Names the calling thread "prefix-number" for `top -H` and gdb, shortening the prefix to fit, and
 * calls thread_add_signal_stack. */
void thread_begin(const char *prefix, unsigned number);

/* Without one, a thread that overflows its stack cannot run the handler that reports it. */
void thread_add_signal_stack(void);
/* For a forked child. It leaves one alone that a module has installed. */
void thread_disable_signal_stack(void);

/* A condition whose timed waits go by the monotonic clock. */
void condition_init(pthread_cond_t *condition);
