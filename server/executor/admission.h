/* Decides, by counts and timestamps alone, which tasks run, wait or are turned away. It has no
 * threads, no lock and no clock: the executor calls it under its lock, with the time.
 *
 * A *place* is the right to a thread. A task keeps it from admission until its work returns. After
 * every call, no task waits while its lane may take a place. */
#pragma once

#include "config/config.h"
#include "executor/task.h"

/* The tasks of one route. */
struct lane {
    struct task_counts counts;
    struct list queue, offers; /* oldest first */
    struct list turn;          /* among the lanes that have a task waiting */

    /* For CoDel. */
    int64_t slow_since_us; /* every wait since then has passed the target; 0: the last has not */
    int64_t last_slow_us;
    int64_t shedding_until_us;
};

struct admission {
    struct executor_settings settings;
    int64_t thread_limit;        /* below MaxThreads while threads cannot be started */
    bool queues_without_threads; /* until a later try starts one */
    int64_t grown;               /* the places that lazy growth has opened so far */
    bool closed;

    struct task_counts counts;
    int64_t ready_count;          /* counts.active is this and the running ones */
    struct list running, ready;   /* oldest first */
    struct list queued, offering; /* likewise, by `age_link` */
    struct list turns;            /* the lane at the front is served next */
    uint64_t last_sequence;
    int64_t now_us;
    int64_t progress_us;  /* when a task last completed, or the first of those waiting came */
    int64_t last_wait_us; /* when a wait last ended */

    /* Tasks that have ended without running. The caller takes them from here, and finishes them. */
    struct list ended;
};

void lane_init(struct lane *lane);
void admission_init(struct admission *admission, const struct executor_settings *settings);

static inline int64_t tasks_waiting(const struct task_counts *counts) {
    return counts->queued + counts->offering;
}

/* Whether a task of that lane would find neither a place nor room in the queue. */
bool admission_full(const struct admission *admission, const struct lane *lane);

/* The task's `lane` and `submitted_us` are set. */
void admission_offer(struct admission *admission, struct task *task, int64_t now_us);
/* The oldest READY task, now RUNNING; or NULL. */
struct task *admission_take(struct admission *admission, int64_t now_us);
void admission_complete(struct admission *admission, struct task *task, int64_t now_us);
/* Does nothing unless the task has been offered and has neither started nor ended. */
void admission_cancel(struct admission *admission, struct task *task, int64_t now_us);
/* Cancels those of the tasks that have not started that pass the test. */
typedef bool task_test(struct task *task);
void admission_cancel_where(struct admission *admission, task_test *is_wanted, int64_t now_us);
/* Cancels every task that has not started, now and from now on. */
void admission_close(struct admission *admission);

/* Applies the timeouts. Returns the latest time for the next call, whatever is offered meanwhile.
 */
int64_t admission_tick(struct admission *admission, int64_t now_us);

/* Lower limits turn no task out. `threads` is how many there are, which lazy growth starts from. */
void admission_configure(struct admission *admission, const struct executor_settings *settings,
                         int64_t threads, int64_t now_us);
/* Lazy growth starts again from the threads that there are. */
void admission_shrink(struct admission *admission, int64_t threads);
/* READY tasks beyond the limit go back to the queue, and RejectPolicy applies to what overflows.
 * INT64_MAX lifts it. */
void admission_limit_threads(struct admission *admission, int64_t limit, int64_t now_us);
