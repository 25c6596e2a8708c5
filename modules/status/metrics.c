/* Every metric, and where the report has its figure. Users' rules and dashboards depend on the
 * names and labels, so none is ever changed. Document a new metric in
 * docs/operating/monitoring.md. */
#include "formats.h"

#include "report.h"

#include <fnmatch.h>
#include <stdio_ext.h>
#include <string.h>

enum metric_type {
    GAUGE,     /* of a number, a boolean, or an array's length */
    COUNTER,   /* of a number */
    HISTOGRAM, /* of a histogram in the report */
    INFO,      /* a gauge of 1, with a text as a label that is named like its field */
};

/* The report's unit, as the number of decimals that it has in seconds. */
enum unit {
    PLAIN = 0,
    FROM_MS = 3,
    FROM_US = 6,
};

struct metric {
    const char *name; /* after the group's prefix; NULL ends a table */
    enum metric_type type;
    const char *field; /* as for report_at, from each subject; "" is the subject itself */
    enum unit unit;
    const char *help;
};

enum {
    MOST_STEPS = 4
};

/* Metrics of the same subjects, such as every executor. */
struct metric_group {
    const char *prefix;
    /* The path from the report to each subject. A step with a label matches every key that fits
     * the wildcard `key`, and the key becomes the label's value. Keys are unique, so the series are
     * too. */
    struct step {
        const char *key, *label;
    } steps[MOST_STEPS + 1];
    const struct metric *metrics;
};

/* ---- The metrics ---- */

static const struct metric server[] = {
    {"build_info", INFO, "version", PLAIN, "The server's version."},
    {"uptime_seconds", GAUGE, "uptime_ms", FROM_MS, "Time since the server started."},
    {"generation", GAUGE, "generation", PLAIN, "The number of the generation that has answered."},
    {"generation_uptime_seconds", GAUGE, "serving_ms", FROM_MS, "Time since it began to serve."},
    {"draining_generations", GAUGE, "draining", PLAIN, "Old generations that have yet to end."},
    {"reloads_total", COUNTER, "reloads", PLAIN, "Reloads, rollbacks and renewals that succeeded."},
    {"failed_reloads_total", COUNTER, "failed_reloads", PLAIN,
     "Reloads, rollbacks and renewals that failed."},
    {"crashes_total", COUNTER, "crashes", PLAIN, "Crashes of a generation or of the front."},
    {"open_connections", GAUGE, "connections.open", PLAIN, "Connections that are open."},
    {"max_connections", GAUGE, "connections.limit", PLAIN, "Where accepting pauses."},
    {"accepted_connections_total", COUNTER, "connections.accepted", PLAIN, "Connections accepted."},
    {"suspended_requests", GAUGE, "suspended", PLAIN, "Requests that wait without a thread."},
    {"unlisted_routes", GAUGE, "unlisted_routes", PLAIN,
     "Routes and jobs past MaxReportedRoutes, which share their series."},
    {"dropped_log_lines_total", COUNTER, "dropped_log_lines", PLAIN,
     "Log lines lost to a slow or full disk."},
    {0},
};

static const struct metric front[] = {
    {"buffered_response_bytes", GAUGE, "buffered_response_bytes", PLAIN,
     "Memory for responses that clients have yet to read."},
    {"spooled_response_bytes", GAUGE, "spooled_response_bytes", PLAIN,
     "Such responses in SpoolDir."},
    {"buffered_body_bytes", GAUGE, "buffered_body_bytes", PLAIN, "Room that request bodies hold."},
    {0},
};

/* These have the names that Prometheus's client libraries give them. */
static const struct metric process[] = {
    {"cpu_seconds_total", COUNTER, "cpu_us", FROM_US, "User and system CPU time used."},
    {"resident_memory_bytes", GAUGE, "resident_bytes", PLAIN, "Resident memory."},
    {0},
};

static const struct metric pool[] = {
    {"threads", GAUGE, "threads", PLAIN, "Threads, busy or idle."},
    {"largest_threads", GAUGE, "largest", PLAIN, "The most threads so far."},
    {"stalled", GAUGE, "stalled", PLAIN, "1 while requests wait and none completes."},
    {"stuck_handlers", GAUGE, "stuck_now", PLAIN, "Running handlers that are past StuckThreshold."},
    {"stuck_total", COUNTER, "stuck", PLAIN, "Handlers that have passed StuckThreshold."},
    {"min_spare_threads", GAUGE, "settings.MinSpareThreads.value", PLAIN, "MinSpareThreads."},
    {"max_threads", GAUGE, "settings.MaxThreads.value", PLAIN, "MaxThreads."},
    {"reserved_threads", GAUGE, "settings.ReservedThreads.value", PLAIN, "ReservedThreads."},
    {"max_queue_size", GAUGE, "settings.MaxQueueSize.value", PLAIN, "MaxQueueSize."},
    {"queue_timeout_seconds", GAUGE, "settings.QueueTimeout.value", FROM_MS,
     "QueueTimeout; 0 is off."},
    {"run_timeout_seconds", GAUGE, "settings.RunTimeout.value", FROM_MS, "RunTimeout; 0 is off."},
    {0},
};

/* Of an executor, and of each route in it. */
static const struct metric work[] = {
    {"active", GAUGE, "active", PLAIN, "Requests that have a thread."},
    {"queued", GAUGE, "queued", PLAIN, "Requests that wait for a thread."},
    {"offering", GAUGE, "offering", PLAIN, "Requests that wait for room in the queue."},
    {"submitted_total", COUNTER, "submitted", PLAIN, "Requests submitted."},
    {"completed_total", COUNTER, "completed", PLAIN, "Requests whose handler has returned."},
    {"rejected_total", COUNTER, "rejected", PLAIN, "Requests that found no room."},
    {"expired_total", COUNTER, "expired", PLAIN, "Requests that waited too long to be run."},
    {"cancelled_total", COUNTER, "cancelled", PLAIN, "Requests whose client left before they ran."},
    {"timed_out_total", COUNTER, "timed_out", PLAIN, "Handlers that have passed RunTimeout."},
    {"queue_wait_seconds", HISTOGRAM, "queue_wait", FROM_US, "Time until a request started."},
    {"run_time_seconds", HISTOGRAM, "run_time", FROM_US, "Time until its handler returned."},
    {0},
};

static const struct metric response_class[] = {
    {"responses_total", COUNTER, "", PLAIN, "Responses, by the class of their status."},
    {0},
};

static const struct metric responses[] = {
    {"unanswered_total", COUNTER, "unanswered", PLAIN, "Requests that ended without a response."},
    {"sent_bytes_total", COUNTER, "bytes", PLAIN, "Bytes of responses."},
    {0},
};

static const struct metric alarm_states[] = {
    {"open", GAUGE, "open", PLAIN, "1 while the alarm is open."},
    {"raised_total", COUNTER, "raised", PLAIN, "How often the alarm has been raised."},
    {0},
};

static const struct metric notifier[] = {
    {"info", INFO, "type", PLAIN, "The type of a Notify line."},
    {"queued_notices", GAUGE, "queued", PLAIN, "Notices that wait to be delivered."},
    {"dropped_notices_total", COUNTER, "dropped", PLAIN, "Notices that were given up."},
    {"sent_messages_total", COUNTER, "sent", PLAIN, "Messages delivered."},
    {"failed_messages_total", COUNTER, "failed", PLAIN, "Attempts at delivery that failed."},
    {"last_attempt_successful", GAUGE, "last.ok", PLAIN, "1 if the last attempt delivered."},
    {0},
};

static const struct metric centre[] = {
    {"connected", GAUGE, "connected", PLAIN, "1 while the config centre answers."},
    {"version_info", INFO, "version", PLAIN, "The version of the value in force."},
    {"last_applied_timestamp_seconds", GAUGE, "applied_time_ms", FROM_MS, "When that was applied."},
    {"skipped_executors", GAUGE, "skipped", PLAIN, "Executors in it that this server lacks."},
    {"last_error_info", INFO, "error", PLAIN, "The last failure or refusal."},
    {"last_error_timestamp_seconds", GAUGE, "error_time_ms", FROM_MS, "When that was."},
    {"applied_values_total", COUNTER, "applied", PLAIN, "New values and deletions applied."},
    {"refused_values_total", COUNTER, "refused", PLAIN, "New values and deletions refused."},
    {"failed_connections_total", COUNTER, "failed", PLAIN, "Connections that have failed."},
    {0},
};

static const struct metric certificate[] = {
    {"expiry_timestamp_seconds", GAUGE, "expiry_time_ms", FROM_MS, "When the certificate expires."},
    {0},
};

/* clang-format off */
#define INTO(name) {.key = (name)}
#define EACH(name) {.key = "*", .label = (name)}
/* clang-format on */

static const struct metric_group groups[] = {
    {"eagerd_", {{0}}, server},
    {"eagerd_", {INTO("front")}, front},
    {"process_", {INTO("process")}, process},
    {"eagerd_executor_", {INTO("executors"), EACH("executor")}, pool},
    {"eagerd_executor_", {INTO("executors"), EACH("executor")}, work},
    {"eagerd_route_", {INTO("executors"), EACH("executor"), INTO("routes"), EACH("route")}, work},
    {"eagerd_route_",
     {INTO("responses"), EACH("route"), {.key = "*xx", .label = "class"}},
     response_class},
    {"eagerd_route_", {INTO("responses"), EACH("route")}, responses},
    {"eagerd_alarm_", {INTO("alarms.raised"), EACH("executor"), EACH("kind")}, alarm_states},
    {"eagerd_notifier_", {INTO("notifiers"), EACH("notifier")}, notifier},
    {"eagerd_centre_", {INTO("centres"), EACH("centre")}, centre},
    {"eagerd_certificate_", {INTO("certificates"), EACH("file")}, certificate},
};

/* ---- Prometheus's text format, version 0.0.4 ----
 *
 * Only integers are printed, since %f would follow a locale that another module has set. */

/* A bucket ends at each power of two between these. The server rounds durations down, and its own
 * buckets end one below each power of two, so every count is exact. */
enum {
    FIRST_BOUND_US = 1 << 6,
    LAST_BOUND_US = 1 << 26,
};

/* One metric, while its series are written. */
struct family {
    FILE *out;
    const char *prefix;
    const struct metric *metric;
    bool is_announced;
    struct label {
        const char *name, *value;
    } labels[MOST_STEPS + 1]; /* the last is for "le", or an INFO's text */
    size_t label_count;
};

struct decimal {
    char text[32];
};

static struct decimal in_base_unit(long long value, enum unit unit) {
    struct decimal decimal;
    int decimals = (int)unit, sign = value < 0;
    int size = snprintf(decimal.text, sizeof decimal.text, "%0*lld", sign + decimals + 1, value);
    if (decimals > 0) {
        char *point = decimal.text + size - decimals;
        memmove(point + 1, point, (size_t)decimals + 1);
        *point = '.';
    }
    return decimal;
}

static void write_escaped(FILE *out, const char *text) {
    for (;;) {
        size_t size = strcspn(text, "\\\"\n");
        (void)fwrite(text, 1, size, out);
        text += size;
        if (!*text)
            return;
        fputc('\\', out);
        fputc(*text == '\n' ? 'n' : *text, out);
        text++;
    }
}

static void write_sample(struct family *family, const char *suffix, long long value,
                         enum unit unit) {
    static const char *const types[] = {
        [GAUGE] = "gauge", [COUNTER] = "counter", [HISTOGRAM] = "histogram", [INFO] = "gauge"};
    const struct metric *metric = family->metric;
    FILE *out = family->out;
    if (!family->is_announced) {
        fprintf(out, "# HELP %s%s %s\n", family->prefix, metric->name, metric->help);
        fprintf(out, "# TYPE %s%s %s\n", family->prefix, metric->name, types[metric->type]);
        family->is_announced = true;
    }
    fputs(family->prefix, out);
    fputs(metric->name, out);
    fputs(suffix, out);
    for (size_t i = 0; i < family->label_count; i++) {
        fputc(i == 0 ? '{' : ',', out);
        fputs(family->labels[i].name, out);
        fputs("=\"", out);
        write_escaped(out, family->labels[i].value);
        fputc('"', out);
    }
    fputs(family->label_count > 0 ? "} " : " ", out);
    fputs(in_base_unit(value, unit).text, out);
    fputc('\n', out);
}

static void write_labelled(struct family *family, const char *suffix, struct label label,
                           long long value) {
    family->labels[family->label_count++] = label;
    write_sample(family, suffix, value, PLAIN);
    family->labels[--family->label_count] = (struct label){0};
}

static void write_histogram(struct family *family, json_t *histogram) {
    json_t *buckets = json_object_get(histogram, "buckets"), *bucket;
    long long count = report_number(histogram, "count"), below = 0;
    size_t next = 0;
    for (long long bound_us = FIRST_BOUND_US; bound_us <= LAST_BOUND_US; bound_us *= 2) {
        for (; (bucket = json_array_get(buckets, next)) && bucket_bound_us(bucket) < bound_us;
             next++)
            below += bucket_count(bucket);
        struct decimal bound = in_base_unit(bound_us, FROM_US);
        write_labelled(family, "_bucket", (struct label){"le", bound.text}, below);
    }
    write_labelled(family, "_bucket", (struct label){"le", "+Inf"}, count);
    write_sample(family, "_sum", report_number(histogram, "sum_us"), FROM_US);
    write_sample(family, "_count", count, PLAIN);
}

static long long number_of(const json_t *figure) {
    if (json_is_array(figure))
        return (long long)json_array_size(figure);
    return json_is_true(figure) ? 1 : json_integer_value(figure);
}

/* A figure that the report lacks has no series: a 0 would look like a counter's reset. */
static void write_subject(struct family *family, json_t *subject) {
    const struct metric *metric = family->metric;
    json_t *figure = *metric->field ? report_at(subject, metric->field) : subject;
    if (!figure)
        return;
    if (metric->type == HISTOGRAM)
        write_histogram(family, figure);
    else if (metric->type == INFO)
        write_labelled(family, "",
                       (struct label){metric->field, report_text(subject, metric->field)}, 1);
    else
        write_sample(family, "", number_of(figure), metric->unit);
}

static void visit(struct family *family, json_t *object, const struct step *step) {
    if (!step->key) {
        write_subject(family, object);
    } else if (!step->label) {
        visit(family, report_at(object, step->key), step + 1);
    } else {
        const char *key;
        json_t *member;
        json_object_foreach (object, key, member) {
            if (fnmatch(step->key, key, 0) != 0)
                continue;
            family->labels[family->label_count++] = (struct label){step->label, key};
            visit(family, member, step + 1);
            family->label_count--;
        }
    }
}

static bool is_open(json_t *report, const char *executor, const char *kind) {
    size_t index;
    json_t *alarm;
    json_array_foreach (report_at(report, "alarms.open"), index, alarm) {
        const char *concerned = report_text(alarm, "executor");
        /* What concerns the whole server is counted with "default". */
        if (strcmp(report_text(alarm, "kind"), kind) == 0 &&
            (strcmp(concerned, executor) == 0 || (!*concerned && strcmp(executor, "default") == 0)))
            return true;
    }
    return false;
}

/* The report lists only the open alarms, but the closed ones need their 0. So each count in
 * alarms.raised is replaced by an object with both figures. */
static int add_alarm_states(json_t *report) {
    const char *executor, *kind;
    json_t *kinds, *raised;
    json_object_foreach (report_at(report, "alarms.raised"), executor, kinds) {
        json_object_foreach (kinds, kind, raised) {
            json_t *state =
                json_pack("{s:O, s:b}", "raised", raised, "open", is_open(report, executor, kind));
            if (json_object_iter_set_new(kinds, json_object_key_to_iter(kind), state) != 0)
                return -1;
        }
    }
    return 0;
}

int metrics_write(FILE *out, json_t *report) {
    if (add_alarm_states(report) != 0)
        return -1;
    __fsetlocking(out, FSETLOCKING_BYCALLER); /* or each small piece would take a lock */
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++) {
        for (const struct metric *metric = groups[i].metrics; metric->name; metric++) {
            struct family family = {.out = out, .prefix = groups[i].prefix, .metric = metric};
            visit(&family, report, groups[i].steps);
        }
    }
    return 0;
}
