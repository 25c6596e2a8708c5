/* Implements submitting to an executor, reading its figures, and creating and destroying it. */
#include "base/clock.h"
#include "base/cpus.h"
#include "base/log.h"
#include "base/must.h"
#include "executor/pool.h"
#include "executor/transition.h"

#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>

enum {
    GUARD_BYTES = 1 << 20, /* so that a large local array cannot jump over the stack's guard */
    PACE_US = 5000,
    PACE_BACKLOG = 64,
};

/* ---- Submitting ---- */

static struct lane *lane_for(struct executor *executor, const struct task *task) {
    struct measured_lane **slot = &executor->lanes[task->lane_number];
    if (!*slot && (*slot = calloc(1, sizeof **slot))) {
        lane_init(&(*slot)->lane);
        (*slot)->name = task->lane_name;
    }
    return *slot ? &(*slot)->lane : &executor->shared_lane.lane;
}

/* Whether that many READY tasks wait for threads that are asleep or not yet started. */
static bool has_backlog(const struct executor *executor, int64_t tasks) {
    return executor->admission.ready_count - executor->searching >= tasks;
}

static void submit(struct executor *executor, struct list *tasks, bool may_yield,
                   bool yields_at_end) {
    struct admission *admission = &executor->admission;
    int64_t now_us = executor->system.now_us(), give_up_us = 0, rejected = 0;
    pthread_mutex_lock(&executor->lock);
    while (!list_empty(tasks)) {
        struct task *task = task_of(tasks->next);
        task->lane = lane_for(executor, task);
        if (!may_yield ||
            !has_backlog(executor, admission_full(admission, task->lane) ? 1 : PACE_BACKLOG)) {
            task->submitted_us = task->submitted_us ? task->submitted_us : now_us;
            list_remove(&task->link);
            rejected -= admission->counts.rejected;
            admission_offer(admission, task, now_us);
            rejected += admission->counts.rejected;
            continue;
        }
        pool_unlock(executor);
        if (!give_up_us)
            give_up_us = clock_us() + PACE_US;
        executor->system.yield();
        may_yield = clock_us() < give_up_us;
        pthread_mutex_lock(&executor->lock);
    }
    struct task_counts counts = admission->counts;
    if (yields_at_end)
        pool_yield(executor);
    pool_unlock(executor);
    if (rejected > 0 && log_is_due(&executor->next_overload_ms))
        log_core(LEVEL_WARN,
                 "executor \"%s\" is full, with %" PRId64
                 " running (MaxThreads, less any reserve) and %" PRId64
                 " waiting (MaxQueueSize); %" PRId64 " requests refused so far",
                 executor->name, counts.active, counts.queued, counts.rejected);
}

void executor_submit(struct executor *executor, struct task *task) {
    struct list tasks;
    list_init(&tasks);
    list_append(&tasks, &task->link);
    submit(executor, &tasks, false, false);
}

void executor_submit_batch(struct executor *executor, struct list *tasks, bool yields_at_end) {
    submit(executor, tasks, true, yields_at_end);
}

void executor_cancel(struct executor *executor, struct task *task) {
    pthread_mutex_lock(&executor->lock);
    admission_cancel(&executor->admission, task, executor->system.now_us());
    pool_unlock(executor);
}

void executor_cancel_where(struct executor *executor, task_test *is_wanted) {
    pthread_mutex_lock(&executor->lock);
    admission_cancel_where(&executor->admission, is_wanted, executor->system.now_us());
    pool_unlock(executor);
}

void executor_close(struct executor *executor) {
    pthread_mutex_lock(&executor->lock);
    admission_close(&executor->admission);
    pool_unlock(executor);
}

void executor_abandon(struct executor *executor, struct task *task) {
    task->returned_us = executor->system.now_us();
    pthread_mutex_lock(&executor->lock);
    pool_complete(executor, task);
    pool_unlock(executor);
    task->finish(task);
}

/* ---- Reading ---- */

const char *executor_name(const struct executor *executor) {
    return executor->name;
}

void executor_fence(struct executor *executor) {
    pthread_mutex_lock(&executor->lock);
    pthread_mutex_unlock(&executor->lock);
}

void executor_visit(struct executor *executor, task_visitor *visit, void *argument) {
    struct admission *admission = &executor->admission;
    struct list *lists[] = {&admission->running, &admission->ready, &admission->queued,
                            &admission->offering};
    pthread_mutex_lock(&executor->lock);
    for (size_t i = 0; i < array_length(lists); i++) {
        list_each (link, lists[i]) {
            visit(i < 2 ? task_of(link) : task_by_age(link), argument);
        }
    }
    pthread_mutex_unlock(&executor->lock);
}

struct executor_stats executor_stats(struct executor *executor) {
    pthread_mutex_lock(&executor->lock);
    struct executor_stats stats = {.tasks = executor->admission.counts,
                                   .threads = executor->threads,
                                   .largest = executor->largest,
                                   .timed_out = executor->timed_out,
                                   .stuck = executor->stuck,
                                   .stuck_now = executor->stuck_now,
                                   .stalled = executor->stalled_since_us != 0,
                                   .run_sum_us = executor->timings.run_time.sum_us};
    pthread_mutex_unlock(&executor->lock);
    if (stats.threads > stats.largest) /* one is being created */
        stats.largest = stats.threads;
    return stats;
}

void executor_timings(struct executor *executor, struct timings *timings) {
    pthread_mutex_lock(&executor->lock);
    *timings = executor->timings;
    pthread_mutex_unlock(&executor->lock);
}

bool executor_next_lane(struct executor *executor, size_t *number, struct lane_stats *stats) {
    pthread_mutex_lock(&executor->lock);
    while (*number < executor->lane_count && !executor->lanes[*number])
        ++*number;
    const struct measured_lane *lane =
        *number < executor->lane_count ? executor->lanes[*number] : NULL;
    if (lane)
        *stats = (struct lane_stats){lane->name, lane->lane.counts, lane->timed_out, lane->timings};
    pthread_mutex_unlock(&executor->lock);
    return lane != NULL;
}

size_t executor_busiest_lanes(struct executor *executor, struct lane_load *busiest, size_t most) {
    size_t count = 0;
    pthread_mutex_lock(&executor->lock);
    for (size_t i = 0; i < executor->lane_count; i++) {
        const struct measured_lane *lane = executor->lanes[i];
        int64_t active = lane ? lane->lane.counts.active : 0;
        if (active == 0 || (count == most && active <= busiest[most - 1].active))
            continue;
        size_t at = count < most ? count++ : most - 1;
        for (; at > 0 && busiest[at - 1].active < active; at--)
            busiest[at] = busiest[at - 1];
        busiest[at] = (struct lane_load){lane->name, active};
    }
    pthread_mutex_unlock(&executor->lock);
    return count;
}

/* ---- Creating, configuring and destroying ---- */

struct executor_settings executor_settings(struct executor *executor) {
    pthread_mutex_lock(&executor->lock);
    struct executor_settings settings = executor->admission.settings;
    pthread_mutex_unlock(&executor->lock);
    return settings;
}

void executor_configure(struct executor *executor, const struct executor_settings *settings) {
    pthread_mutex_lock(&executor->lock);
    executor->run_timeout_ms = settings->run_timeout_ms;
    admission_configure(&executor->admission, settings, executor->threads,
                        executor->system.now_us());
    pool_retire_idle(executor, INT64_MIN);
    pool_unlock(executor);
}

void executor_wrap(struct executor *executor, void (*around)(struct task *task, void *argument),
                   void *argument) {
    executor->around = around;
    executor->around_argument = argument;
}

struct executor *executor_create(const char *name, const struct executor_settings *settings,
                                 size_t lane_count, const struct executor_system *system) {
    struct executor *executor = must(malloc(sizeof *executor));
    *executor = (struct executor){
        .name = name,
        .thread_prefix =
            settings->thread_name_prefix.text ? settings->thread_name_prefix.text : name,
        .thread_nice = (int)settings->thread_nice,
        .system =
            system ? *system
                   : (struct executor_system){clock_us, pthread_create, sched_yield, usable_cpus()},
        .lane_count = lane_count,
        .run_timeout_ms = settings->run_timeout_ms,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .lanes = must(calloc(lane_count + 1, sizeof(struct measured_lane *))),
        .all_ended = PTHREAD_COND_INITIALIZER,
    };
    pthread_attr_init(&executor->attributes);
    if (settings->thread_stack_bytes > 0)
        pthread_attr_setstacksize(&executor->attributes, (size_t)settings->thread_stack_bytes);
    pthread_attr_setguardsize(&executor->attributes, GUARD_BYTES);
    admission_init(&executor->admission, settings);
    lane_init(&executor->shared_lane.lane);
    list_init(&executor->idle);
    executor_tick(executor);
    return executor;
}

struct executor *executor_create_internal(const char *name) {
    /* One thread is always kept, since workers may later use up the system's limit on threads. */
    struct executor_settings settings = {.min_spare_threads = 1,
                                         .max_threads = 4,
                                         .max_idle_ms = 60000,
                                         .max_queue_size = INT32_MAX,
                                         .thread_stack_bytes = 1 << 20};
    struct executor *executor = executor_create(name, &settings, 1, NULL);
    executor->admission.queues_without_threads = true;
    return executor;
}

void executor_destroy(struct executor *executor) {
    pthread_mutex_lock(&executor->lock);
    executor->stopping = true;
    pool_retire_idle(executor, INT64_MAX);
    while (executor->live_threads > 0)
        pthread_cond_wait(&executor->all_ended, &executor->lock);
    admission_close(&executor->admission); /* some may be offering, if no thread could start */
    pool_unlock(executor);
    if (executor->any_ended)
        pthread_join(executor->last_ended, NULL);
    pthread_attr_destroy(&executor->attributes);
    pthread_cond_destroy(&executor->all_ended);
    pthread_mutex_destroy(&executor->lock);
    for (size_t i = 0; i < executor->lane_count; i++)
        free(executor->lanes[i]);
    free(executor->lanes);
    free(executor);
}
