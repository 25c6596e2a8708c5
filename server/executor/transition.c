/* Implements task_transition. Each transition subtracts one from a counter and adds one to another,
 * so the counts always add up. */
#include "executor/transition.h"

static void count(struct task_counts *counts, enum task_state state, int64_t change) {
    /* clang-format off */
    switch (state) {
    case TASK_NEW:       counts->submitted -= change; break; /* leaving NEW is submission */
    case TASK_OFFERING:  counts->offering += change;  break;
    case TASK_QUEUED:    counts->queued += change;    break;
    case TASK_READY:
    case TASK_RUNNING:   counts->active += change;    break;
    case TASK_COMPLETED: counts->completed += change; break;
    case TASK_REJECTED:  counts->rejected += change;  break;
    case TASK_EXPIRED:   counts->expired += change;   break;
    case TASK_CANCELLED: counts->cancelled += change; break;
    }
    /* clang-format on */
}

/* Compares by submitted_us, not by order of arrival: each loop reads the clock before it takes the
 * lock, and the timeouts look only at the front of a list. */
static bool is_older(const struct task *task, struct list *link, size_t offset) {
    const struct task *other = (struct task *)((char *)link - offset);
    return task->submitted_us != other->submitted_us ? task->submitted_us < other->submitted_us
                                                     : task->sequence < other->sequence;
}

/* A task belongs at one end or close to the back, so the search is short. */
static void insert_by_age(struct list *list, struct task *task, size_t offset) {
    struct list *before = list->previous;
    if (!list_empty(list) && is_older(task, list->next, offset))
        before = list;
    while (before != list && is_older(task, before, offset))
        before = before->previous;
    list_prepend(before, (struct list *)((char *)task + offset));
}

static bool is_waiting(enum task_state state) {
    return state == TASK_OFFERING || state == TASK_QUEUED;
}

static void add_to_lists(struct admission *admission, struct task *task) {
    bool queued = task->state == TASK_QUEUED;
    if (is_waiting(task->state)) {
        insert_by_age(queued ? &task->lane->queue : &task->lane->offers, task,
                      offsetof(struct task, link));
        insert_by_age(queued ? &admission->queued : &admission->offering, task,
                      offsetof(struct task, age_link));
    } else if (task->state == TASK_READY) {
        list_append(&admission->ready, &task->link);
    } else if (task->state == TASK_RUNNING) {
        list_append(&admission->running, &task->link);
    } else if (task->state != TASK_COMPLETED) {
        list_append(&admission->ended, &task->link);
    }
}

void task_transition(struct admission *admission, struct task *task, enum task_state state) {
    struct lane *lane = task->lane;
    if (state == TASK_COMPLETED || (is_waiting(state) && tasks_waiting(&admission->counts) == 0))
        admission->progress_us = admission->now_us;
    if (task->state != TASK_NEW)
        list_remove(&task->link);
    if (is_waiting(task->state)) {
        list_remove(&task->age_link);
        admission->last_wait_us = admission->now_us;
    }
    admission->ready_count += (state == TASK_READY) - (task->state == TASK_READY);
    count(&admission->counts, task->state, -1);
    count(&lane->counts, task->state, -1);
    task->state = state;
    count(&admission->counts, state, 1);
    count(&lane->counts, state, 1);
    add_to_lists(admission, task);

    bool waits = tasks_waiting(&lane->counts) > 0, is_listed = !list_empty(&lane->waiting_link);
    if (waits && !is_listed)
        list_append(&admission->waiting_lanes, &lane->waiting_link);
    else if (!waits && is_listed)
        list_remove(&lane->waiting_link);
}
