/* Background work: the jobs that mounts declare, and the count of their tasks for the drain. */
#pragma once

#include "executor/executor.h"
#include "servlet/request/request.h"

struct eg_job {
    struct list link;
    struct site *site;
    struct eg_mount *mount;
    const char *label; /* "task NAME at PATH" */
    size_t executor, lane;
    const struct eg_job *same_label; /* the previous job with this label, or NULL */
    unsigned same_label_count;       /* its module's earlier jobs with this label */
    int (*run)(void *data);
    void (*done)(void *data, int result);
    _Atomic int64_t next_log_ms, next_backlog_log_ms;
    _Atomic int pending_dones; /* its tasks that wait in the done executor */

    /* For eg_repeat. Main thread only, except that the task uses them while `is_under_way`. */
    int64_t period_ms; /* 0 if the job does not repeat */
    off_t entry;       /* in the timetable; -1 until it is known */
    _Atomic bool is_under_way;
    int64_t next_look_ms; /* always main thread only */
};

/* Who may submit tasks, until drain_give_up_us. The stage only ever moves down this list. */
enum jobs_stage {
    JOBS_EARLY,   /* nobody: the executors have yet to start */
    JOBS_OPEN,    /* any thread */
    JOBS_CLOSING, /* only tasks, so that the last one ends the drain for good */
    JOBS_CLOSED,  /* nobody, and the tasks are asked to give up */
};

struct jobs {
    struct list all; /* constant once the last init has returned */
    void *by_label;  /* for tsearch: the newest job of each label */
    size_t repeating;
    struct arena arena;
    /* A task can be dropped on any thread, even a loop. So its `done` runs in this executor. */
    struct executor *done_executor;
    void (*on_idle)(void *argument); /* any thread; or NULL */
    void *argument;
    _Atomic uint64_t last_number;

    pthread_mutex_t lock;
    pthread_cond_t idle;
    _Atomic enum jobs_stage stage; /* changed under the lock */
    int64_t unfinished;            /* under the lock */
};

/* Only the main thread may call these functions. */

struct jobs *jobs_new(void);
void jobs_free(struct jobs *jobs);
/* Accepts tasks from now on. Call this once the executors have started. `on_idle` is called
 * whenever jobs_drain may have become true. */
void jobs_open(struct site *site, void (*on_idle)(void *argument), void *argument);
/* Call this once no request is left. Returns whether every task has ended; if so, none follows. */
bool jobs_drain(struct jobs *jobs);
/* Refuses further tasks, and asks the remaining tasks to give up. */
void jobs_close(struct jobs *jobs);
/* Drops the tasks that have not started: all of them, or only eg_repeat's. */
void jobs_cancel(struct site *site, bool only_periodic);
/* After the drain's deadline: blocks for a moment, so that dropped tasks get their `done`. */
void jobs_await_dones(struct jobs *jobs);
/* Blocks until no task is left, or the timeout has passed. */
void jobs_wait(struct jobs *jobs, int64_t timeout_ms);

/* Submits the repeating jobs that are due, and returns the most milliseconds until the next call.
 * Call it for as long as the generation serves. */
int64_t jobs_submit_due(struct site *site);
