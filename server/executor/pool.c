/* The worker threads of an executor. admission.c decides which tasks may run, and this file wakes
 * or starts threads for them.
 *
 * The invariant: while a task is READY, some worker is searching or some submitter is yielding.
 *
 * A *searching* worker is awake and will look at the ready list before it next blocks. So a
 * submitter wakes a thread only if no worker is searching, and so does a worker that takes a task
 * and leaves others behind. Short tasks thus run in a batch on one or two threads, and blocking
 * tasks fan out as fast as threads can wake. If there are CPUs to spare, another thread is woken
 * once each searching worker has a backlog.
 *
 * A *yielding* submitter is inside pool_yield. When it has the CPU back, it wakes a thread if one
 * is needed. Workers need wake nobody until then, so a batch costs a single wake-up. */
#include "executor/pool.h"

#include "base/log.h"
#include "base/scheduling.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>

enum {
    RETRY_US = 500000, /* after a thread failed to start */
    BACKLOG_PER_SEARCHER = 16,
};

/* The thread to wake or create: decided under the lock, and done after unlocking. */
struct wakeup {
    struct worker *wake;
    bool create;
};

static void *work(void *argument);

static struct wakeup reserve_thread(struct executor *executor) {
    executor->threads++;
    executor->live_threads++;
    executor->searching++;
    return (struct wakeup){.create = true};
}

/* A thread that writes a response counts as searching, and for a short handler that is most of its
 * time. If a backlog did not also wake threads, a few threads would do all the writing. */
static bool needs_another_thread(const struct executor *executor, int64_t searchers) {
    return executor->admission.ready_count > searchers * BACKLOG_PER_SEARCHER &&
           searchers < executor->system.cpus;
}

static struct wakeup plan_wakeup(struct executor *executor) {
    if (!needs_another_thread(executor, executor->searching))
        return (struct wakeup){0};
    if (!list_empty(&executor->idle)) {
        executor->searching++;
        return (struct wakeup){
            .wake = container_of(list_remove_first(&executor->idle), struct worker, link)};
    }
    /* More tasks hold a permit than there are threads, so another thread is within MaxThreads. */
    return reserve_thread(executor);
}

/* Undoes reserve_thread after a thread failed to start, and caps the permits at the number of
 * existing threads until executor_tick tries again. Returns that number. */
static int64_t cap_at_existing_threads(struct executor *executor) {
    int64_t now_us = executor->system.now_us();
    executor->threads--;
    executor->live_threads--;
    executor->searching--;
    executor->retry_at_us = now_us + RETRY_US;
    admission_limit_threads(&executor->admission, executor->threads, now_us);
    return executor->threads;
}

static void unlock_and_wake(struct executor *executor, struct wakeup wakeup) {
    struct list ended;
    list_init(&ended);
    list_splice(&ended, &executor->admission.ended);
    pthread_mutex_unlock(&executor->lock);
    for (pthread_t thread; wakeup.create;) {
        int error = executor->system.create_thread(&thread, &executor->attributes, work, executor);
        if (!error)
            break;
        pthread_mutex_lock(&executor->lock);
        int64_t threads = cap_at_existing_threads(executor);
        wakeup = plan_wakeup(executor);
        list_splice(&ended, &executor->admission.ended);
        pthread_mutex_unlock(&executor->lock);
        if (log_is_due(&executor->next_warning_ms))
            log_core(LEVEL_ERROR,
                     "executor \"%s\" cannot start a thread beyond its %" PRId64
                     ": %s; requests queue "
                     "or get 503. Check the limits on processes and memory, or lower MaxThreads",
                     executor->name, threads, strerror(error));
    }
    if (wakeup.wake)
        sem_post(&wakeup.wake->wake);
    list_each (link, &ended) {
        struct task *task = task_of(list_remove(link));
        task->finish(task);
    }
}

void pool_unlock(struct executor *executor) {
    unlock_and_wake(executor, plan_wakeup(executor));
}

void pool_yield(struct executor *executor) {
    executor->yielding++;
    pool_unlock(executor);
    executor->system.yield();
    pthread_mutex_lock(&executor->lock);
    executor->yielding--;
}

/* pool_unlock for a worker that has taken a task. It leaves the wake-up to a yielding submitter. */
static void unlock_to_run(struct executor *executor) {
    bool must_wake = needs_another_thread(executor, executor->searching + executor->yielding);
    unlock_and_wake(executor, must_wake ? plan_wakeup(executor) : (struct wakeup){0});
}

void pool_add_thread(struct executor *executor) {
    unlock_and_wake(executor, reserve_thread(executor));
    pthread_mutex_lock(&executor->lock);
}

/* ---- Retiring threads ---- */

static bool may_retire(const struct executor *executor, bool has_idled) {
    const struct executor_settings *settings = &executor->admission.settings;
    return executor->stopping || executor->threads > settings->max_threads ||
           (has_idled && executor->threads > settings->min_spare_threads);
}

static void uncount_thread(struct executor *executor) {
    admission_shrink(&executor->admission, --executor->threads);
}

void pool_retire_idle(struct executor *executor, int64_t since_us) {
    while (!list_empty(&executor->idle)) {
        struct worker *coldest = container_of(executor->idle.previous, struct worker, link);
        if (!may_retire(executor, coldest->idle_since_us <= since_us))
            break;
        list_remove(&coldest->link);
        coldest->retired = true;
        uncount_thread(executor);
        sem_post(&coldest->wake);
    }
}

/* ---- Running tasks. The static functions hold the lock on entry and on return. ---- */

int64_t executor_run_deadline_us(const struct executor *executor, const struct task *task) {
    return limit_ends_us(task->started_us, executor->run_timeout_ms);
}

void pool_check_run_timeout(struct executor *executor, struct task *task, int64_t now_us) {
    if (task->timed_out || now_us < executor_run_deadline_us(executor, task))
        return;
    task->timed_out = true;
    executor->timed_out++;
    measured(task->lane)->timed_out++;
    if (task->overdue)
        task->overdue(task);
}

void pool_complete(struct executor *executor, struct task *task) {
    int64_t run_us = task->returned_us - task->started_us;
    /* Checked here too, so that the outcome does not depend on whether a tick came first. */
    pool_check_run_timeout(executor, task, task->returned_us);
    executor->stuck_now -= task->stuck;
    histogram_add(&executor->timings.run_time, run_us);
    histogram_add(&measured(task->lane)->timings.run_time, run_us);
    admission_complete(&executor->admission, task, task->returned_us);
}

static void run_task(struct executor *executor, struct task *task, int64_t now_us) {
    task->thread = &this_thread;
    task->started_us = now_us;
    histogram_add(&executor->timings.queue_wait, now_us - task->submitted_us);
    histogram_add(&measured(task->lane)->timings.queue_wait, now_us - task->submitted_us);
    unlock_to_run(executor);
    bool runs = !task->begin || task->begin(task);
    if (runs && executor->around)
        executor->around(task, executor->around_argument);
    else if (runs)
        task->run(task);
    task->returned_us = executor->system.now_us();

    /* Release the permit before `finish`, which lets the client send its next request. That request
     * must not be rejected because the previous one still holds a permit. */
    pthread_mutex_lock(&executor->lock);
    pool_complete(executor, task);
    executor->searching++;
    pool_unlock(executor);
    task->finish(task);
    pthread_mutex_lock(&executor->lock);
}

/* Returns false if the thread must exit. */
static bool wait_for_wakeup(struct executor *executor, struct worker *worker, int64_t now_us) {
    if (!list_empty(&executor->admission.ended)) { /* tasks expired in admission_take */
        executor->searching++;
        pool_unlock(executor);
        pthread_mutex_lock(&executor->lock);
        return true;
    }
    if (may_retire(executor, executor->admission.settings.max_idle_ms == 0)) {
        uncount_thread(executor);
        return false;
    }
    worker->idle_since_us = now_us;
    list_prepend(&executor->idle, &worker->link);
    pthread_mutex_unlock(&executor->lock);
    while (sem_wait(&worker->wake) != 0)
        continue;
    pthread_mutex_lock(&executor->lock);
    return !worker->retired;
}

static void set_nice(struct executor *executor) {
    if (executor->thread_nice != 0 &&
        setpriority(PRIO_PROCESS, (id_t)gettid(), executor->thread_nice) != 0 &&
        log_is_due(&executor->next_warning_ms))
        log_core(LEVEL_WARN,
                 "executor \"%s\" cannot have ThreadNice %d: %s; a value below the server's "
                 "own needs root, CAP_SYS_NICE or RLIMIT_NICE",
                 executor->name, executor->thread_nice, strerror(errno));
}

static void *work(void *argument) {
    struct executor *executor = argument;
    struct worker worker = {0};
    sem_init(&worker.wake, 0, 0);
    scheduling_reset();
    set_nice(executor);
    thread_begin(executor->thread_prefix, ++executor->last_number);
    pthread_mutex_lock(&executor->lock);
    if (executor->threads > executor->largest)
        executor->largest = executor->threads;

    for (;;) {
        int64_t now_us = executor->system.now_us();
        executor->searching--;
        struct task *task = admission_take(&executor->admission, now_us);
        if (task)
            run_task(executor, task, now_us);
        else if (!wait_for_wakeup(executor, &worker, now_us))
            break;
    }

    pthread_t previous = executor->last_ended;
    bool has_previous = executor->any_ended;
    executor->last_ended = pthread_self();
    executor->any_ended = true;
    if (--executor->live_threads == 0)
        pthread_cond_signal(&executor->all_ended);
    pthread_mutex_unlock(&executor->lock);
    if (has_previous)
        pthread_join(previous, NULL);
    sem_destroy(&worker.wake);
    return NULL;
}
