/* The fixture of the executor's tests. Workers only touch atomics here; they never assert. */
#include "pool.h"

#include "base/clock.h"
#include "base/must.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

enum {
    PATIENCE_MS = 20000,
    MAX_JOBS = 4096,
};

struct executor *pool;
_Atomic int64_t pool_now_us = 1000000;
int pool_cpus = 1;
void (*pool_on_yield)(void);
atomic_int pool_threads_allowed = INT_MAX;
atomic_int pool_threads_created, pool_threads_alive;

static struct job all_jobs[MAX_JOBS];
static int job_count;

/* ---- The system ---- */

/* A worker reads the clock just before it goes idle, so a reading between jobs shows that. */
static _Thread_local enum {
    NOT_A_WORKER,
    BETWEEN_JOBS,
    IN_A_JOB,
    AT_REST,
} phase;
static atomic_int restless_workers;

struct start {
    void *(*function)(void *);
    void *argument;
};

static void *live(void *argument) {
    struct start start = *(struct start *)argument;
    free(argument);
    phase = BETWEEN_JOBS;
    void *result = start.function(start.argument);
    restless_workers -= phase != AT_REST;
    pool_threads_alive--;
    return result;
}

static int create_thread(pthread_t *thread, const pthread_attr_t *attributes,
                         void *(*function)(void *), void *argument) {
    if (pool_threads_allowed-- <= 0)
        return EAGAIN;
    struct start *start = must(malloc(sizeof *start));
    *start = (struct start){function, argument};
    pool_threads_created++;
    pool_threads_alive++;
    restless_workers++;
    if (pthread_create(thread, attributes, live, start) != 0)
        abort();
    return 0;
}

static int64_t now_us(void) {
    if (phase == BETWEEN_JOBS) {
        phase = AT_REST;
        restless_workers--;
    }
    return pool_now_us;
}

static int yield(void) {
    if (pool_on_yield)
        pool_on_yield();
    return sched_yield();
}

/* ---- The pool ---- */

void pool_open(struct executor_settings settings) {
    pool_threads_created = 0;
    pool = executor_create("unit", &settings, POOL_LANES,
                           &(struct executor_system){now_us, create_thread, yield, pool_cpus});
}

void pool_close(void) {
    jobs_release(all_jobs, job_count);
    if (pool)
        executor_destroy(pool);
    pool = NULL;
    pool_cpus = 1;
    pool_on_yield = NULL;
    pool_threads_allowed = INT_MAX;
    CHECK_INT(pool_threads_alive, 0);
    int wrong = 0;
    for (struct job *job = all_jobs; job < all_jobs + job_count; job++) {
        wrong += job->finishes != 1 || job->runs != (job->outcome == TASK_COMPLETED);
        sem_destroy(&job->release);
    }
    CHECK_INT(wrong, 0);
    job_count = 0;
}

void pool_advance(int64_t ms) {
    pool_now_us += ms * 1000;
    executor_tick(pool);
}

struct executor_stats pool_stats(void) {
    struct executor_stats stats = executor_stats(pool);
    const struct task_counts *tasks = &stats.tasks;
    CHECK_INT(tasks->submitted, tasks->completed + tasks->rejected + tasks->expired +
                                    tasks->cancelled + tasks->active + tasks->queued +
                                    tasks->offering);
    return stats;
}

static const char *describe(char text[static 256], struct task_counts counts) {
    snprintf(text, 256,
             "submitted %" PRId64 " completed %" PRId64 " rejected %" PRId64 " expired %" PRId64
             " cancelled %" PRId64 " active %" PRId64 " queued %" PRId64 " offering %" PRId64,
             counts.submitted, counts.completed, counts.rejected, counts.expired, counts.cancelled,
             counts.active, counts.queued, counts.offering);
    return text;
}

void check_counts(struct origin origin, struct task_counts expected) {
    char actual_text[256], expected_text[256];
    check_string(origin, describe(actual_text, pool_stats().tasks),
                 describe(expected_text, expected));
}

/* ---- Waiting ---- */

bool keep_waiting(int64_t *give_up_ms) {
    if (!*give_up_ms)
        *give_up_ms = clock_ms() + PATIENCE_MS;
    usleep(100);
    return clock_ms() < *give_up_ms;
}

void pool_await_rest(int held) {
    AWAIT(pool_stats().tasks.active, held);
    AWAIT(restless_workers, held);
}

/* ---- Jobs ---- */

static void run_job(struct task *task) {
    struct job *job = container_of(task, struct job, task);
    restless_workers += phase == AT_REST;
    phase = IN_A_JOB;
    job->thread = gettid();
    job->runs++;
    while (sem_wait(&job->release) != 0)
        continue;
}

static void finish_job(struct task *task) {
    struct job *job = container_of(task, struct job, task);
    if (task->state == TASK_COMPLETED)
        phase = BETWEEN_JOBS;
    job->finishes++;
    job->outcome = task->state;
    if (job->then)
        job->then(job);
}

struct job *jobs_make(int count, enum job_kind kind) {
    REQUIRE(job_count + count <= MAX_JOBS);
    struct job *jobs = &all_jobs[job_count];
    for (int i = 0; i < count; i++) {
        jobs[i] = (struct job){.task = {.run = run_job, .finish = finish_job}};
        sem_init(&jobs[i].release, 0, kind == QUICK);
    }
    job_count += count;
    return jobs;
}

struct job *jobs_submit_to(size_t lane, int count, enum job_kind kind) {
    struct job *jobs = jobs_make(count, kind);
    for (int i = 0; i < count; i++) {
        jobs[i].task.lane_number = lane;
        executor_submit(pool, &jobs[i].task);
    }
    return jobs;
}

struct job *jobs_submit(int count, enum job_kind kind) {
    return jobs_submit_to(0, count, kind);
}

struct job *hold(int count) {
    struct job *jobs = jobs_submit(count, HELD);
    AWAIT(jobs_started(jobs, count), count);
    return jobs;
}

void jobs_release(struct job *jobs, int count) {
    for (int i = 0; i < count; i++)
        sem_post(&jobs[i].release);
}

int jobs_started(struct job *jobs, int count) {
    int started = 0;
    for (int i = 0; i < count; i++)
        started += jobs[i].runs;
    return started;
}

int jobs_ended(struct job *jobs, int count, enum task_state outcome) {
    int ended = 0;
    for (int i = 0; i < count; i++)
        ended += jobs[i].outcome == outcome;
    return ended;
}
