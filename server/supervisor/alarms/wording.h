/* What a notice says. A notice is {"time_ms", "kind", "state", "executor", "title", "text"}. */
#pragma once

#include "supervisor/alarms/lifecycle.h"
#include "ipc/json.h"

/* An executor just now, with its draining generations added in. */
struct reading {
    int64_t active, queued, stuck, stalled;
    int64_t max_threads, max_queue; /* 0 if a pool has no such limit */
    int64_t draining;               /* of the active */
    json_t *routes;                 /* {ROUTE: threads}, or NULL */
};

struct circumstances {
    enum alarm_kind kind;
    const char *executor;
    const struct alarm_rule *rule;
    const struct reading *reading;
    const char *detail; /* lines on the latest events, or NULL */
    bool is_down;       /* no generation is serving */
    int64_t open_ms;    /* for how long it has been open */
};

/* For TURN_MISSED, `detail` is the text of the last time that it was raised. */
json_t *wording_notice(const struct alarm_news *news, const struct circumstances *about);

/* One that belongs to no alarm. */
json_t *wording_plain_notice(const char *kind, const char *subject, const char *text);

/* Never NULL, and of 4 KiB at most. */
json_t *wording_bounded(const char *text);
