/* Lines and tables from the JSON that --json prints. */
#include "cli/ctl/show.h"

#include "base/list.h"
#include "base/text.h"
#include "cli/ctl/totals.h"
#include "ipc/stack_lines.h"

#include <inttypes.h>

void show_text(FILE *out, json_t *result) {
    print_line(out, "%s", json_text_at(result, "text"));
    json_t *change;
    size_t index;
    json_array_foreach (json_object_get(result, "settings"), index, change) {
        show_text(out, change);
    }
}

void show_changes(FILE *out, json_t *result) {
    json_t *change, *changes = json_object_get(result, "changes");
    size_t index;
    json_array_foreach (changes, index, change) {
        show_text(out, change);
    }
    if (json_array_size(changes) == 0)
        print_line(out, "that changes nothing");
}

void show_alarm_test(FILE *out, json_t *result) {
    const char *name;
    json_t *notifier;
    json_object_foreach (json_object_get(result, "notifiers"), name, notifier) {
        print_line(out, "%s (%s): %s: %s", name, json_text_at(notifier, "type"),
                   json_true_at(notifier, "ok") ? "delivered" : "FAILED",
                   json_text_at(notifier, "answer"));
    }
}

/* ---- The status ---- */

void show_threads(struct table *table, const json_t *executor) {
    const json_t *most = json_object_get(json_object_get(executor, "settings"), "MaxThreads");
    if (!most) /* a module's pool need not have one */
        table_number(table, json_integer_at(executor, "threads"));
    else
        table_text(table, "%" PRId64 "/%" PRId64, json_integer_at(executor, "threads"),
                   json_integer_at(most, "value"));
}

void show_percentile(struct table *table, const json_t *histogram, const json_t *before,
                     int percent) {
    int64_t duration_us = totals_percentile_us(histogram, before, percent);
    table_text(table, "%s", duration_us < 0 ? "-" : format_duration(duration_us).text);
}

static void show_executors(FILE *out, json_t *executors) {
    static const char *const counters[] = {"largest",  "active",    "queued",
                                           "offering", "completed", "rejected",
                                           "expired",  "cancelled", "timed_out"};
    struct table table;
    const char *name;
    json_t *executor;
    table_begin(&table, "EXECUTOR >THREADS >LARGEST >ACTIVE >QUEUED >OFFERING >COMPLETED >REJECTED "
                        ">EXPIRED >CANCELLED >TIMED-OUT");
    json_object_foreach (executors, name, executor) {
        table_text(&table, "%s", name);
        show_threads(&table, executor);
        for (size_t i = 0; i < array_length(counters); i++)
            table_number(&table, json_integer_at(executor, counters[i]));
    }
    table_end(&table, out);
}

static void show_routes(FILE *out, json_t *executors) {
    struct table table;
    const char *name, *label;
    json_t *executor, *route;
    table_begin(&table, "EXECUTOR ROUTE >ACTIVE >QUEUED >COMPLETED >WAIT50 >WAIT99 >RUN50 >RUN99");
    json_object_foreach (executors, name, executor) {
        json_object_foreach (json_object_get(executor, "routes"), label, route) {
            table_text(&table, "%s", name);
            table_text(&table, "%s", label);
            table_number(&table, json_integer_at(route, "active"));
            table_number(&table, json_integer_at(route, "queued"));
            table_number(&table, json_integer_at(route, "completed"));
            show_percentile(&table, json_object_get(route, "queue_wait"), NULL, 50);
            show_percentile(&table, json_object_get(route, "queue_wait"), NULL, 99);
            show_percentile(&table, json_object_get(route, "run_time"), NULL, 50);
            show_percentile(&table, json_object_get(route, "run_time"), NULL, 99);
        }
    }
    table_end(&table, out);
}

static void show_settings(FILE *out, json_t *executors) {
    const char *name, *key;
    json_t *executor, *setting;
    json_object_foreach (executors, name, executor) {
        char memory[2048];
        struct text line = TEXT_IN(memory);
        json_object_foreach (json_object_get(executor, "settings"), key, setting) {
            if (strcmp(json_text_at(setting, "source"), "default") != 0)
                text_format(&line, "%s %s %s (%s)", line.size ? "," : "", key,
                            json_text_at(setting, "text"), json_text_at(setting, "source"));
        }
        const char *module = json_text_at(executor, "module");
        print_line(out, "settings of %s%s%s:%s", name, *module ? ", a pool of module " : "", module,
                   line.size ? text_end(&line) : " the defaults");
    }
}

void show_warnings(FILE *out, json_t *executors) {
    const char *name;
    json_t *executor, *advice;
    size_t index;
    json_object_foreach (executors, name, executor) {
        if (json_integer_at(executor, "stuck_now") > 0)
            print_line(out, "stuck handlers in %s: %" PRId64 "; see eagerctl stacks", name,
                       json_integer_at(executor, "stuck_now"));
        json_array_foreach (json_object_get(executor, "advice"), index, advice) {
            print_line(out, "advice for %s: %s", name, json_text_of(advice));
        }
    }
}

static void show_alarms(FILE *out, json_t *status) {
    const char *name;
    json_t *each;
    size_t index;
    json_array_foreach (json_object_get(json_object_get(status, "alarms"), "open"), index, each) {
        const char *executor = json_text_at(each, "executor"), *text = json_text_at(each, "text");
        print_line(out, "%s alarm%s%s: %.*s", json_text_at(each, "kind"), *executor ? " of " : "",
                   executor, (int)strcspn(text, "\n"), text);
    }
    json_object_foreach (json_object_get(status, "notifiers"), name, each) {
        const json_t *last = json_object_get(each, "last");
        if (last && !json_true_at(last, "ok"))
            print_line(out, "notifier %s has failed (%s); notices waiting: %" PRId64, name,
                       json_text_at(last, "answer"), json_integer_at(each, "queued"));
    }
}

static void show_centres(FILE *out, json_t *status) {
    const char *name;
    json_t *centre;
    json_object_foreach (json_object_get(status, "centres"), name, centre) {
        const char *version = json_text_at(centre, "version");
        bool is_up = json_true_at(centre, "connected"),
             has_value = json_true_at(centre, "has_value");
        bool is_refused = json_object_get(centre, "refusal") != NULL;
        print_line(out, "centre %s: %s %s, key %s, %s%s%s%s", name,
                   is_up ? "connected to" : "NOT CONNECTED, trying",
                   json_text_at(centre, "address"), json_text_at(centre, "key"),
                   *version    ? "version "
                   : has_value ? "a value"
                               : "no value",
                   version,
                   json_true_at(centre, "kept") ? " kept in RuntimeDir"
                   : has_value                  ? " applied"
                                                : "",
                   is_refused ? "; its present value is REFUSED" : "");
        const json_t *skipped = json_object_get(centre, "skipped");
        if (json_array_size(skipped) > 0)
            print_line(out, "  skipped, since this server has no such executor: %s%s",
                       json_string_value(json_array_get(skipped, 0)),
                       json_array_size(skipped) > 1 ? " and others" : "");
        if (json_object_get(centre, "error"))
            print_line(
                out, "  last error, %" PRId64 "s ago: %s",
                (json_integer_at(status, "time_ms") - json_integer_at(centre, "error_time_ms")) /
                    1000,
                json_text_at(centre, "error"));
    }
}

static void show_front(FILE *out, const json_t *status) {
    int64_t pid = json_integer_at(json_object_get(status, "front"), "pid");
    if (pid)
        print_line(out, "front (pid %" PRId64 "): connections %" PRId64, pid,
                   json_integer_at(json_object_get(status, "connections"), "open"));
}

static void show_draining(FILE *out, json_t *old) {
    int64_t running = 0, waiting = 0;
    const char *name;
    json_t *executor;
    json_object_foreach (json_object_get(old, "executors"), name, executor) {
        running += json_integer_at(executor, "active");
        waiting += json_integer_at(executor, "queued") + json_integer_at(executor, "offering");
    }
    print_line(out,
               "generation %" PRId64 " (pid %" PRId64 "): %sdraining for %s, running %" PRId64
               ", waiting %" PRId64,
               json_integer_at(old, "generation"), json_integer_at(old, "pid"),
               json_true_at(old, "failed") ? "failed, " : "",
               format_duration(json_integer_at(old, "draining_ms") * 1000).text, running, waiting);
}

void show_summary(FILE *out, json_t *status) {
    print_line(out, "eagerd %s is %s; supervisor pid %" PRId64 ", up %s",
               json_text_at(status, "version"), json_text_at(status, "state"),
               json_integer_at(status, "supervisor_pid"),
               format_duration(json_integer_at(status, "uptime_ms") * 1000).text);
    print_line(out, "reloads %" PRId64 ", failed reloads %" PRId64 ", crashes %" PRId64,
               json_integer_at(status, "reloads"), json_integer_at(status, "failed_reloads"),
               json_integer_at(status, "crashes"));
    show_front(out, status);
    json_t *old, *executors = json_object_get(status, "executors");
    size_t index;
    int64_t suspended = json_integer_at(status, "suspended");
    json_array_foreach (json_object_get(status, "draining"), index, old) {
        show_draining(out, old);
        suspended += json_integer_at(old, "suspended");
    }
    show_centres(out, status);
    show_alarms(out, status);
    if (!executors)
        return;
    print_line(out, "generation %" PRId64 " (pid %" PRId64 "): serving for %s",
               json_integer_at(status, "generation"), json_integer_at(status, "pid"),
               format_duration(json_integer_at(status, "serving_ms") * 1000).text);
    if (suspended > 0)
        print_line(out, "suspended requests: %" PRId64, suspended);
    if (json_integer_at(status, "unlisted_routes") > 0)
        print_line(out, "routes and jobs past MaxReportedRoutes, shown as (other ...): %" PRId64,
                   json_integer_at(status, "unlisted_routes"));
    if (json_integer_at(status, "dropped_log_lines") > 0)
        print_line(out, "log lines dropped: %" PRId64,
                   json_integer_at(status, "dropped_log_lines"));
}

void show_status(FILE *out, json_t *status) {
    show_summary(out, status);
    if (!json_object_get(status, "executors"))
        return;
    json_t *totals = totals_of_executors(status);
    fputc('\n', out);
    show_executors(out, totals);
    fputc('\n', out);
    show_routes(out, totals);
    fputc('\n', out);
    show_settings(out, json_object_get(status, "executors"));
    show_warnings(out, totals);
    json_decref(totals);
}

/* ---- Running requests ---- */

void show_requests(FILE *out, json_t *result) {
    json_t *request, *requests = json_object_get(result, "requests");
    struct table table;
    size_t index;
    if (json_array_size(requests) == 0) {
        print_line(out, "no handler is running");
        return;
    }
    table_begin(&table, ">GENERATION THREAD >TID >RUNNING ID CLIENT ROUTE REQUEST");
    json_array_foreach (requests, index, request) {
        table_number(&table, json_integer_at(request, "generation"));
        table_text(&table, "%s", json_text_at(request, "thread"));
        table_number(&table, json_integer_at(request, "tid"));
        table_text(&table, "%s",
                   format_duration(json_integer_at(request, "running_ms") * 1000).text);
        table_text(&table, "%s", json_text_at(request, "id"));
        table_text(&table, "%s", is_job_task(request) ? "-" : json_text_at(request, "client"));
        table_text(&table, "%s", json_text_at(request, "route"));
        if (is_job_task(request))
            table_text(&table, "-");
        else
            table_text(&table, "%s %s", json_text_at(request, "method"),
                       json_text_at(request, "target"));
    }
    table_end(&table, out);
}

static void show_stack(FILE *out, const json_t *group) {
    json_t *requests = json_object_get(group, "requests"), *lines = stack_lines(group), *each;
    size_t index, count = json_array_size(requests), named = count > 4 ? 3 : count;
    bool is_task = is_job_task(json_array_get(requests, 0));
    print_line(out, "%zu %s%s in %s (module %s)", count, is_task ? "thread" : "handler",
               count == 1 ? "" : "s", json_text_at(group, "route"), json_text_at(group, "module"));
    for (index = 0; index < named; index++) {
        each = json_array_get(requests, index);
        print_line(out, "  for %s on %s of generation %" PRId64 ", id %s%s%s%s%s",
                   format_duration(json_integer_at(each, "running_ms") * 1000).text,
                   json_text_at(each, "thread"), json_integer_at(each, "generation"),
                   json_text_at(each, "id"), is_task ? "" : ": ", json_text_at(each, "method"),
                   is_task ? "" : " ", json_text_at(each, "target"));
    }
    if (named < count)
        print_line(out, "  and %zu more", count - named);
    json_array_foreach (lines, index, each) {
        print_line(out, "%s", json_string_value(each));
    }
    json_decref(lines);
}

void show_stacks(FILE *out, json_t *result) {
    json_t *group, *groups = json_object_get(result, "stacks");
    int64_t ended = json_integer_at(result, "ended_meanwhile");
    size_t index;
    json_array_foreach (groups, index, group) {
        fputs(index ? "\n" : "", out);
        show_stack(out, group);
    }
    if (ended > 0)
        print_line(out, "handlers that returned before their stacks were taken: %" PRId64, ended);
    else if (json_array_size(groups) == 0)
        print_line(out, "no handler is running");
}
