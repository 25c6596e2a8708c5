/* The fields of the status report that more than one kind of process fills in. */
#pragma once

#include "base/clock.h"
#include "ipc/json.h"

#include <sys/utsname.h>

static inline json_t *machine_name(void) {
    struct utsname system = {0};
    uname(&system);
    return json_text(system.nodename);
}

/* This process's CPU time, plus `more_cpu_us`, and its memory. */
json_t *describe_process(int64_t more_cpu_us);

/* Merges in the front's answer, which may be NULL or empty. Call it once, after the report has its
 * own "dropped_log_lines". */
void report_add_front(json_t *report, const json_t *front);

/* What stands for "connections" where no front has given figures. */
json_t *describe_no_connections(void);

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
