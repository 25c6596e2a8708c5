/* Implements the monitor on counters that the executors keep anyway, at no cost to a request. */
#include "generation/report/monitor.h"

#include "base/clock.h"
#include "base/cpus.h"
#include "base/log.h"
#include "base/must.h"
#include "generation/report/running_tasks.h"
#include "servlet/lifecycle.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    SAMPLED_THREADS = 8
};

/* ---- Samples ---- */

/* A few threads, spread over all running tasks, since the oldest tasks are not typical. */
struct thread_sample {
    pid_t tids[SAMPLED_THREADS];
    int count;
    int64_t seen, stride, middle, median_started_us;
};

/* The running tasks are visited oldest first. */
static void pick_thread(struct task *task, void *argument) {
    struct thread_sample *sample = argument;
    if (task->state != TASK_RUNNING)
        return;
    if (sample->seen <= sample->middle)
        sample->median_started_us = task->started_us;
    if (sample->seen++ % sample->stride == 0 && sample->count < SAMPLED_THREADS)
        sample->tids[sample->count++] = task->thread->tid;
}

static bool wants_a_cpu(pid_t tid) {
    char path[64];
    struct buffer stat = {0};
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", tid);
    const char *name_end =
        buffer_read_file(&stat, path, 4096) == 0 && stat.data ? strrchr(stat.data, ')') : NULL;
    bool runnable = name_end && strncmp(name_end, ") R", 3) == 0;
    buffer_free(&stat);
    return runnable;
}

/* CPU time alone cannot tell a sleeping handler from one that waits for a CPU, so ask /proc. */
static void look_at_handlers(struct executor *executor, struct advice_sample *sample) {
    int64_t active = sample->stats.tasks.active;
    struct thread_sample threads = {.stride = active / SAMPLED_THREADS + 1, .middle = active / 2};
    int runnable = 0;
    executor_visit(executor, pick_thread, &threads);
    if (threads.count == 0)
        return;
    sample->median_age_us = clock_us() - threads.median_started_us;
    for (int i = 0; i < threads.count; i++)
        runnable += wants_a_cpu(threads.tids[i]);
    sample->runnable = (double)active * runnable / threads.count;
}

/* Thread states are read only if some executor is under pressure. They are then read for every
 * executor, since the CPU that one executor uses says nothing about another's need of threads. */
static void take_samples(struct monitor *monitor, int64_t now_ms, struct dispatch *dispatch) {
    struct executor **executors = monitor->site->executors;
    size_t count = monitor->site->config->executor_count;
    int64_t cpu_us = clock_cpu_us() + dispatch_front_cpu_us(dispatch);
    int64_t connections = dispatch_open_connections(dispatch);
    bool is_any_pressed = false;
    double runnable = 0;
    for (size_t i = 0; i < count; i++) {
        if (!executors[i])
            continue;
        struct executor_settings settings = executor_settings(executors[i]);
        monitor->samples[i] = (struct advice_sample){.now_ms = now_ms,
                                                     .stats = site_executor_stats(monitor->site, i),
                                                     .cpu_us = cpu_us,
                                                     .cpus = monitor->cpus,
                                                     .connections = connections};
        is_any_pressed |= advisor_sees_pressure(&monitor->advisors[i], &settings,
                                                &monitor->samples[i].stats.tasks);
    }
    for (size_t i = 0; is_any_pressed && i < count; i++) {
        if (monitor->samples[i].stats.tasks.active > 0)
            look_at_handlers(executors[i], &monitor->samples[i]);
        runnable += monitor->samples[i].runnable;
    }
    for (size_t i = 0; i < count; i++) {
        if (!executors[i])
            continue;
        struct executor_settings settings = executor_settings(executors[i]);
        monitor->samples[i].runnable_elsewhere = runnable - monitor->samples[i].runnable;
        advisor_add(&monitor->advisors[i], &settings, &monitor->samples[i]);
    }
}

/* ---- The log ---- */

static void log_line(const char *name, const struct executor_stats *stats) {
    const struct task_counts *tasks = &stats->tasks;
    log_core(LEVEL_NOTICE,
             "executor \"%s\": threads=%" PRId64 " active=%" PRId64 " queued=%" PRId64
             " completed=%" PRId64 " offering=%" PRId64 " rejected=%" PRId64 " expired=%" PRId64
             " cancelled=%" PRId64 " timed_out=%" PRId64 " stuck=%" PRId64,
             name, stats->threads, tasks->active, tasks->queued, tasks->completed, tasks->offering,
             tasks->rejected, tasks->expired, tasks->cancelled, stats->timed_out, stats->stuck);
}

/* Whether `*next_ms` has come; if so, it moves on by the period. */
static bool is_due(int64_t *next_ms, int64_t now_ms, int64_t period_ms) {
    if (now_ms < *next_ms)
        return false;
    *next_ms = *next_ms + period_ms > now_ms ? *next_ms + period_ms : now_ms + period_ms;
    return true;
}

int64_t monitor_tick(struct monitor *monitor, struct dispatch *dispatch) {
    struct site *site = monitor->site;
    int64_t now_ms = clock_ms();
    if (is_due(&monitor->next_sample_ms, now_ms, ADVICE_SAMPLE_MS))
        take_samples(monitor, now_ms, dispatch);
    bool any_stuck = false;
    bool logs = is_due(&monitor->next_line_ms, now_ms, site->config->logs.stats_interval_ms);
    for (size_t i = 0; i < site->config->executor_count; i++) {
        if (!site->executors[i] && !logs)
            continue;
        struct executor_stats stats = site_executor_stats(site, i);
        any_stuck |= stats.stuck > monitor->stuck_seen[i];
        monitor->stuck_seen[i] = stats.stuck;
        if (logs)
            log_line(site->config->executors[i].name.text, &stats);
    }
    if (any_stuck)
        monitor->on_stuck(running_tasks_list(site, true));
    return earlier(monitor->next_sample_ms, monitor->next_line_ms) - now_ms;
}

void monitor_open(struct monitor *monitor, struct site *site) {
    const struct config *config = site->config;
    monitor->site = site;
    monitor->advisors = must(calloc(config->executor_count, sizeof *monitor->advisors));
    monitor->samples = must(calloc(config->executor_count, sizeof *monitor->samples));
    monitor->stuck_seen = must(calloc(config->executor_count, sizeof *monitor->stuck_seen));
    monitor->cpus = usable_cpus();
    monitor->next_line_ms =
        config->logs.stats_interval_ms ? clock_ms() + config->logs.stats_interval_ms : INT64_MAX;
}

void monitor_close(struct monitor *monitor) {
    free(monitor->advisors);
    free(monitor->samples);
    free(monitor->stuck_seen);
}
