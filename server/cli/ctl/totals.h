/* Adds up the figures of the serving generation and the draining generations. */
#pragma once

#include "ipc/json.h"

/* Returns a new object like the report's "executors". In its histograms, only the fields that
 * totals_percentile_us reads are valid. */
json_t *totals_of_executors(json_t *status);

/* The same for the earlier report `before`, but over the generations in `status`, so that the
 * difference between the two totals is each counter's growth. */
json_t *totals_of_executors_before(json_t *before, json_t *status);

/* The percentile of the values added since `before`, which may be NULL; -1 if there are none. */
int64_t totals_percentile_us(const json_t *histogram, const json_t *before, int percent);
