/* Every metric, and where the report has its figure. Users' rules and dashboards depend on the
 * names and labels, so none is ever changed. Document a new metric in
 * docs/operating/monitoring.md. */
#include "metrics.h"

#include "exposition.h"
#include "report.h"

#include <string.h>

static const struct metric server[] = {
    {"build_info", INFO, "version", PLAIN, "The server's version."},
    {"uptime_seconds", GAUGE, "uptime_ms", FROM_MS, "Time since the server started."},
    {"generation", GAUGE, "generation", PLAIN, "The number of the generation that has answered."},
    {"generation_uptime_seconds", GAUGE, "serving_ms", FROM_MS, "Time since it began to serve."},
    {"draining_generations", GAUGE, "draining", PLAIN, "Old generations that have yet to end."},
    {"reloads_total", COUNTER, "reloads", PLAIN, "Reloads, rollbacks and reopens that succeeded."},
    {"failed_reloads_total", COUNTER, "failed_reloads", PLAIN,
     "Reloads, rollbacks and reopens that failed."},
    {"crashes_total", COUNTER, "crashes", PLAIN, "Crashes of a generation."},
    {"open_connections", GAUGE, "connections.open", PLAIN, "Connections that are open."},
    {"max_connections", GAUGE, "connections.limit", PLAIN, "Where accepting pauses."},
    {"accepted_connections_total", COUNTER, "connections.accepted", PLAIN,
     "Connections accepted, or taken over in a reload."},
    {"suspended_requests", GAUGE, "suspended", PLAIN, "Requests that wait without a thread."},
    {"dropped_log_lines_total", COUNTER, "dropped_log_lines", PLAIN,
     "Log lines lost to a slow or full disk."},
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
#define EACH(name) {.key = "", .label = (name)}
/* clang-format on */

static const struct metric_group groups[] = {
    {"eagerd_", {{0}}, server},
    {"process_", {INTO("process")}, process},
    {"eagerd_executor_", {INTO("executors"), EACH("executor")}, pool},
    {"eagerd_executor_", {INTO("executors"), EACH("executor")}, work},
    {"eagerd_route_", {INTO("executors"), EACH("executor"), INTO("routes"), EACH("route")}, work},
    {"eagerd_route_",
     {INTO("responses"), EACH("route"), {.key = "xx", .label = "class"}},
     response_class},
    {"eagerd_route_", {INTO("responses"), EACH("route")}, responses},
    {"eagerd_alarm_", {INTO("alarms.raised"), EACH("executor"), EACH("kind")}, alarm_states},
    {"eagerd_notifier_", {INTO("notifiers"), EACH("notifier")}, notifier},
    {"eagerd_centre_", {INTO("centres"), EACH("centre")}, centre},
    {"eagerd_certificate_", {INTO("certificates"), EACH("file")}, certificate},
};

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
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++)
        exposition_write(out, report, &groups[i]);
    return 0;
}
