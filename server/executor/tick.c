/* Implements executor_tick: applies timeouts, detects stuck tasks and stalls, and resizes the
 * pool. */
#include "base/clock.h"
#include "base/log.h"
#include "executor/pool.h"

#include <inttypes.h>

enum {
    MAX_TICK_MS = 250
};

/* The caller of the functions below holds the lock. Each returns when it is next due. */

static int64_t watch_running(struct executor *executor, int64_t now_us) {
    const struct executor_settings *settings = &executor->admission.settings;
    int64_t due_us = earlier(limit_ends_us(now_us, settings->run_timeout_ms),
                             limit_ends_us(now_us, settings->stuck_threshold_ms));
    list_each (link, &executor->admission.running) {
        struct task *task = task_of(link);
        int64_t stuck_us = limit_ends_us(task->started_us, settings->stuck_threshold_ms);
        pool_check_run_timeout(executor, task, now_us);
        if (!task->stuck && now_us >= stuck_us) {
            task->stuck = true;
            executor->stuck++;
            executor->stuck_now++;
        }
        if (!task->stuck)
            due_us = earlier(due_us, stuck_us);
        if (!task->timed_out)
            due_us = earlier(due_us, executor_run_deadline_us(executor, task));
    }
    return due_us;
}

/* Timed from when the waiting began, so an executor that was merely idle has not stalled. */
static int64_t watch_for_stall(struct executor *executor, int64_t now_us) {
    const struct admission *admission = &executor->admission;
    int64_t waiting = tasks_waiting(&admission->counts),
            since_us = waiting ? admission->progress_us : now_us;
    if (executor->stalled_since_us && executor->stalled_since_us != since_us) {
        log_core(LEVEL_WARN, "the stall of executor \"%s\" has ended after %" PRId64 " ms",
                 executor->name, (now_us - executor->stalled_since_us) / 1000);
        executor->stalled_since_us = 0;
    }
    int64_t due_us = limit_ends_us(since_us, admission->settings.stall_threshold_ms);
    if (!executor->stalled_since_us && now_us >= due_us) {
        executor->stalled_since_us = since_us;
        log_core(LEVEL_WARN,
                 "executor \"%s\" has stalled: %" PRId64 " waiting, and none of the %" PRId64
                 " running has completed for %" PRId64 " ms (StallThreshold); see eagerctl stacks",
                 executor->name, waiting, admission->counts.active, (now_us - since_us) / 1000);
    }
    return executor->stalled_since_us ? INT64_MAX : due_us;
}

static int64_t resize_pool(struct executor *executor, int64_t now_us) {
    const struct executor_settings *settings = &executor->admission.settings;
    pool_retire_idle(executor, now_us - settings->max_idle_ms * 1000);
    /* Short tasks can overflow the queue and raise lazy_limit without ever needing more threads. */
    admission_shrink(&executor->admission, executor->threads);
    if (executor->retry_at_us && now_us >= executor->retry_at_us) {
        executor->retry_at_us = 0;
        admission_limit_threads(&executor->admission, INT64_MAX, now_us);
    }
    /* A few at a time, since the caller has other duties and the minimum may be thousands. */
    for (int added = 0; !executor->retry_at_us && executor->threads < settings->min_spare_threads;
         added++) {
        if (added == 256)
            return now_us;
        pool_add_thread(executor);
    }
    return limit_ends_us(now_us, settings->max_idle_ms ? tick_period_ms(settings->max_idle_ms) : 0);
}

int64_t executor_tick(struct executor *executor) {
    pthread_mutex_lock(&executor->lock);
    int64_t now_us = executor->system.now_us();
    int64_t due_us = admission_tick(&executor->admission, now_us);
    due_us = earlier(due_us, watch_running(executor, now_us));
    due_us = earlier(due_us, watch_for_stall(executor, now_us));
    due_us = earlier(due_us, resize_pool(executor, now_us));
    pool_unlock(executor);
    return due_us <= now_us ? 1 : earlier((due_us - now_us - 1) / 1000 + 1, MAX_TICK_MS);
}
