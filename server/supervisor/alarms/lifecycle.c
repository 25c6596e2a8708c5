/* One state machine serves levels and events, which differ only in how they are noted. */
#include "supervisor/alarms/lifecycle.h"

static void note_cause(struct alarm *alarm, int64_t now_ms) {
    alarm->first_ms = alarm->first_ms ? alarm->first_ms : now_ms;
    alarm->last_ms = now_ms;
    alarm->peak = alarm->value > alarm->peak ? alarm->value : alarm->peak;
    alarm->is_fresh = true;
}

void alarm_note_level(struct alarm *alarm, const struct alarm_rule *rule, int64_t level,
                      int64_t now_ms) {
    alarm->value = level;
    if (rule->threshold > 0 && level >= rule->threshold) {
        note_cause(alarm, now_ms);
    } else {
        alarm->first_ms = 0;
        alarm->is_fresh = false;
    }
}

void alarm_note_events(struct alarm *alarm, int64_t count, int64_t now_ms) {
    if (count <= 0)
        return;
    if (__builtin_add_overflow(alarm->value, count, &alarm->value))
        alarm->value = INT64_MAX;
    note_cause(alarm, now_ms);
}

void alarm_prolong(struct alarm *alarm, int64_t now_ms) {
    if (alarm->value > 0)
        alarm->last_ms = now_ms;
}

static bool is_due(const struct alarm *alarm, const struct alarm_rule *rule) {
    if (rule->threshold > 0 && alarm->has_worsened)
        return true;
    return rule->threshold > 0 && alarm->value >= rule->threshold && alarm->first_ms &&
           alarm->last_ms - alarm->first_ms >= rule->hold_ms;
}

static bool is_silent(const struct alarm *alarm, const struct alarm_rule *rule, int64_t now_ms) {
    return alarm->notified_ms && now_ms - alarm->notified_ms < rule->silence_ms;
}

static void forget_cause(struct alarm *alarm) {
    *alarm = (struct alarm){
        .notified_ms = alarm->notified_ms, .missed = alarm->missed, .raised = alarm->raised};
}

static struct alarm_update notify(struct alarm *alarm, enum alarm_transition transition,
                                  bool has_happened_now, int64_t now_ms) {
    struct alarm_update update = {transition, has_happened_now, true, *alarm};
    alarm->is_notified = alarm->is_open;
    alarm->notified_ms = now_ms;
    alarm->is_fresh = alarm->has_worsened = false;
    alarm->missed = 0;
    return update;
}

struct alarm_update alarm_step(struct alarm *alarm, const struct alarm_rule *rule, int64_t clear_ms,
                               int64_t now_ms) {
    bool silent = is_silent(alarm, rule, now_ms), is_off = rule->threshold == 0;
    if (!alarm->is_open && is_due(alarm, rule)) {
        alarm->is_open = true;
        alarm->raised++;
        return silent ? (struct alarm_update){TRANSITION_RAISED, true, false, *alarm}
                      : notify(alarm, TRANSITION_RAISED, true, now_ms);
    }
    if (alarm->last_ms && (is_off || now_ms - alarm->last_ms > clear_ms)) {
        struct alarm_update update = {TRANSITION_CLEARED, true, alarm->is_notified, *alarm};
        alarm->missed += alarm->is_open && !alarm->is_notified;
        forget_cause(alarm);
        if (update.before.is_open)
            return update;
    }
    if (is_off)
        alarm->missed = 0;
    if (alarm->is_open && alarm->has_worsened)
        return notify(alarm, alarm->is_notified ? TRANSITION_LASTING : TRANSITION_RAISED,
                      alarm->is_notified, now_ms);
    if (!silent && alarm->is_open && !alarm->is_notified)
        return notify(alarm, TRANSITION_RAISED, false, now_ms);
    if (!silent && alarm->is_open && alarm->is_fresh && rule->silence_ms > 0)
        return notify(alarm, TRANSITION_LASTING, true, now_ms);
    if (!silent && !alarm->is_open && alarm->missed > 0)
        return notify(alarm, TRANSITION_MISSED, false, now_ms);
    return (struct alarm_update){0};
}

struct alarm_update alarm_step_batched(struct alarm *alarm, const struct alarm_rule *rule,
                                       int64_t now_ms) {
    struct alarm_update update = {0};
    alarm_prolong(alarm, now_ms);
    if (is_due(alarm, rule) && !is_silent(alarm, rule, now_ms)) {
        alarm->raised++;
        update = notify(alarm, TRANSITION_CHANGED, true, now_ms);
    }
    if (update.transition || rule->threshold == 0)
        forget_cause(alarm);
    return update;
}
