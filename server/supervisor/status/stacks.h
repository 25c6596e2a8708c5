/* Groups running handlers' stacks, for `eagerctl stacks` and the log of stuck requests. */
#pragma once

#include "ipc/json.h"

/* Takes requests that have been traced, and gives [{"route", "module", "frames" or "problem",
 * "requests"}], one for each route and stack, the largest first. */
json_t *stacks_group(json_t *traced);

void stacks_log_stuck(const json_t *groups);
