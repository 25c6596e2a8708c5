/* Implements Growth, ReservedThreads, fairness between lanes, RejectPolicy and the timeouts of
 * waiting tasks. */
#include "executor/admission.h"

#include "base/clock.h"
#include "executor/codel.h"
#include "executor/transition.h"

#include <assert.h>

/* ---- Permits ---- */

/* Whether MaxThreads, ReservedThreads and the thread limit allow the lane another permit. */
static bool may_grow(const struct admission *admission, const struct lane *lane) {
    int64_t free = admission->settings.max_threads - admission->counts.active;
    if (free <= 0 || admission->counts.active >= admission->thread_limit)
        return false;
    return free > admission->settings.reserved_threads || lane->counts.active < free;
}

static bool has_room(const struct admission *admission) {
    /* Without any thread, nothing would ever leave the queue. Not !=, since a live change can put
     * the limit below the depth. */
    return (admission->thread_limit > 0 || admission->queues_without_threads) &&
           admission->counts.queued < admission->settings.max_queue_size;
}

/* `overflows`: the lane has a task for which the queue has no room. */
static bool may_take_permit(const struct admission *admission, const struct lane *lane,
                            bool overflows) {
    return may_grow(admission, lane) &&
           (admission->settings.growth == GROWTH_EAGER ||
            admission->counts.active < admission->lazy_limit || overflows);
}

bool admission_full(const struct admission *admission, const struct lane *lane) {
    return !has_room(admission) && !may_grow(admission, lane);
}

static void give_permit(struct admission *admission, struct task *task) {
    codel_note_start(admission, task);
    task_transition(admission, task, TASK_READY);
    if (admission->lazy_limit < admission->counts.active)
        admission->lazy_limit = admission->counts.active;
}

/* ---- Dispatching waiting tasks ---- */

static struct lane *next_lane_to_serve(struct admission *admission) {
    if (admission->counts.active >=
        earlier(admission->settings.max_threads, admission->thread_limit))
        return NULL;
    list_each (link, &admission->waiting_lanes) {
        struct lane *lane = lane_of(link);
        if (may_take_permit(admission, lane, lane->counts.offering > 0 && !has_room(admission)))
            return lane;
    }
    return NULL;
}

static void serve(struct admission *admission, struct lane *lane) {
    int64_t waiting = tasks_waiting(&lane->counts);
    bool newest_first = codel_shed(admission, lane);
    if (tasks_waiting(&lane->counts) < waiting) /* shedding may change which lane is next */
        return;
    struct list *tasks = lane->counts.queued > 0 ? &lane->queue : &lane->offers;
    give_permit(admission, task_of(newest_first ? tasks->previous : tasks->next));
    if (!list_empty(&lane->waiting_link))
        list_append(&admission->waiting_lanes, list_remove(&lane->waiting_link));
}

static void dispatch_waiting(struct admission *admission) {
    for (;;) {
        while (has_room(admission) && !list_empty(&admission->offering))
            task_transition(admission, task_by_age(admission->offering.next), TASK_QUEUED);
        struct lane *lane = next_lane_to_serve(admission);
        if (!lane)
            return;
        serve(admission, lane);
    }
}

/* ---- A full queue ---- */

static void reject(struct admission *admission, struct task *task) {
    task->discarded = admission->settings.reject_policy == REJECT_DISCARD;
    task_transition(admission, task, TASK_REJECTED);
}

static int64_t offer_deadline_us(const struct admission *admission, const struct task *task) {
    if (admission->settings.reject_policy == REJECT_CALLER_RUNS)
        return INT64_MAX;
    return task->submitted_us + admission->settings.offer_timeout_ms * 1000;
}

static bool has_time_to_offer(const struct admission *admission, const struct task *task) {
    return (admission->settings.offer_timeout_ms > 0 ||
            admission->settings.reject_policy == REJECT_CALLER_RUNS) &&
           admission->now_us < offer_deadline_us(admission, task);
}

static bool may_offer(const struct admission *admission, const struct task *task) {
    return !task->is_background && has_time_to_offer(admission, task);
}

/* For a task that found the queue full, and may not wait for room any longer. */
static void apply_reject_policy(struct admission *admission, struct task *task) {
    bool has_waiter = admission->counts.queued > 0;
    if (admission->settings.reject_policy != REJECT_DISCARD_OLDEST || !has_waiter) {
        reject(admission, task);
        return;
    }
    int64_t progress_us = admission->progress_us;
    reject(admission, task_by_age(admission->queued.next));
    task_transition(admission, task, TASK_QUEUED);
    admission->progress_us = progress_us; /* the queue was empty only briefly, so a stall goes on */
}

static void evict(struct admission *admission, struct task *task) {
    if (may_offer(admission, task))
        task_transition(admission, task, TASK_OFFERING);
    else
        reject(admission, task);
}

/* Makes room for a task of `lane` by evicting one from the longest lane, but only if that evens the
 * lanes out and does not merely swap their lengths. Returns whether it made room. */
static bool displace_for(struct admission *admission, const struct lane *lane) {
    struct lane *longest = NULL;
    int64_t length = tasks_waiting(&lane->counts) + 1;
    list_each (link, &admission->waiting_lanes) {
        if (lane_of(link)->counts.queued > length) {
            longest = lane_of(link);
            length = longest->counts.queued;
        }
    }
    if (!longest)
        return false;
    struct task *newest = task_of(longest->queue.previous);
    bool oldest_goes =
        admission->settings.reject_policy == REJECT_DISCARD_OLDEST && !may_offer(admission, newest);
    evict(admission, oldest_goes ? task_of(longest->queue.next) : newest);
    return true;
}

/* ---- Time ---- */

static int64_t queue_deadline_us(const struct admission *admission, const struct task *task) {
    return limit_ends_us(task->submitted_us, admission->settings.queue_timeout_ms);
}

static void expire(struct admission *admission, struct list *by_age) {
    while (!list_empty(by_age) &&
           admission->now_us >= queue_deadline_us(admission, task_by_age(by_age->next)))
        task_transition(admission, task_by_age(by_age->next), TASK_EXPIRED);
}

/* Expires, dispatches and rejects waiting tasks as needed. Called after every change. */
static void apply_rules(struct admission *admission) {
    if (list_empty(&admission->waiting_lanes))
        return;
    expire(admission, &admission->queued);
    expire(admission, &admission->offering);
    dispatch_waiting(admission);
    while (!list_empty(&admission->offering) &&
           !may_offer(admission, task_by_age(admission->offering.next)))
        apply_reject_policy(admission, task_by_age(admission->offering.next));
}

/* Callers read the clock before they take the lock, so their times come slightly out of order. */
static void set_time(struct admission *admission, int64_t now_us) {
    if (now_us > admission->now_us)
        admission->now_us = now_us;
}

/* When the oldest task in the list times out. If the list is empty, a task offered from now on
 * cannot time out sooner than a whole timeout from now. */
static int64_t due_by(const struct admission *admission, struct list *by_age, int64_t timeout_ms) {
    int64_t since_us =
        list_empty(by_age) ? admission->now_us : task_by_age(by_age->next)->submitted_us;
    return limit_ends_us(since_us, timeout_ms);
}

static int64_t offers_due_us(struct admission *admission) {
    int64_t timeout_ms = admission->settings.offer_timeout_ms;
    if (timeout_ms == 0 || admission->settings.reject_policy == REJECT_CALLER_RUNS)
        return INT64_MAX;
    int64_t due_us = due_by(admission, &admission->offering, timeout_ms);
    if (list_empty(&admission->queued) ||
        !has_time_to_offer(admission, task_by_age(admission->queued.previous)))
        return due_us;
    /* A queued task may be displaced, and then has only the rest of its OfferTimeout. Looking again
     * soon costs less than searching a long queue for the first task with time left. */
    int64_t oldest_us = due_by(admission, &admission->queued, timeout_ms);
    return earlier(due_us, oldest_us > admission->now_us ? oldest_us : admission->now_us + 1);
}

int64_t admission_tick(struct admission *admission, int64_t now_us) {
    const struct executor_settings *settings = &admission->settings;
    set_time(admission, now_us);
    list_each (link, &admission->waiting_lanes) {
        codel_shed(admission, lane_of(link));
    }
    apply_rules(admission);

    int64_t due_us = earlier(due_by(admission, &admission->queued, settings->queue_timeout_ms),
                             due_by(admission, &admission->offering, settings->queue_timeout_ms));
    return earlier(due_us, earlier(offers_due_us(admission), codel_due_us(admission)));
}

/* ---- A task's lifecycle ---- */

void admission_offer(struct admission *admission, struct task *task, int64_t now_us) {
    struct lane *lane = task->lane;
    task->state = TASK_NEW;
    task->sequence = ++admission->last_sequence;
    set_time(admission, now_us);
    if (tasks_waiting(&lane->counts) > 0)
        codel_shed(admission, lane);
    apply_rules(admission);

    if (admission->closed) {
        task_transition(admission, task, TASK_CANCELLED);
    } else if (may_take_permit(admission, lane, !has_room(admission))) {
        give_permit(admission, task);
    } else {
        codel_note_wait(admission, lane);
        if (has_room(admission) || displace_for(admission, lane))
            task_transition(admission, task, TASK_QUEUED);
        else if (may_offer(admission, task))
            task_transition(admission, task, TASK_OFFERING);
        else
            apply_reject_policy(admission, task);
        apply_rules(admission); /* under lazy growth, a displaced task may start a thread */
    }
}

struct task *admission_take(struct admission *admission, int64_t now_us) {
    set_time(admission, now_us);
    while (!list_empty(&admission->ready)) {
        struct task *task = task_of(admission->ready.next);
        bool expired = admission->now_us >= queue_deadline_us(admission, task);
        task_transition(admission, task, expired ? TASK_EXPIRED : TASK_RUNNING);
        if (!expired)
            return task;
        apply_rules(admission);
    }
    return NULL;
}

void admission_complete(struct admission *admission, struct task *task, int64_t now_us) {
    assert(task->state == TASK_RUNNING);
    set_time(admission, now_us);
    task_transition(admission, task, TASK_COMPLETED);
    apply_rules(admission);
}

void admission_cancel(struct admission *admission, struct task *task, int64_t now_us) {
    if (task->state == TASK_NEW || task->state >= TASK_RUNNING)
        return;
    set_time(admission, now_us);
    task_transition(admission, task, TASK_CANCELLED);
    apply_rules(admission);
}

void admission_cancel_where(struct admission *admission, task_test *is_wanted, int64_t now_us) {
    struct list *lists[] = {&admission->ready, &admission->queued, &admission->offering};
    set_time(admission, now_us);
    for (size_t i = 0; i < array_length(lists); i++) {
        list_each (link, lists[i]) {
            struct task *task = i == 0 ? task_of(link) : task_by_age(link);
            if (!is_wanted || is_wanted(task))
                task_transition(admission, task, TASK_CANCELLED);
        }
    }
    apply_rules(admission);
}

void admission_close(struct admission *admission) {
    admission->closed = true;
    admission_cancel_where(admission, NULL, admission->now_us);
}

/* ---- Limits ---- */

void admission_shrink(struct admission *admission, int64_t threads) {
    int64_t least =
        admission->settings.min_spare_threads > 0 ? admission->settings.min_spare_threads : 1;
    if (least < admission->counts.active) /* READY tasks may not have their threads yet */
        least = admission->counts.active;
    admission->lazy_limit = threads > least ? threads : least;
}

void admission_configure(struct admission *admission, const struct executor_settings *settings,
                         int64_t threads, int64_t now_us) {
    admission->settings = *settings;
    admission_shrink(admission, threads);
    admission_tick(admission, now_us);
}

void admission_limit_threads(struct admission *admission, int64_t limit, int64_t now_us) {
    set_time(admission, now_us);
    admission->thread_limit = limit;
    while (admission->counts.active > limit && !list_empty(&admission->ready)) {
        struct task *task = task_of(admission->ready.previous);
        bool overflows = !has_room(admission);
        codel_note_wait(admission, task->lane);
        task_transition(admission, task, TASK_QUEUED);
        if (overflows)
            evict(admission, task_by_age(admission->queued.previous));
    }
    while (limit == 0 && !admission->queues_without_threads && !list_empty(&admission->queued))
        evict(admission, task_by_age(admission->queued.previous));
    apply_rules(admission);
}

void lane_init(struct lane *lane) {
    *lane = (struct lane){0};
    list_init(&lane->queue);
    list_init(&lane->offers);
    list_init(&lane->waiting_link);
}

void admission_init(struct admission *admission, const struct executor_settings *settings) {
    *admission = (struct admission){.settings = *settings, .thread_limit = INT64_MAX};
    struct list *lists[] = {&admission->running,  &admission->ready,         &admission->queued,
                            &admission->offering, &admission->waiting_lanes, &admission->ended};
    for (size_t i = 0; i < array_length(lists); i++)
        list_init(lists[i]);
    admission_shrink(admission, 0);
}
