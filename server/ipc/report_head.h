/* The fields of the status report that both the supervisor and a generation can fill in. */
#pragma once

#include "base/clock.h"
#include "ipc/json.h"

#include <sys/utsname.h>

static inline json_t *machine_name(void) {
    struct utsname system = {0};
    uname(&system);
    return json_text(system.nodename);
}

/* Takes `pid`. */
static inline json_t *report_head(unsigned generation, json_t *pid, const char *state,
                                  int64_t started_ms) {
    return json_pack("{s:i, s:o, s:s, s:o, s:I, s:s, s:I}", "generation", generation, "pid", pid,
                     "state", state, "host", machine_name(), "time_ms", (json_int_t)clock_date_ms(),
                     "version", PACKAGE_VERSION, "uptime_ms",
                     (json_int_t)(clock_ms() - started_ms));
}

/* Takes `settings`, an array in the order of the report's executors. */
static inline void report_add_settings(json_t *report, json_t *settings) {
    size_t index = 0;
    const char *name;
    json_t *executor;
    json_object_foreach (json_object_get(report, "executors"), name, executor) {
        json_object_set(executor, "settings", json_array_get(settings, index++));
    }
    json_decref(settings);
}
