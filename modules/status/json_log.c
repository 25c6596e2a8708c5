/* A line of JSON for each executor and interval. An interval's figures are the differences between
 * two reports, so that nothing falls between two lines. */
#include "formats.h"

#include "report.h"

#include <stdlib.h>
#include <time.h>

static const char *const origin[] = {"host", "generation", "pid", NULL};
static const char *const gauges[] = {"module",   "threads",   "largest", "active", "queued",
                                     "offering", "stuck_now", "stalled", NULL};
static const char *const counters[] = {"submitted", "completed", "rejected", "expired",
                                       "cancelled", "timed_out", "stuck",    NULL};
static const char *const histograms[] = {"queue_wait", "run_time", NULL};
static const char *const sums[] = {"count", "sum_us", NULL};
static const char *const limits[] = {"MinSpareThreads", "MaxThreads", "MaxQueueSize",
                                     "QueueTimeout",    "RunTimeout", NULL};

/* A line being built. Jansson's setters accept NULL for any argument, and then fail. */
struct line {
    json_t *object;
    bool has_gaps;
};

/* Gives `value` to `object`, and returns it as a borrowed reference; NULL on failure. */
static json_t *put(struct line *line, json_t *object, const char *key, json_t *value) {
    if (json_object_set_new(object, key, value) == 0)
        return value;
    line->has_gaps = true;
    return NULL;
}

static void put_copies(struct line *line, json_t *object, json_t *from, const char *const *keys) {
    for (; *keys; keys++)
        if (json_object_get(from, *keys))
            put(line, object, *keys, json_incref(json_object_get(from, *keys)));
}

static long long growth(json_t *now, json_t *before, const char *key) {
    return report_number(now, key) - report_number(before, key);
}

static void put_growths(struct line *line, json_t *object, json_t *now, json_t *before,
                        const char *const *keys) {
    for (; *keys; keys++)
        if (json_object_get(now, *keys))
            put(line, object, *keys, json_integer(growth(now, before, *keys)));
}

/* A percentile of the values added between two histograms, of which there must be some. Like the
 * report's percentiles, it is never below the true value and at most a quarter above it. */
static long long percentile_us(json_t *now, json_t *before, int percent) {
    json_t *buckets = json_object_get(now, "buckets"), *old = json_object_get(before, "buckets");
    long long rank = (growth(now, before, "count") * percent + 99) / 100;
    size_t next_old = 0;
    for (size_t i = 0; i + 1 < json_array_size(buckets); i++) {
        json_t *bucket = json_array_get(buckets, i), *was = json_array_get(old, next_old);
        rank -= bucket_count(bucket);
        if (was && bucket_bound_us(was) == bucket_bound_us(bucket)) {
            rank += bucket_count(was);
            next_old++;
        }
        if (rank <= 0)
            return bucket_bound_us(bucket);
    }
    return report_number(now, "max_us"); /* a closer bound for the highest bucket */
}

static void put_timing(struct line *line, json_t *timing, json_t *now, json_t *before) {
    put_growths(line, timing, now, before, sums);
    if (growth(now, before, "count") == 0)
        return;
    put(line, timing, "p50_us", json_integer(percentile_us(now, before, 50)));
    put(line, timing, "p90_us", json_integer(percentile_us(now, before, 90)));
    put(line, timing, "p99_us", json_integer(percentile_us(now, before, 99)));
}

static void put_executor(struct line *line, json_t *now, json_t *before) {
    put_copies(line, line->object, now, gauges);
    put_copies(line, put(line, line->object, "total", json_object()), now, counters);

    json_t *interval = put(line, line->object, "interval", json_object());
    put_growths(line, interval, now, before, counters);
    for (const char *const *key = histograms; *key; key++)
        if (json_object_get(now, *key))
            put_timing(line, put(line, interval, *key, json_object()), json_object_get(now, *key),
                       json_object_get(before, *key));

    json_t *values = put(line, line->object, "limits", json_object());
    for (const char *const *key = limits; *key; key++) {
        json_t *setting = json_object_get(json_object_get(now, "settings"), *key);
        if (setting)
            put(line, values, *key, json_integer(report_number(setting, "value")));
    }
}

static json_t *rfc3339(long long time_ms) {
    char seconds[32] = "";
    struct tm parts;
    if (gmtime_r(&(time_t){time_ms / 1000}, &parts))
        strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", &parts);
    return json_sprintf("%s.%03lldZ", seconds, time_ms % 1000);
}

static bool write_line(FILE *log, const char *executor, json_t *report, json_t *previous) {
    struct line line = {.object = json_object()};
    put(&line, line.object, "time", rfc3339(report_number(report, "time_ms")));
    put_copies(&line, line.object, report, origin);
    put(&line, line.object, "executor", json_string(executor));
    put(&line, line.object, "interval_ms", json_integer(growth(report, previous, "serving_ms")));
    put_executor(&line, json_object_get(json_object_get(report, "executors"), executor),
                 json_object_get(json_object_get(previous, "executors"), executor));

    char *text = line.has_gaps ? NULL : json_dumps(line.object, JSON_COMPACT);
    bool is_written = text && fprintf(log, "%s\n", text) > 0;
    free(text);
    json_decref(line.object);
    return is_written;
}

void json_log_collect(const eg_sample *sample, const eg_options *options) {
    (void)options;
    json_t *report = report_parse(sample->status), *previous = report_parse(sample->previous);
    bool is_whole = report && (previous || !sample->previous);
    const char *name;
    json_t *executor;
    json_object_foreach (json_object_get(report, "executors"), name, executor)
        is_whole = is_whole && write_line(sample->log, name, report, previous);
    if (!is_whole)
        eg_log(NULL, EG_LOG_ERROR, "lines of the JSON log are lost: out of memory");
    json_decref(report);
    json_decref(previous);
}
