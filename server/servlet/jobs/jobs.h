/* Background work: the jobs that mounts declare, and their tasks from eg_submit until done. */
#pragma once

#include "executor/executor.h"
#include "servlet/request/request.h"

struct eg_job {
    struct list link;
    struct site *site;
    struct eg_mount *mount;
    const char *label; /* "task NAME at PATH" */
    size_t executor, lane;
    const struct eg_job *same_label; /* the one before it with this label, or NULL */
    unsigned same_label_count;       /* its module's earlier jobs with this label, as of a filter */
    int (*run)(void *data);
    void (*done)(void *data, int result);
    _Atomic int64_t next_log_ms, next_backlog_log_ms;
    _Atomic int pending_dones; /* its tasks that are with the notifier */

    /* For eg_repeat. The main thread's, which lends them to a task while `is_under_way`. */
    int64_t period_ms; /* 0: it does not repeat */
    off_t entry;       /* in the timetable; -1 until it is known */
    _Atomic bool is_under_way;
    int64_t next_look_ms; /* never lent */
};

/* Who may submit, until drain_give_up_us. It only ever moves down this list. */
enum jobs_stage {
    JOBS_EARLY,   /* nobody: the executors have yet to start */
    JOBS_OPEN,    /* any thread */
    JOBS_CLOSING, /* only tasks, so that the last one ends the drain for good */
    JOBS_CLOSED,  /* nobody, and the tasks are asked to give up */
};

struct jobs {
    struct list all; /* constant once the last init has returned */
    void *by_label;  /* for tsearch: the newest of each */
    size_t repeating;
    struct arena arena;
    /* Tasks are turned away on any thread, a loop too. A module's done runs here instead. */
    struct executor *done_executor;
    void (*on_idle)(void *argument); /* any thread; or NULL */
    void *argument;
    _Atomic uint64_t last_number;

    pthread_mutex_t lock;
    pthread_cond_t idle;
    _Atomic enum jobs_stage stage; /* changed under the lock */
    int64_t unfinished;            /* under the lock */
};

/* The rest is the main thread's, unless it says otherwise. */

struct jobs *jobs_new(void);
void jobs_free(struct jobs *jobs);
/* Takes tasks from now on, once the executors have started. `on_idle` is called whenever
 * jobs_drain may have become true. */
void jobs_open(struct site *site, void (*on_idle)(void *argument), void *argument);
/* For when no request is left. Returns whether every task has ended; if so, none will follow. */
bool jobs_drain(struct jobs *jobs);
/* Refuses further tasks, and asks those that there are to give up. */
void jobs_close(struct jobs *jobs);
/* Drops the tasks that have not started: all of them, or only eg_repeat's. */
void jobs_cancel(struct site *site, bool only_periodic);
/* For when the drain's time is up. Gives the done of the dropped tasks a moment, blocking. */
void jobs_await_dones(struct jobs *jobs);
/* Blocks until no task is left, or the timeout has passed. */
void jobs_wait(struct jobs *jobs, int64_t timeout_ms);

/* Submits the repeating jobs that are due, and returns the most milliseconds until the next call.
 * Call it for as long as the generation serves. */
int64_t jobs_submit_due(struct site *site);
