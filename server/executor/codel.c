/* Implements CoDel for each lane separately, since one fast route's short waits would hide a slow
 * route's standing queue.
 *
 * While shedding, the newest task is served first. That makes the waits short, so they cannot show
 * when the overload is over. Shedding ends after a whole interval in which nothing had to be
 * shed. */
#include "executor/codel.h"

#include "base/clock.h"
#include "executor/transition.h"

static int64_t target_us(const struct admission *admission) {
    return admission->settings.codel_target_ms * 1000;
}

static int64_t interval_us(const struct admission *admission) {
    return admission->settings.codel_interval_ms * 1000;
}

/* The two codel_note functions work under any policy, so a live change to codel acts at once. */

void codel_note_wait(const struct admission *admission, struct lane *lane) {
    bool stale = tasks_waiting(&lane->counts) == 0 &&
                 admission->now_us - lane->last_slow_us > interval_us(admission);
    if (lane->slow_since_us == 0 || stale)
        lane->slow_since_us = admission->now_us;
}

void codel_note_start(const struct admission *admission, const struct task *task) {
    struct lane *lane = task->lane;
    bool others_wait = tasks_waiting(&lane->counts) > (task->state == TASK_NEW ? 0 : 1);
    if (task->state != TASK_NEW && admission->now_us - task->submitted_us > target_us(admission))
        lane->last_slow_us = admission->now_us;
    else
        lane->slow_since_us = others_wait ? admission->now_us : 0;
}

/* Offering tasks count too, or a small MaxQueueSize would hide a standing queue. */
static struct task *oldest_of(const struct lane *lane) {
    struct task *queued = list_empty(&lane->queue) ? NULL : task_of(lane->queue.next);
    struct task *offering = list_empty(&lane->offers) ? NULL : task_of(lane->offers.next);
    return !offering || (queued && queued->submitted_us <= offering->submitted_us) ? queued
                                                                                   : offering;
}

static int64_t oldest_wait_us(const struct admission *admission, const struct lane *lane) {
    const struct task *oldest = oldest_of(lane);
    return oldest ? admission->now_us - oldest->submitted_us : 0;
}

bool codel_shed(struct admission *admission, struct lane *lane) {
    int64_t now_us = admission->now_us;
    if (admission->settings.queue_policy != QUEUE_CODEL)
        return false;
    if (now_us >= lane->shedding_until_us) {
        if (oldest_wait_us(admission, lane) <= target_us(admission) ||
            now_us - lane->slow_since_us < interval_us(admission))
            return false;
        lane->shedding_until_us = now_us + interval_us(admission);
    }
    while (oldest_wait_us(admission, lane) > 2 * target_us(admission)) {
        task_transition(admission, oldest_of(lane), TASK_EXPIRED);
        lane->last_slow_us = now_us;
        lane->shedding_until_us = now_us + interval_us(admission);
    }
    return true;
}

static int64_t lane_due_us(const struct admission *admission, const struct lane *lane) {
    int64_t too_old_us =
        admission->now_us - oldest_wait_us(admission, lane) + 2 * target_us(admission) + 1;
    int64_t standing_us = lane->slow_since_us + interval_us(admission);
    return admission->now_us < lane->shedding_until_us || standing_us < too_old_us ? too_old_us
                                                                                   : standing_us;
}

int64_t codel_due_us(struct admission *admission) {
    if (admission->settings.queue_policy != QUEUE_CODEL)
        return INT64_MAX;
    /* A lane forgets its slow waits after an interval, and then needs another to start shedding. */
    bool calm = list_empty(&admission->waiting_lanes) &&
                admission->now_us - admission->last_wait_us > interval_us(admission);
    int64_t due_us = admission->now_us + (calm ? interval_us(admission) : 2 * target_us(admission));
    list_each (link, &admission->waiting_lanes) {
        due_us = earlier(due_us, lane_due_us(admission, lane_of(link)));
    }
    return due_us;
}
