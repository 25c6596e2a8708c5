/* The threads of an executor. admission.c decides what may run; this file sees that a thread comes.
 *
 * The rule: while a task is READY, some thread is searching or standing by. One that is *searching*
 * will look at the ready list before it next blocks. So a submitter summons a thread only if none
 * is searching, and so does a worker that takes a task and leaves others behind. Short tasks are
 * thus run in a batch by one or two threads, and blocking ones fan out as fast as threads can wake.
 * Where there are CPUs for them, more are summoned once those that search have a backlog each.
 *
 * A submitter that *stands by* has only yielded its CPU, and will summon a thread if one is needed
 * when it has that back. The worker need then wake nobody, and a batch costs a single wake-up. */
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

/* What was decided under the lock, and is done after it. */
struct summons {
    struct worker *wake;
    bool create;
};

static void *work(void *argument);

static struct summons reserve_thread(struct executor *executor) {
    executor->threads++;
    executor->unended++;
    executor->searching++;
    return (struct summons){.create = true};
}

/* A thread that writes a response counts as searching, and for a short handler that is most of its
 * time. Without the backlog as a second reason, a few threads would do all the writing. */
static bool is_short_of(const struct executor *executor, int64_t searchers) {
    return executor->admission.ready_count > searchers * BACKLOG_PER_SEARCHER &&
           searchers < executor->system.cpus;
}

static struct summons summon(struct executor *executor) {
    if (!is_short_of(executor, executor->searching))
        return (struct summons){0};
    if (!list_empty(&executor->idle)) {
        executor->searching++;
        return (struct summons){
            .wake = container_of(list_remove(executor->idle.next), struct worker, link)};
    }
    /* More tasks have a place than there are threads, so this is within the cap. */
    return reserve_thread(executor);
}

/* Makes do with the threads that there are, until executor_tick tries again. Returns their number.
 */
static int64_t make_do(struct executor *executor) {
    int64_t now_us = executor->system.now_us();
    executor->threads--;
    executor->unended--;
    executor->searching--;
    executor->retry_at_us = now_us + RETRY_US;
    admission_limit_threads(&executor->admission, executor->threads, now_us);
    return executor->threads;
}

static void unlock_and_carry_out(struct executor *executor, struct summons summons) {
    struct list ended;
    list_init(&ended);
    list_splice(&ended, &executor->admission.ended);
    pthread_mutex_unlock(&executor->lock);
    for (pthread_t thread; summons.create;) {
        int error = executor->system.create_thread(&thread, &executor->attributes, work, executor);
        if (!error)
            break;
        pthread_mutex_lock(&executor->lock);
        int64_t threads = make_do(executor);
        summons = summon(executor);
        list_splice(&ended, &executor->admission.ended);
        pthread_mutex_unlock(&executor->lock);
        if (log_is_due(&executor->next_complaint_ms))
            log_core(LEVEL_ERROR,
                     "executor \"%s\" cannot start a thread beyond its %" PRId64
                     ": %s; requests queue "
                     "or get 503. Check the limits on processes and memory, or lower MaxThreads",
                     executor->name, threads, strerror(error));
    }
    if (summons.wake)
        sem_post(&summons.wake->wake);
    list_each (link, &ended) {
        struct task *task = task_of(list_remove(link));
        task->finish(task);
    }
}

void pool_unlock(struct executor *executor) {
    unlock_and_carry_out(executor, summon(executor));
}

void pool_stand_by(struct executor *executor) {
    executor->standing_by++;
    pool_unlock(executor);
    executor->system.yield();
    pthread_mutex_lock(&executor->lock);
    executor->standing_by--;
}

/* For a worker that has taken a task. It may leave the summons to a submitter that stands by. */
static void unlock_to_run(struct executor *executor) {
    bool must_summon = is_short_of(executor, executor->searching + executor->standing_by);
    unlock_and_carry_out(executor, must_summon ? summon(executor) : (struct summons){0});
}

void pool_add_thread(struct executor *executor) {
    unlock_and_carry_out(executor, reserve_thread(executor));
    pthread_mutex_lock(&executor->lock);
}

/* ---- Leaving ---- */

static bool may_leave(const struct executor *executor, bool has_idled) {
    const struct executor_settings *settings = &executor->admission.settings;
    return executor->stopping || executor->threads > settings->max_threads ||
           (has_idled && executor->threads > settings->min_spare_threads);
}

static void count_out(struct executor *executor) {
    admission_shrink(&executor->admission, --executor->threads);
}

void pool_dismiss_idle(struct executor *executor, int64_t since_us) {
    while (!list_empty(&executor->idle)) {
        struct worker *coldest = container_of(executor->idle.previous, struct worker, link);
        if (!may_leave(executor, coldest->idle_since_us <= since_us))
            break;
        list_remove(&coldest->link);
        coldest->dismissed = true;
        count_out(executor);
        sem_post(&coldest->wake);
    }
}

/* ---- A worker's life. Each step holds the lock on entry and on return. ---- */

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
    /* So that the outcome does not depend on whether a tick came first. */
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
    if (executor->around)
        executor->around(task, executor->around_argument);
    else
        task->run(task);
    task->returned_us = executor->system.now_us();

    /* The place is given up first: `finish` lets a client send its next request, which must not be
     * turned away for want of the place that its last one held. */
    pthread_mutex_lock(&executor->lock);
    pool_complete(executor, task);
    executor->searching++;
    pool_unlock(executor);
    task->finish(task);
    pthread_mutex_lock(&executor->lock);
}

/* False if the thread is to end. */
static bool wait_for_summons(struct executor *executor, struct worker *worker, int64_t now_us) {
    if (!list_empty(&executor->admission.ended)) { /* they expired as it came for them */
        executor->searching++;
        pool_unlock(executor);
        pthread_mutex_lock(&executor->lock);
        return true;
    }
    if (may_leave(executor, executor->admission.settings.max_idle_ms == 0)) {
        count_out(executor);
        return false;
    }
    worker->idle_since_us = now_us;
    list_prepend(&executor->idle, &worker->link);
    pthread_mutex_unlock(&executor->lock);
    while (sem_wait(&worker->wake) != 0)
        continue;
    pthread_mutex_lock(&executor->lock);
    return !worker->dismissed;
}

static void set_nice(struct executor *executor) {
    if (executor->thread_nice != 0 &&
        setpriority(PRIO_PROCESS, (id_t)gettid(), executor->thread_nice) != 0 &&
        log_is_due(&executor->next_complaint_ms))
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
        else if (!wait_for_summons(executor, &worker, now_us))
            break;
    }

    pthread_t previous = executor->last_ended;
    bool has_previous = executor->any_ended;
    executor->last_ended = pthread_self();
    executor->any_ended = true;
    if (--executor->unended == 0)
        pthread_cond_signal(&executor->all_ended);
    pthread_mutex_unlock(&executor->lock);
    if (has_previous)
        pthread_join(previous, NULL);
    sem_destroy(&worker.wake);
    return NULL;
}
