/* Lists the requests and the jobs' tasks that are running at this moment. */
#pragma once

#include "ipc/json.h"
#include "servlet/loader/site.h"

/* An array, as `eagerctl requests` shows it. With `newly_stuck`, it has only the stuck tasks that
 * no earlier such call has listed. Main thread only. */
json_t *running_tasks_list(struct site *site, bool newly_stuck);

/* Oldest first, and each with its "generation" and "pid". */
json_t *running_tasks_oldest(struct site *site, size_t most, unsigned generation);
