/* Levels and events differ only in how they are noted. */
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
    return alarm->told_ms && now_ms - alarm->told_ms < rule->silence_ms;
}

static void forget_cause(struct alarm *alarm) {
    *alarm =
        (struct alarm){.told_ms = alarm->told_ms, .missed = alarm->missed, .raised = alarm->raised};
}

static struct alarm_news tell(struct alarm *alarm, enum alarm_turn turn, bool has_happened_now,
                              int64_t now_ms) {
    struct alarm_news news = {turn, has_happened_now, true, *alarm};
    alarm->is_told = alarm->is_open;
    alarm->told_ms = now_ms;
    alarm->is_fresh = alarm->has_worsened = false;
    alarm->missed = 0;
    return news;
}

struct alarm_news alarm_step(struct alarm *alarm, const struct alarm_rule *rule, int64_t clear_ms,
                             int64_t now_ms) {
    bool silent = is_silent(alarm, rule, now_ms), is_off = rule->threshold == 0;
    if (!alarm->is_open && is_due(alarm, rule)) {
        alarm->is_open = true;
        alarm->raised++;
        return silent ? (struct alarm_news){TURN_RAISED, true, false, *alarm}
                      : tell(alarm, TURN_RAISED, true, now_ms);
    }
    if (alarm->last_ms && (is_off || now_ms - alarm->last_ms > clear_ms)) {
        struct alarm_news news = {TURN_CLEARED, true, alarm->is_told, *alarm};
        alarm->missed += alarm->is_open && !alarm->is_told;
        forget_cause(alarm);
        if (news.before.is_open)
            return news;
    }
    if (is_off)
        alarm->missed = 0;
    if (alarm->is_open && alarm->has_worsened)
        return tell(alarm, alarm->is_told ? TURN_LASTING : TURN_RAISED, alarm->is_told, now_ms);
    if (!silent && alarm->is_open && !alarm->is_told)
        return tell(alarm, TURN_RAISED, false, now_ms);
    if (!silent && alarm->is_open && alarm->is_fresh && rule->silence_ms > 0)
        return tell(alarm, TURN_LASTING, true, now_ms);
    if (!silent && !alarm->is_open && alarm->missed > 0)
        return tell(alarm, TURN_MISSED, false, now_ms);
    return (struct alarm_news){0};
}

struct alarm_news alarm_gather(struct alarm *alarm, const struct alarm_rule *rule, int64_t now_ms) {
    struct alarm_news news = {0};
    alarm_prolong(alarm, now_ms);
    if (is_due(alarm, rule) && !is_silent(alarm, rule, now_ms)) {
        alarm->raised++;
        news = tell(alarm, TURN_CHANGED, true, now_ms);
    }
    if (news.turn || rule->threshold == 0)
        forget_cause(alarm);
    return news;
}
