/* A unit of work for an executor. The submitter embeds it in its own struct, such as a request. */
#pragma once

#include "base/list.h"
#include "base/thread.h"

#include <stdint.h>

enum task_state {
    TASK_NEW,
    TASK_OFFERING, /* waits for room in the queue (OfferTimeout) */
    TASK_QUEUED,   /* waits for a permit */
    TASK_READY,    /* has a permit; a thread is on its way */
    TASK_RUNNING,
    /* The outcomes: */
    TASK_COMPLETED,
    TASK_REJECTED,
    TASK_EXPIRED,
    TASK_CANCELLED,
};

struct task {
    /* Optional. Called on the worker just before `run` and any wrapper. If it returns false they
     * are skipped, and the task still counts as completed. */
    bool (*begin)(struct task *task);
    /* The work. It runs on a worker, holds a permit and may block. */
    void (*run)(struct task *task);
    /* Called exactly once, with the outcome in `state`, after the permit has been released. It must
     * not block: a task that never ran finishes on whichever thread rejected, expired or cancelled
     * it. The executor does not touch the task again. */
    void (*finish)(struct task *task);
    /* Optional. Called at most once, when `run` has passed RunTimeout, and before `finish`. The
     * executor's lock is held, and `run` may still be running. */
    void (*overdue)(struct task *task);

    /* A background task never waits for room in the queue. Connections limit how many requests can
     * wait, but nothing would limit background tasks. */
    bool is_background;
    size_t lane_number;    /* tasks with the same number share a lane */
    const char *lane_name; /* for reports; it must outlast the executor */
    int64_t submitted_us;  /* by the executor's clock; if 0, the executor sets it */

    /* The executor owns these, under its lock, from submission until `finish`, which may read
     * them. */
    enum task_state state;
    bool timed_out, stuck;
    bool discarded; /* rejected under RejectPolicy discard */
    int64_t started_us, returned_us;
    const struct thread_identity *thread; /* while it is RUNNING */
    struct lane *lane;
    uint64_t sequence;
    struct list link;     /* in the list for its state; the submitter may use it until then */
    struct list age_link; /* while it waits: in admission.queued or admission.offering */
};

static inline struct task *task_of(struct list *link) {
    return container_of(link, struct task, link);
}

/* submitted = completed + rejected + expired + cancelled + active + queued + offering */
struct task_counts {
    int64_t submitted, completed, rejected, expired, cancelled, active, queued, offering;
};

static inline int64_t tasks_waiting(const struct task_counts *counts) {
    return counts->queued + counts->offering;
}

/* When a limit that began then runs out. A limit of 0 is off, and gives INT64_MAX. */
static inline int64_t limit_ends_us(int64_t begun_us, int64_t limit_ms) {
    return limit_ms > 0 ? begun_us + limit_ms * 1000 : INT64_MAX;
}
