/* Admission control: decides, from counts and timestamps alone, which tasks run, wait or are
 * rejected. It has no threads, no lock and no clock: the executor calls it under its lock, and
 * passes the time.
 *
 * A *permit* is the right to a thread, and there are MaxThreads of them. A task holds its permit
 * from when it becomes READY until its `run` returns. After every call, no task waits while its
 * lane may take a permit. */
#pragma once

#include "config/features/executors/settings.h"
#include "executor/task.h"

/* The tasks of one route. Lanes are served round-robin, so a flood cannot starve other routes. */
struct lane {
    struct task_counts counts;
    struct list queue, offers; /* oldest first */
    struct list waiting_link;  /* in admission.waiting_lanes */

    /* For CoDel. */
    int64_t slow_since_us; /* all waits since then exceeded the target; 0 if the last did not */
    int64_t last_slow_us;
    int64_t shedding_until_us;
};

struct admission {
    struct executor_settings settings;
    int64_t thread_limit;        /* below MaxThreads while threads cannot be started */
    bool queues_without_threads; /* tasks may queue although no thread could be started yet */
    int64_t lazy_limit;          /* Growth lazy: the permits usable until the queue overflows */
    bool closed;

    struct task_counts counts;
    int64_t ready_count;          /* READY tasks; counts.active also has the RUNNING ones */
    struct list running, ready;   /* oldest first */
    struct list queued, offering; /* oldest first, by `age_link` */
    struct list waiting_lanes;    /* round-robin: the front lane is served next */
    uint64_t last_sequence;
    int64_t now_us;
    int64_t progress_us;  /* for stalls: the last completion, or when tasks began to wait */
    int64_t last_wait_us; /* when a wait last ended */

    /* Tasks that have ended without running. The caller takes them from here, and finishes them. */
    struct list ended;
};

void lane_init(struct lane *lane);
void admission_init(struct admission *admission, const struct executor_settings *settings);

/* Whether a new task in that lane would find neither a permit nor room in the queue. */
bool admission_full(const struct admission *admission, const struct lane *lane);

/* Admits, queues or rejects a new task. The caller has set its `lane` and `submitted_us`. */
void admission_offer(struct admission *admission, struct task *task, int64_t now_us);
/* Makes the oldest READY task RUNNING and returns it. NULL if there is none. */
struct task *admission_take(struct admission *admission, int64_t now_us);
void admission_complete(struct admission *admission, struct task *task, int64_t now_us);
/* Does nothing unless the task has been offered and has neither started nor ended. */
void admission_cancel(struct admission *admission, struct task *task, int64_t now_us);
/* Cancels each task that has not started and for which `is_wanted` returns true or is NULL. */
typedef bool task_test(struct task *task);
void admission_cancel_where(struct admission *admission, task_test *is_wanted, int64_t now_us);
/* Cancels every task that has not started, now and from now on. */
void admission_close(struct admission *admission);

/* Applies the timeouts. Returns when to call it next, allowing for tasks offered until then. */
int64_t admission_tick(struct admission *admission, int64_t now_us);

/* Lowering a limit evicts no task. `threads` is the current number, for admission_shrink. */
void admission_configure(struct admission *admission, const struct executor_settings *settings,
                         int64_t threads, int64_t now_us);
/* Restarts lazy growth from the current number of threads. */
void admission_shrink(struct admission *admission, int64_t threads);
/* Caps the permits at `limit`, because no more threads can be started; INT64_MAX lifts the cap.
 * READY tasks beyond it go back to the queue, and are evicted if the queue is full. */
void admission_limit_threads(struct admission *admission, int64_t limit, int64_t now_us);
