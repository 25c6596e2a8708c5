/* The inside of an executor, which its own files share. */
#pragma once

#include "executor/executor.h"

#include <semaphore.h>

/* Lives on its thread's stack. */
struct worker {
    struct list link; /* all under the executor's lock */
    int64_t idle_since_us;
    bool dismissed;
    sem_t wake;
};

/* Made for a route's first task, since most routes never use most executors. */
struct measured_lane {
    struct lane lane;
    const char *name;
    int64_t timed_out;
    struct timings timings;
};

struct executor {
    const char *name, *thread_prefix;
    int thread_nice;
    struct executor_system system;
    pthread_attr_t attributes;
    size_t lane_count;
    void (*around)(struct task *task, void *argument); /* or NULL */
    void *around_argument;
    _Atomic int64_t run_timeout_ms; /* a copy, for reading without the lock */
    _Atomic int64_t next_complaint_ms, next_overload_ms;
    _Atomic unsigned last_number;

    pthread_mutex_t lock;       /* guards the rest */
    struct admission admission; /* has the settings */
    struct list idle; /* a stack: the warm thread is reused, and the cold ones really time out */
    int64_t threads;  /* those being created too, but not the dismissed */
    int64_t largest, searching, standing_by;
    int64_t retry_at_us; /* not 0 while a failed start holds the places below MaxThreads */
    bool stopping;

    struct measured_lane **lanes;
    struct measured_lane shared_lane; /* for when memory for a lane runs out */
    struct timings timings;
    int64_t timed_out, stuck, stuck_now;
    int64_t stalled_since_us; /* 0: it is not stalled */

    /* Each thread that ends joins the one that ended before it. */
    int64_t unended;
    pthread_t last_ended;
    bool any_ended;
    pthread_cond_t all_ended;
};

static inline struct measured_lane *measured(struct lane *lane) {
    return container_of(lane, struct measured_lane, lane);
}

/* The lock is held for all of these. */

/* Unlocks. Then it sees that a thread comes for the READY tasks, and finishes the ended ones. */
void pool_unlock(struct executor *executor);
/* pool_unlock, a yield, and the lock again. The caller must then call pool_unlock. */
void pool_stand_by(struct executor *executor);
/* Starts a thread. It unlocks meanwhile. */
void pool_add_thread(struct executor *executor);
/* Ends the threads above MaxThreads, and those above the minimum that have been idle since then. */
void pool_dismiss_idle(struct executor *executor, int64_t since_us);

/* Does nothing unless the running task has passed RunTimeout, and that is news. */
void pool_check_run_timeout(struct executor *executor, struct task *task, int64_t now_us);
/* The end of a task's run. It is the caller who finishes it. */
void pool_complete(struct executor *executor, struct task *task);
