/* Reads the server's report, which docs/reference/report.md describes. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Parses the text of eg_status_report. For a module's own pool it removes the fields that the
 * server cannot measure, so that their zeros are not taken for figures. NULL for NULL, or if out of
 * memory. */
json_t *report_parse(const char *status);

/* Adds the draining generations' gauges to the serving one's. Counters are left alone, since the
 * sums would fall when a generation ends. Returns 0, or -1 if out of memory. */
int report_add_draining(json_t *report);

/* The value at a path like "connections.open"; NULL if it is missing or `object` is NULL. */
json_t *report_at(json_t *object, const char *path);

/* The same for a number, which is 0 if it is missing. */
long long report_number(json_t *object, const char *path);

/* The same for a string, which is "" if it is missing. */
const char *report_text(json_t *object, const char *path);

bool report_is_module_pool(json_t *executor);

/* A histogram's bucket is a pair: its upper bound, and its count. */
static inline long long bucket_bound_us(const json_t *bucket) {
    return json_integer_value(json_array_get(bucket, 0));
}

static inline long long bucket_count(const json_t *bucket) {
    return json_integer_value(json_array_get(bucket, 1));
}
