/* What a notice says. A notice is {"time_ms", "kind", "state", "executor", "title", "text"}. */
#pragma once

#include "ipc/json.h"
#include "supervisor/alarms/lifecycle.h"

/* An executor's current load, summed over the serving and the draining generations. */
struct executor_load {
    int64_t active, queued, stuck, stalled;
    int64_t max_threads, max_queue; /* 0 if a pool has no such limit */
    int64_t draining;               /* how many of `active` are in draining generations */
    json_t *routes;                 /* {ROUTE: threads}, or NULL */
};

struct notice_context {
    enum alarm_kind kind;
    const char *executor;
    const struct alarm_rule *rule;
    const struct executor_load *load;
    const char *detail; /* lines on the latest events, or NULL */
    bool is_down;       /* no generation is serving */
    int64_t open_ms;    /* how long the alarm has been open */
};

/* For TRANSITION_MISSED, `detail` is the text of the notice from when the alarm was last raised. */
json_t *wording_notice(const struct alarm_update *update, const struct notice_context *about);

/* A notice that belongs to no alarm. */
json_t *wording_plain_notice(const char *kind, const char *subject, const char *text);
