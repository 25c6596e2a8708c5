/* One task of a job, from eg_submit until its `done` has been called. */
#pragma once

#include "base/log.h"
#include "servlet/jobs/jobs.h"

struct job_task {
    struct task task;
    struct task done_task; /* calls done, if the task's own thread does not */
    struct eg_job *job;
    void *data;
    uint64_t number; /* unique among this process's job tasks */
    char id[REQUEST_ID_BYTES];
    bool is_periodic;
    bool reported_stuck;    /* under the executor's lock */
    _Atomic int references; /* eg_submit's and the executor's */
    /* Only the thread that currently has the task may touch these. */
    bool refused, done_has_begun, crashed;
    void *contexts[]; /* one for each of the executor's wrappers */
};

/* NULL if the task is a request. */
static inline struct job_task *job_task_of(struct task *task) {
    return task->is_background ? container_of(task, struct job_task, task) : NULL;
}

/* The task whose `run` or `done` this thread is in, or NULL. */
extern _Thread_local struct job_task *current_task;
/* The mount of the job whose `run` or `done` this thread is in, or NULL. */
extern _Thread_local struct eg_mount *current_job_mount;

/* As eg_submit. Only the main thread may submit a run of a job that repeats (`is_periodic`). */
int job_submit(struct eg_job *job, void *data, bool is_periodic);
/* Ends a task whose thread has crashed. Main thread only. */
void job_task_abandon(struct job_task *task);

/* Appends "[id ...] [task ...] ". Any thread. */
void job_task_add_context(const struct job_task *task, struct text *text);
/* Writes a line with that context to the error log. Any thread. */
void job_task_log(const struct job_task *task, enum log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* When the task must give up, or 0 if it should now. */
int64_t job_task_deadline_us(const struct job_task *task);

/* The id of the task or the request that this thread is running, or "". */
const char *current_work_id(void);
