/* Writes counters, histograms and advice as JSON. Reading them resets nothing. */
#include "generation/report/report.h"

#include "base/log.h"
#include "generation/report/running_tasks.h"
#include "generation/report/sizing_advice.h"
#include "ipc/report_head.h"
#include "servlet/api/server_state.h"
#include "servlet/jobs/module_pools.h"
#include "servlet/lifecycle.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    LISTED_REQUESTS = 100
};

static void put_counts(json_t *object, const struct task_counts *tasks) {
    json_put_integer(object, "active", tasks->active);
    json_put_integer(object, "queued", tasks->queued);
    json_put_integer(object, "offering", tasks->offering);
    json_put_integer(object, "submitted", tasks->submitted);
    json_put_integer(object, "completed", tasks->completed);
    json_put_integer(object, "rejected", tasks->rejected);
    json_put_integer(object, "expired", tasks->expired);
    json_put_integer(object, "cancelled", tasks->cancelled);
}

static json_t *describe_histogram(const struct histogram *histogram) {
    json_t *object = json_object(), *buckets = json_array();
    json_put_integer(object, "count", histogram->count);
    json_put_integer(object, "sum_us", histogram->sum_us);
    json_put_integer(object, "p50_us", histogram_percentile_us(histogram, 50));
    json_put_integer(object, "p90_us", histogram_percentile_us(histogram, 90));
    json_put_integer(object, "p99_us", histogram_percentile_us(histogram, 99));
    json_put_integer(object, "max_us", histogram->max_us);
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        if (histogram->buckets[i] > 0)
            json_array_append_new(buckets, json_pack("[I, I]", (json_int_t)histogram_bound_us(i),
                                                     (json_int_t)histogram->buckets[i]));
    json_object_set_new(object, "buckets", buckets);
    return object;
}

static void put_timings(json_t *object, const struct timings *timings) {
    json_object_set_new(object, "queue_wait", describe_histogram(&timings->queue_wait));
    json_object_set_new(object, "run_time", describe_histogram(&timings->run_time));
}

static json_t *describe_routes(struct executor *executor) {
    json_t *routes = json_object();
    struct lane_stats lane;
    for (size_t number = 0; executor && executor_next_lane(executor, &number, &lane); number++) {
        json_t *route = json_object();
        put_counts(route, &lane.tasks);
        json_put_integer(route, "timed_out", lane.timed_out);
        put_timings(route, &lane.timings);
        json_put_by_text(routes, lane.name, route);
    }
    return routes;
}

/* A module's pool has the same fields, but those that only the server can measure are empty. */
static json_t *describe_executor(struct generation *generation, size_t index) {
    struct site *site = &generation->site;
    struct executor *executor = site->executors[index];
    struct executor_stats stats = site_executor_stats(site, index);
    struct timings timings = {0};
    json_t *object = json_object();
    if (!executor)
        json_object_set_new(object, "module", json_text(site->pools[index].limits.module));
    json_put_integer(object, "threads", stats.threads);
    json_put_integer(object, "largest", stats.largest);
    put_counts(object, &stats.tasks);
    json_put_integer(object, "timed_out", stats.timed_out);
    json_put_integer(object, "stuck", stats.stuck);
    json_put_integer(object, "stuck_now", stats.stuck_now);
    json_object_set_new(object, "stalled", json_boolean(stats.stalled));
    /* A draining generation gets no new requests, so there is nothing to size. */
    bool is_advised = executor && generation->dispatch.mode == DISPATCH_SERVING;
    json_object_set_new(object, "advice",
                        is_advised ? sizing_advice_json(generation, index, stats.stalled)
                                   : json_array());
    if (executor)
        executor_timings(executor, &timings);
    put_timings(object, &timings);
    json_object_set_new(object, "routes", describe_routes(executor));
    return object;
}

/* Routes of two mounts can have the same name. Their counts are then added up. */
static void add_counters(json_t *responses, const char *route, const struct lane_counts *counters) {
    static const char *const keys[] = {
        [CLASS_UNANSWERED] = "unanswered", [FIRST_CLASS] = "2xx", "3xx", "4xx", "5xx"};
    json_t *name = json_text(route), *counts = json_object();
    json_t *earlier_counts = json_object_get(responses, json_string_value(name));
    for (size_t i = 0; i < array_length(keys); i++)
        if (keys[i])
            json_put_integer(counts, keys[i],
                             counters->by_class[i] + json_integer_at(earlier_counts, keys[i]));
    json_put_integer(counts, "bytes", counters->bytes + json_integer_at(earlier_counts, "bytes"));
    json_object_set_new(responses, json_string_value(name), counts);
    json_decref(name);
}

json_t *report_for_supervisor(struct generation *generation) {
    struct site *site = &generation->site;

    json_t *report = json_object(), *executors = json_object(), *responses = json_object();
    for (size_t i = 0; i < generation->config->executor_count; i++)
        json_put_by_text(executors, generation->config->executors[i].name.text,
                         describe_executor(generation, i));
    for (size_t i = 0; i < site->lane_count; i++) {
        struct lane_counts counts;
        const char *route = dispatch_count(&generation->dispatch, i, &counts);
        if (route)
            add_counters(responses, route, &counts);
    }

    uint64_t dropped = log_dropped();
    for (size_t i = 0; i < generation->collectors.log_count; i++)
        dropped += log_writer_dropped(generation->collectors.logs[i]);

    json_put_integer(report, "serving_ms", clock_ms() - generation->serving_since_ms);
    json_object_set_new(report, "process",
                        describe_process(dispatch_front_cpu_us(&generation->dispatch)));
    json_put_integer(report, "suspended", site->suspended);
    json_put_integer(report, "dropped_log_lines", (int64_t)dropped);
    json_object_set_new(report, "responses", responses);
    json_object_set_new(report, "executors", executors);
    return report;
}

/* Frees `own`. Both lists are oldest first, and the draining generations' requests are older. */
static json_t *join_requests(json_t *own, json_t *of_others) {
    json_t *requests = json_array();
    json_array_extend(requests, of_others);
    json_array_extend(requests, own);
    json_decref(own);
    return requests;
}

json_t *report_for_module(struct generation *generation, json_t *overview) {
    json_t *report = report_head(
        generation->number, json_integer(getpid()), server_is_stopping ? "stopping" : "serving",
        json_integer_at(overview, "started_ms") ? json_integer_at(overview, "started_ms")
                                                : generation->serving_since_ms);
    json_object_update(report, json_object_get(overview, "server"));
    json_object_update_new(report, report_for_supervisor(generation));
    json_t *own_front = generation->report_front ? generation->report_front() : NULL;
    report_add_front(report, own_front ? own_front : json_object_get(overview, "front"));
    json_decref(own_front);
    report_add_settings(report, json_incref(json_object_get(overview, "settings")));
    json_object_set_new(
        report, "requests",
        join_requests(running_tasks_oldest(&generation->site, LISTED_REQUESTS, generation->number),
                      json_object_get(overview, "requests")));
    return report;
}
