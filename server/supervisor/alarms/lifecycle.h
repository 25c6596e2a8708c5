/* The state machine of one alarm: when it opens and clears, and when people are notified. It reads
 * no clock; every `now_ms` must be above 0. */
#pragma once

#include "config/features/executors/alarm_kinds.h"

#include <stdbool.h>

/* All zero is an alarm that has never had a cause. A cause is a level at the threshold, or an
 * event. */
struct alarm {
    int64_t value, peak; /* the level, or the events so far */
    int64_t first_ms,
        last_ms;       /* when the cause began (0 while a level is too low) and was last seen */
    bool is_fresh;     /* the cause is present, or has recurred since the last notification */
    bool has_worsened; /* notify at once, whatever the threshold, hold or silence */

    bool is_open, is_notified;
    int64_t notified_ms;
    int64_t missed; /* how often it has opened and cleared without a notification */
    int64_t raised; /* how often it has opened */
};

enum alarm_transition {
    TRANSITION_NONE,
    TRANSITION_RAISED,
    TRANSITION_LASTING,
    TRANSITION_CLEARED,
    TRANSITION_MISSED,  /* a silence has ended, during which the alarm opened and cleared */
    TRANSITION_CHANGED, /* only from alarm_step_batched */
};

struct alarm_update {
    enum alarm_transition transition;
    bool has_happened_now; /* false for a notification that a silence has delayed */
    bool should_notify;
    struct alarm before; /* the alarm's figures, which the step may have reset */
};

void alarm_note_level(struct alarm *alarm, const struct alarm_rule *rule, int64_t level,
                      int64_t now_ms);
void alarm_note_events(struct alarm *alarm, int64_t count, int64_t now_ms);
/* Keeps the alarm from clearing: the trouble that its events reported is still there. */
void alarm_prolong(struct alarm *alarm, int64_t now_ms);

/* Call it at each tick, after the level or the events have been noted. */
struct alarm_update alarm_step(struct alarm *alarm, const struct alarm_rule *rule, int64_t clear_ms,
                               int64_t now_ms);
/* Replaces alarm_step for events that never clear, such as changed settings. It reports them in
 * batches. */
struct alarm_update alarm_step_batched(struct alarm *alarm, const struct alarm_rule *rule,
                                       int64_t now_ms);
