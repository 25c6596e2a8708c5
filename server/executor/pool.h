/* The executor's struct and its worker threads. Private to this folder. */
#pragma once

#include "executor/executor.h"

#include <semaphore.h>

/* A worker thread's record, which lives on that thread's stack. */
struct worker {
    struct list link; /* the executor's lock guards all but `wake` */
    int64_t idle_since_us;
    bool retired;
    sem_t wake;
};

/* A lane with its statistics. Allocated at its first task, since most routes use one executor. */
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
    _Atomic int64_t next_warning_ms, next_overload_ms;
    _Atomic unsigned last_number;

    pthread_mutex_t lock;       /* guards the rest */
    struct admission admission; /* has the settings */
    struct list idle; /* LIFO, so a recently used thread is reused and the others time out */
    int64_t threads;  /* includes threads being created, but not retired ones */
    int64_t largest;
    int64_t searching, yielding; /* see the top of pool.c */
    int64_t retry_at_us;         /* when to try again after a thread failed to start; else 0 */
    bool stopping;

    struct measured_lane **lanes;
    struct measured_lane shared_lane; /* used if a lane cannot be allocated */
    struct timings timings;
    int64_t timed_out, stuck, stuck_now;
    int64_t stalled_since_us; /* 0: it is not stalled */

    /* Each thread that ends joins the one that ended before it. */
    int64_t live_threads;
    pthread_t last_ended;
    bool any_ended;
    pthread_cond_t all_ended;
};

static inline struct measured_lane *measured(struct lane *lane) {
    return container_of(lane, struct measured_lane, lane);
}

/* The caller of each of these holds the lock. */

/* Unlocks, wakes or starts a thread if READY tasks need one, and finishes the ended tasks. */
void pool_unlock(struct executor *executor);
/* Calls pool_unlock, yields the CPU and locks again. The caller must then call pool_unlock. */
void pool_yield(struct executor *executor);
/* Starts a thread, releasing the lock while it does. */
void pool_add_thread(struct executor *executor);
/* Retires idle threads: any above MaxThreads, and those above MinSpareThreads that have been idle
 * since `since_us`. */
void pool_retire_idle(struct executor *executor, int64_t since_us);

/* If the running task has passed RunTimeout, marks it and calls its `overdue`, once. */
void pool_check_run_timeout(struct executor *executor, struct task *task, int64_t now_us);
/* Records the end of a task's run and releases its permit. The caller must then call `finish`. */
void pool_complete(struct executor *executor, struct task *task);
