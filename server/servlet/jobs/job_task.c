/* Submits and runs a job's task. Its `done` is called exactly once: by the submitter if the task is
 * refused, by its worker if it runs, and otherwise by the done executor. */
#include "servlet/jobs/job_task.h"

#include "base/clock.h"
#include "http/request_id.h"
#include "servlet/jobs/timetable.h"
#include "servlet/jobs/wrappers.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_PENDING_DONES = 10000 /* of one job */
};

_Thread_local struct job_task *current_task;
_Thread_local struct eg_mount *current_job_mount;

/* The task that this thread is submitting. A task that finishes meanwhile has been refused. */
static _Thread_local const struct job_task *submitting;

int64_t job_task_deadline_us(const struct job_task *task) {
    const struct site *site = task->job->site;
    if (site->jobs->stage == JOBS_CLOSED)
        return 0;
    if (task->done_task.run)
        return drain_give_up_us;
    return earlier(drain_give_up_us,
                   executor_run_deadline_us(site->executors[task->job->executor], &task->task));
}

/* ---- Logging ---- */

const char *current_work_id(void) {
    return current_task ? current_task->id : current_request ? current_request->id : "";
}

void job_task_add_context(const struct job_task *task, struct text *text) {
    text_format(text, "[id %s] [%s] ", task->id, task->job->label);
}

void job_task_log(const struct job_task *task, enum log_level level, const char *format, ...) {
    char memory[512];
    struct text context = TEXT_IN(memory);
    job_task_add_context(task, &context);
    va_list arguments;
    va_start(arguments, format);
    log_write(level, task->job->mount->module->descriptor->name, text_end(&context), format,
              arguments);
    va_end(arguments);
}

/* ---- The count that a drain waits for ---- */

static int add_unfinished(struct jobs *jobs) {
    pthread_mutex_lock(&jobs->lock);
    enum jobs_stage stage = jobs->stage;
    bool allowed = (stage == JOBS_OPEN || (stage == JOBS_CLOSING && current_task)) &&
                   clock_us() < drain_give_up_us;
    jobs->unfinished += allowed;
    pthread_mutex_unlock(&jobs->lock);
    return allowed ? 0 : stage == JOBS_EARLY ? EG_ESTATE : EG_EBUSY;
}

/* Signals under the lock, since the main thread frees everything once it has seen the 0. */
static void remove_unfinished(struct jobs *jobs) {
    pthread_mutex_lock(&jobs->lock);
    if (--jobs->unfinished == 0 && jobs->stage >= JOBS_CLOSING) {
        pthread_cond_signal(&jobs->idle);
        if (jobs->on_idle)
            jobs->on_idle(jobs->argument);
    }
    pthread_mutex_unlock(&jobs->lock);
}

static void release_task(struct job_task *task) {
    struct jobs *jobs = task->job->site->jobs;
    if (--task->references > 0)
        return;
    if (task->is_periodic)
        timetable_release(task->job);
    if (!task->crashed) /* the crashed thread may hold malloc's lock */
        free(task);
    remove_unfinished(jobs);
}

/* ---- Calling the module ---- */

static const struct wrapper_chain *wrappers_of(const struct eg_job *job) {
    return &job->site->wrapper_chains[job->executor];
}

static void call_done(const struct eg_job *job, void *data, int result) {
    const struct eg_module *outer_module = current_module;
    struct eg_mount *outer_mount = current_job_mount;
    current_module = job->mount->module;
    current_job_mount = job->mount;
    if (job->done)
        job->done(data, result);
    current_module = outer_module;
    current_job_mount = outer_mount;
}

/* trace/symbols.c cuts stacks at this function, by its name. */
static void run_and_call_done(struct task *own) {
    struct job_task *task = job_task_of(own);
    const struct eg_job *job = task->job;
    current_module = job->mount->module;
    current_job_mount = job->mount;
    int result = job->run(task->data);
    current_job_mount = NULL;
    if (result != 0 && !job->done &&
        !(result == EG_ECLOSED && job_task_deadline_us(task) <= clock_us()))
        job_task_log(task, LEVEL_ERROR, "the task returned %s", module_result(result).text);
    task->done_has_begun = true;
    call_done(job, task->data, result);
}

static void on_run(struct task *own) {
    struct job_task *task = job_task_of(own);
    current_task = task;
    if (task->is_periodic)
        timetable_note_start(task->job);
    wrappers_run(wrappers_of(task->job), task->contexts, own, run_and_call_done);
    wrappers_release(wrappers_of(task->job), task->contexts);
    current_task = NULL;
    current_module = NULL;
}

/* ---- A task that was dropped, or has crashed ---- */

static void run_done_task(struct task *done_task) {
    struct job_task *task = container_of(done_task, struct job_task, done_task);
    current_task = task;
    task->done_has_begun = true;
    call_done(task->job, task->data, task->crashed ? EG_ECRASHED : EG_EBUSY);
    if (!task->crashed)
        wrappers_release(wrappers_of(task->job), task->contexts);
    current_task = NULL;
}

static void on_done_task_finished(struct task *done_task) {
    struct job_task *task = container_of(done_task, struct job_task, done_task);
    struct eg_job *job = task->job; /* valid until the done executor has been joined */
    release_task(task);
    job->pending_dones--;
}

static void log_if_dropped(const struct job_task *task) {
    struct eg_job *job = task->job;
    const char *executor = job->site->config->executors[job->executor].name.text;
    if (task->task.state == TASK_EXPIRED && log_is_due(&job->next_log_ms))
        job_task_log(task, LEVEL_WARN,
                     "tasks wait too long in executor \"%s\" and are dropped (QueueTimeout or "
                     "QueuePolicy)",
                     executor);
    else if (task->task.state == TASK_REJECTED && log_is_due(&job->next_log_ms))
        job_task_log(task, LEVEL_WARN, "tasks are turned away, since executor \"%s\" is full",
                     executor);
}

static void on_finish(struct task *own) {
    struct job_task *task = job_task_of(own);
    log_if_dropped(task);
    if (own->stuck)
        job_task_log(task, LEVEL_WARN, "the stuck task has ended after %" PRId64 " ms",
                     (own->returned_us - own->started_us) / 1000);
    if (task == submitting)
        task->refused = true;
    if (task->refused || task->done_has_begun) {
        release_task(task);
        return;
    }
    task->job->pending_dones++;
    task->done_task = (struct task){.run = run_done_task, .finish = on_done_task_finished};
    executor_submit(task->job->site->jobs->done_executor, &task->done_task);
}

static void on_overdue(struct task *own) {
    job_task_log(job_task_of(own), LEVEL_WARN,
                 "the task has passed RunTimeout, and is asked to give up");
}

void job_task_abandon(struct job_task *task) {
    const struct site *site = task->job->site;
    task->crashed = true;
    if (task->done_task.run)
        executor_abandon(site->jobs->done_executor, &task->done_task);
    else
        executor_abandon(site->executors[task->job->executor], &task->task);
}

/* ---- Submitting ---- */

static struct job_task *task_new(struct eg_job *job, void *data, bool is_periodic) {
    struct job_task *task = calloc(1, sizeof *task + wrappers_of(job)->count * sizeof(void *));
    if (!task)
        return NULL;
    task->task = (struct task){.run = on_run,
                               .finish = on_finish,
                               .overdue = on_overdue,
                               .is_background = true,
                               .lane_number = job->lane,
                               .lane_name = job->label};
    task->job = job;
    task->data = data;
    task->number = ++job->site->jobs->last_number;
    task->is_periodic = is_periodic;
    task->references = 2;
    struct text id = TEXT_IN(task->id);
    text_string(&id, current_work_id());
    if (id.size == 0)
        task_id_make(task->id, task->number);
    if (!is_periodic)
        wrappers_capture(wrappers_of(job), task->contexts);
    return task;
}

/* An executor that drops old tasks for new ones never refuses, so only this limits the dropped
 * tasks that wait for their `done`. */
static bool is_backed_up(struct eg_job *job) {
    if (job->pending_dones < MAX_PENDING_DONES)
        return false;
    if (log_is_due(&job->next_backlog_log_ms))
        log_core(LEVEL_WARN, "%s is refused, since %d dropped tasks wait for their done",
                 job->label, MAX_PENDING_DONES);
    return true;
}

int job_submit(struct eg_job *job, void *data, bool is_periodic) {
    struct site *site = job->site;
    int error = is_backed_up(job) ? EG_EBUSY : add_unfinished(site->jobs);
    struct job_task *task = error ? NULL : task_new(job, data, is_periodic);
    if (!task) {
        if (is_periodic)
            timetable_release(job);
        else
            call_done(job, data, error ? error : EG_ENOMEM);
        if (!error)
            remove_unfinished(site->jobs);
        return error ? error : EG_ENOMEM;
    }
    submitting = is_periodic ? NULL : task; /* a done that blocks must not hold the main thread */
    executor_submit(site->executors[job->executor], &task->task);
    submitting = NULL;
    bool refused = task->refused;
    if (refused) {
        call_done(job, data, EG_EBUSY);
        wrappers_release(wrappers_of(job), task->contexts);
    }
    release_task(task);
    return refused ? EG_EBUSY : 0;
}

int eg_submit(eg_job *job, void *data) {
    return job ? job_submit(job, data, false) : EG_EINVAL;
}
