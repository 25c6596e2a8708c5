/* One executor under test, with a clock and a pthread_create that the test controls, and jobs
 * that record what happens to them. */
#pragma once

#include "check.h"
#include "executor/executor.h"

#include <semaphore.h>
#include <stdatomic.h>

enum {
    POOL_LANES = 8
};

struct job {
    struct task task;
    void (*then)(struct job *job); /* optional; the last thing that `finish` does */
    sem_t release;                 /* `run` waits here */
    atomic_int runs, finishes;
    _Atomic pid_t thread;
    _Atomic enum task_state outcome; /* TASK_NEW until it has finished */
};

extern struct executor *pool;
extern _Atomic int64_t pool_now_us;
extern int pool_cpus; /* for the next POOL */
extern void (*pool_on_yield)(void);
extern atomic_int pool_threads_allowed; /* creations that will still succeed */
extern atomic_int pool_threads_created, pool_threads_alive;

#define POOL(...) pool_open((struct executor_settings){__VA_ARGS__})
void pool_open(struct executor_settings settings);
/* Releases every job and destroys the executor. Checks that each job finished once, and ran if and
 * only if it completed. */
void pool_close(void);

/* Moves the clock on, and ticks. */
void pool_advance(int64_t ms);
/* Checks the accounting identity each time. */
struct executor_stats pool_stats(void);

enum job_kind {
    QUICK,
    HELD, /* until jobs_release */
};

/* Each gives an array, which lasts until pool_close. */
struct job *jobs_make(int count, enum job_kind kind);
struct job *jobs_submit(int count, enum job_kind kind);
struct job *jobs_submit_to(size_t lane, int count, enum job_kind kind);
/* Submits held jobs, and waits until they all run. */
struct job *hold(int count);
void jobs_release(struct job *jobs, int count);

int jobs_started(struct job *jobs, int count);
int jobs_ended(struct job *jobs, int count, enum task_state outcome);

/* Waits until `actual` is `expected`, and fails with its value if that does not happen. */
#define AWAIT(actual, expected)                                                                    \
    do {                                                                                           \
        int64_t seen, give_up_ms = 0;                                                              \
        while ((seen = (actual)) != (expected) && keep_waiting(&give_up_ms))                       \
            continue;                                                                              \
        REQUIRE(check_int(ORIGIN(#actual), seen, expected));                                       \
    } while (0)
bool keep_waiting(int64_t *give_up_ms);

/* Waits until every worker is idle and asleep, except the `held` workers that run held jobs. */
void pool_await_rest(int held);

/* Every counter that is not named must be 0. */
#define CHECK_COUNTS(...) check_counts(ORIGIN("counts"), (struct task_counts){__VA_ARGS__})
void check_counts(struct origin origin, struct task_counts expected);
