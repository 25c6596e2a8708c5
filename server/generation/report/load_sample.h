/* What the supervisor's alarms go by: a few figures of each executor that is not at rest. */
#pragma once

#include "ipc/json.h"
#include "servlet/loader/site.h"

/* {NAME: {"active", "queued", "stuck", "stalled", "rejected", "expired", "timed_out", "routes"}}.
 * "stalled" counts those that wait in a stall, "routes" gives the threads of the busiest, and the
 * three before it count from `told`, which is as config.executors and is brought up to date. */
json_t *load_sample_take(struct site *site, struct executor_stats *previous);
