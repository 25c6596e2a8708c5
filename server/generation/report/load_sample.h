/* Takes the load sample that the supervisor's alarms go by: a few figures for each busy
 * executor. */
#pragma once

#include "ipc/json.h"
#include "servlet/loader/site.h"

/* Returns {NAME: {"active", "queued", "stuck", "stalled", "rejected", "expired", "timed_out",
 * "routes"}}. "stalled" counts the tasks that wait during a stall, and "routes" gives the threads
 * of the busiest routes. "rejected", "expired" and "timed_out" count since `previous`, which is
 * indexed like config.executors and is updated. */
json_t *load_sample_take(struct site *site, struct executor_stats *previous);
