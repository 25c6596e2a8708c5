/* The fields that an executor and a route both have in the report. */
#pragma once

#include "executor/executor.h"
#include "ipc/json.h"

void figures_put_counts(json_t *object, const struct task_counts *tasks);
void figures_put_timings(json_t *object, const struct timings *timings);
