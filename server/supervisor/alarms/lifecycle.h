/* The life of one alarm: when it opens and clears, and when people are told. It has no clock, and
 * every time that it is given is above 0. */
#pragma once

#include "config/features/executors/alarm_kinds.h"

#include <stdbool.h>

/* All zero is one that has never had a cause. */
struct alarm {
    int64_t value, peak;       /* the level, or the events so far */
    int64_t first_ms, last_ms; /* of the cause; the first is 0 while a level is too low */
    bool is_fresh;             /* the cause is there, or has come again since people were told */
    bool has_worsened;         /* since then, past any threshold, hold or silence */

    bool is_open, is_notified;
    int64_t notified_ms;
    int64_t missed; /* times that it has come and gone untold */
    int64_t raised; /* times in all */
};

enum alarm_transition {
    TRANSITION_NONE,
    TRANSITION_RAISED,
    TRANSITION_LASTING,
    TRANSITION_CLEARED,
    TRANSITION_MISSED,  /* a silence has ended in which it came and went */
    TRANSITION_CHANGED, /* only from alarm_step_batched */
};

struct alarm_update {
    enum alarm_transition transition;
    bool has_happened_now; /* and is not merely told now */
    bool should_notify;
    struct alarm before; /* the alarm's figures, which the step may have reset */
};

void alarm_note_level(struct alarm *alarm, const struct alarm_rule *rule, int64_t level,
                      int64_t now_ms);
void alarm_note_events(struct alarm *alarm, int64_t count, int64_t now_ms);
/* The trouble that its events began is still there. */
void alarm_prolong(struct alarm *alarm, int64_t now_ms);

/* Call it after the notes of each moment. */
struct alarm_update alarm_step(struct alarm *alarm, const struct alarm_rule *rule, int64_t clear_ms,
                               int64_t now_ms);
/* In its place, for events that have no end. */
struct alarm_update alarm_step_batched(struct alarm *alarm, const struct alarm_rule *rule,
                                       int64_t now_ms);
