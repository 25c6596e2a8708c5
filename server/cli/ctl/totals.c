/* Every generation reports in the same shape, so the sums are taken field by field. */
#include "cli/ctl/totals.h"

#include "executor/histogram.h"

#include <sys/param.h>

static void add_fields(json_t *sum, json_t *part) {
    const char *key;
    json_t *value;
    json_object_foreach (part, key, value) {
        json_t *own = json_object_get(sum, key);
        int64_t a = json_integer_value(own), b = json_integer_value(value), total;
        if (!own || json_is_true(value))
            json_object_set_new(sum, key, json_deep_copy(value));
        else if (json_is_object(value))
            add_fields(own, value);
        else if (json_is_array(value))
            json_array_extend(own, value);
        else if (json_is_integer(value) && (!strcmp(key, "max_us") || !strcmp(key, "largest")))
            json_integer_set(own, MAX(a, b));
        else if (json_is_integer(value) && !__builtin_add_overflow(a, b, &total))
            json_integer_set(own, total);
    }
}

/* The generation as it was in `before`. If either report lacks its counters, it counts as it is
 * now, and so has not grown. */
static json_t *as_it_was(json_t *generation, json_t *before) {
    json_t *old;
    size_t index;
    json_array_foreach (json_object_get(before, "draining"), index, old) {
        if (json_integer_at(old, "generation") == json_integer_at(generation, "generation") &&
            json_object_get(old, "serving_ms") && json_object_get(generation, "serving_ms"))
            return old;
    }
    return generation;
}

json_t *totals_of_executors_before(json_t *before, json_t *status) {
    json_t *sum = json_deep_copy(json_object_get(before, "executors")), *old;
    size_t index;
    json_array_foreach (json_object_get(status, "draining"), index, old) {
        add_fields(sum, json_object_get(as_it_was(old, before), "executors"));
    }
    return sum;
}

json_t *totals_of_executors(json_t *status) {
    return totals_of_executors_before(status, status);
}

static void add_buckets(struct histogram *histogram, const json_t *report, int sign) {
    json_t *bucket;
    size_t index;
    json_array_foreach (json_object_get(report, "buckets"), index, bucket) {
        int64_t count = sign * json_integer_value(json_array_get(bucket, 1));
        histogram->buckets[histogram_bucket(json_integer_value(json_array_get(bucket, 0)))] +=
            count;
        histogram->count += count;
    }
}

int64_t totals_percentile_us(const json_t *histogram, const json_t *before, int percent) {
    struct histogram gained = {.max_us = json_integer_at(histogram, "max_us")};
    add_buckets(&gained, histogram, 1);
    add_buckets(&gained, before, -1);
    return gained.count > 0 ? histogram_percentile_us(&gained, percent) : -1;
}
