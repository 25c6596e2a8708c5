/* Reads the server's report, which docs/reference/report.md describes. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Takes the text of eg_status_report. A module's pool comes without the fields that only the server
 * can measure, so that their zeros are not taken for figures. NULL for NULL, or if out of memory.
 */
json_t *report_parse(const char *status);

/* Adds what draining generations hold now to the serving one's gauges. Counters stay as they are,
 * since they would fall when a generation ends. Returns 0, or -1 if out of memory. */
int report_add_draining(json_t *report);

/* What a path like "connections.open" leads to; NULL if nothing, or if `object` is NULL. */
json_t *report_at(json_t *object, const char *path);

/* The same for a number, which is 0 if it is missing. */
long long report_number(json_t *object, const char *path);

/* Likewise, "". */
const char *report_text(json_t *object, const char *path);

bool report_is_module_pool(json_t *executor);

/* A histogram's bucket: the longest duration that falls into it, and how many have. */
static inline long long bucket_bound_us(const json_t *bucket) {
    return json_integer_value(json_array_get(bucket, 0));
}

static inline long long bucket_count(const json_t *bucket) {
    return json_integer_value(json_array_get(bucket, 1));
}
