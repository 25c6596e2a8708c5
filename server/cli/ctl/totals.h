/* Figures of the whole server: the serving generation's, with the draining ones' added. */
#pragma once

#include "ipc/json.h"

/* A new object like the report's "executors". Of a histogram, only what totals_percentile_us reads
 * is right. */
json_t *totals_of_executors(json_t *status);

/* The same for an earlier status, over the generations of the present one, so that a counter's
 * difference is what it has grown by. */
json_t *totals_of_executors_before(json_t *before, json_t *status);

/* Of what a histogram has gained since `before`, which may be NULL; -1 if it has gained nothing. */
int64_t totals_percentile_us(const json_t *histogram, const json_t *before, int percent);
