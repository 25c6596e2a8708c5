/* The kinds of alarm. Each executor has an alarm_rule for each kind. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum alarm_kind {
    ALARM_LIVENESS,
    ALARM_CAPACITY,
    ALARM_REJECT,
    ALARM_QUEUE_TIMEOUT,
    ALARM_RUN_TIMEOUT,
    ALARM_STALL,
    ALARM_STUCK,
    ALARM_CRASH,
    ALARM_RELOAD,
    ALARM_CENTRE_VALUE,
    ALARM_CENTRE_DOWN,
    ALARM_SETTINGS,
    ALARM_KINDS
};

static const char *const alarm_kind_names[] = {
    "liveness", "capacity", "reject",       "queue-timeout", "run-timeout", "stall", "stuck",
    "crash",    "reload",   "centre-value", "centre-down",   "settings",    NULL};

/* Whether the alarm concerns the whole server. Only the executor "default" has such alarms. */
static inline bool alarm_is_server_wide(enum alarm_kind kind) {
    return kind >= ALARM_RELOAD && kind <= ALARM_CENTRE_DOWN;
}

struct alarm_rule {
    int64_t threshold; /* 0: off */
    int64_t hold_ms, silence_ms;
};
