/* Implements eg_add_job, and opens and drains the jobs. */
#include "servlet/jobs/jobs.h"

#include "base/chars.h"
#include "base/clock.h"
#include "base/must.h"
#include "servlet/jobs/job_task.h"
#include "servlet/jobs/timetable.h"

#include <poll.h>
#include <search.h>
#include <stdlib.h>

enum {
    MAX_NAME_BYTES = 64,
    DONE_WAIT_MS = 1000, /* well within the supervisor's grace */
};

/* ---- Declaring ---- */

static bool is_plain_name(const char *name) {
    size_t size = alphanumeric_length(name, "-_.");
    return !name[size] && size > 0 && size <= MAX_NAME_BYTES;
}

static int by_label(const void *a, const void *b) {
    return strcmp(((const struct eg_job *)a)->label, ((const struct eg_job *)b)->label);
}

/* Reports name a lane by its label, so jobs with one label share a lane. */
static const char *find_lane(struct site *site, struct eg_job *job) {
    struct eg_job **newest = (struct eg_job **)must(tsearch(job, &site->jobs->by_label, by_label));
    job->same_label = *newest == job ? NULL : *newest;
    for (const struct eg_job *other = job->same_label; other; other = other->same_label) {
        if (other->mount == job->mount)
            return "it is declared twice";
        job->same_label_count += other->mount->module == job->mount->module;
    }
    job->lane = job->same_label ? job->same_label->lane : site->lane_count++;
    *newest = job;
    return NULL;
}

eg_job *eg_add_job(eg_mount *mount, const char *name, const char *executor, int (*run)(void *data),
                   void (*done)(void *data, int result)) {
    if (!mount_is_opening(mount))
        return NULL;
    struct site *site = mount->module->site;
    struct eg_job *job = must(arena_alloc(&site->jobs->arena, sizeof *job));
    name = name ? name : "";
    *job = (struct eg_job){.site = site,
                           .mount = mount,
                           .label = must(arena_format(&site->jobs->arena, "task %s at %s", name,
                                                      mount->location->label)),
                           .executor = mount_executor(mount, mount->location),
                           .run = run,
                           .done = done,
                           .entry = -1};
    char memory[512];
    struct text missing = TEXT_IN(memory);
    const char *problem;
    if (!is_plain_name(name))
        problem = "a name is 1 to 64 letters, digits, '-', '_' and '.'";
    else if (!run)
        problem = "its run is NULL";
    else if (executor && !config_find_executor(site->config, executor, &job->executor, &missing))
        problem = text_end(&missing);
    else
        problem = find_lane(site, job);
    if (problem) {
        diag_add(site->diag, mount->pos, "module \"%s\" at %s has a bad job \"%s\": %s",
                 mount->module->descriptor->name, mount->location->label, name, problem);
        return NULL;
    }
    list_append(&site->jobs->all, &job->link);
    return job;
}

/* ---- Opening and draining ---- */

struct jobs *jobs_new(void) {
    struct jobs *jobs = must(malloc(sizeof *jobs));
    *jobs = (struct jobs){.lock = PTHREAD_MUTEX_INITIALIZER, .idle = PTHREAD_COND_INITIALIZER};
    list_init(&jobs->all);
    return jobs;
}

static void leave_to_the_arena(void *job) {
    (void)job;
}

void jobs_free(struct jobs *jobs) {
    tdestroy(jobs->by_label, leave_to_the_arena);
    arena_release(&jobs->arena);
    free(jobs);
}

/* Returns whether no task is left. */
static bool advance_stage(struct jobs *jobs, enum jobs_stage stage) {
    pthread_mutex_lock(&jobs->lock);
    if (jobs->stage < stage)
        jobs->stage = stage;
    bool is_idle = jobs->unfinished == 0;
    pthread_mutex_unlock(&jobs->lock);
    return is_idle;
}

void jobs_open(struct site *site, void (*on_idle)(void *argument), void *argument) {
    /* The done executor's thread starts now, since that may be impossible after a crash. It has the
     * default executor's stack size. */
    struct executor_settings settings = {
        .min_spare_threads = 1,
        .max_threads = 1,
        .max_queue_size = INT64_MAX,
        .reject_policy = REJECT_CALLER_RUNS,
        .thread_stack_bytes = site->config->executors[0].effective.thread_stack_bytes};
    struct jobs *jobs = site->jobs;
    if (!list_empty(&jobs->all))
        jobs->done_executor = executor_create("dropped", &settings, 1, NULL);
    jobs->on_idle = on_idle;
    jobs->argument = argument;
    advance_stage(jobs, JOBS_OPEN);
}

int64_t jobs_submit_due(struct site *site) {
    int64_t now_ms = clock_ms(), due_ms = INT64_MAX;
    list_each (link, &site->jobs->all) {
        struct eg_job *job = container_of(link, struct eg_job, link);
        if (job->period_ms == 0)
            continue;
        if (now_ms >= job->next_look_ms && timetable_claim(job, now_ms))
            job_submit(job, NULL, true);
        due_ms = earlier(due_ms, job->next_look_ms);
    }
    return due_ms - now_ms;
}

bool jobs_drain(struct jobs *jobs) {
    return advance_stage(jobs, JOBS_CLOSING);
}

void jobs_close(struct jobs *jobs) {
    advance_stage(jobs, JOBS_CLOSED);
}

static bool is_of_a_job(struct task *task) {
    return task->is_background;
}

static bool is_periodic(struct task *task) {
    return task->is_background && job_task_of(task)->is_periodic;
}

void jobs_cancel(struct site *site, bool only_periodic) {
    for (size_t i = 0; site->jobs->done_executor && i < site->config->executor_count; i++)
        if (site->executors[i])
            executor_cancel_where(site->executors[i], only_periodic ? is_periodic : is_of_a_job);
}

void jobs_await_dones(struct jobs *jobs) {
    int64_t until_ms = clock_ms() + DONE_WAIT_MS;
    list_each (link, &jobs->all) {
        const struct eg_job *job = container_of(link, struct eg_job, link);
        while (job->pending_dones > 0 && clock_ms() < until_ms)
            poll(NULL, 0, 1);
        if (job->pending_dones > 0)
            log_core(LEVEL_ERROR, "%s: dropped tasks that get no done: %d", job->label,
                     job->pending_dones);
    }
}

void jobs_wait(struct jobs *jobs, int64_t timeout_ms) {
    struct timespec until = clock_timespec(clock_ms() + timeout_ms);
    pthread_mutex_lock(&jobs->lock);
    if (jobs->unfinished > 0)
        pthread_cond_clockwait(&jobs->idle, &jobs->lock, CLOCK_MONOTONIC, &until);
    pthread_mutex_unlock(&jobs->lock);
}
