/* Catches a fault, or a call of exit, and parks the thread so that the others can finish. The
 * memory may be damaged and the thread may hold a lock, so all of this is best effort; the
 * supervisor has a deadline of its own. */
#pragma once

#include "servlet/jobs/jobs.h"

#include <uv.h>

/* Installs the handlers. `socket` leads to the supervisor. */
void crash_watch(int socket, int64_t drain_ms);

/* exit calls its handlers in reverse order of registration. So call this again after modules have
 * run, or their destructors would run while other threads still use them. */
void crash_catch_exit(void);
/* Call this before the server's own exit. */
void crash_allow_exit(void);

/* While `wakeup` is set, a crashed thread wakes the main thread with it, and waits for
 * crash_finish. Otherwise the process dies as soon as the supervisor has taken the stack. */
void crash_set_wakeup(uv_async_t *wakeup);

bool crash_has_happened(void);

/* A request or a job's task whose thread has crashed. It lives on the parked thread's stack. */
struct crashed_work {
    struct job_task *task; /* or NULL */
    struct eg_request *request;
    struct crashed_work *next;
};

/* Whether crash_take_work has anything. It first waits for a thread that is reporting its fault. */
bool crash_has_work_to_abandon(void);

/* The next request or task to abandon, or NULL. */
struct crashed_work *crash_take_work(void);

/* Lets the thread that crashed first end the process, by the original signal, so that a core dump
 * shows that thread. */
_Noreturn void crash_finish(void);
