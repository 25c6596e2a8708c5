/* Describes the generation and its executors. Reading them resets nothing. */
#include "generation/report/report.h"

#include "base/log.h"
#include "generation/report/figures.h"
#include "generation/report/routes.h"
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

/* A module's pool has the same fields, but those that only the server can measure are empty. */
static json_t *describe_executor(struct generation *generation, size_t index,
                                 struct route_listing *listing) {
    struct site *site = &generation->site;
    struct executor *executor = site->executors[index];
    struct executor_stats stats = site_executor_stats(site, index);
    struct timings timings = {0};
    json_t *object = json_object();
    if (!executor)
        json_object_set_new(object, "module", json_text(site->pools[index].limits.module));
    json_put_integer(object, "threads", stats.threads);
    json_put_integer(object, "largest", stats.largest);
    figures_put_counts(object, &stats.tasks);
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
    figures_put_timings(object, &timings);
    json_object_set_new(object, "routes", routes_describe(listing, executor));
    return object;
}

json_t *report_for_supervisor(struct generation *generation) {
    struct site *site = &generation->site;
    struct route_listing listing = routes_begin(generation);

    json_t *report = json_object(), *executors = json_object();
    for (size_t i = 0; i < generation->config->executor_count; i++)
        json_put_by_text(executors, generation->config->executors[i].name.text,
                         describe_executor(generation, i, &listing));

    uint64_t dropped = log_dropped();
    for (size_t i = 0; i < generation->collectors.log_count; i++)
        dropped += log_writer_dropped(generation->collectors.logs[i]);

    json_put_integer(report, "serving_ms", clock_ms() - generation->serving_since_ms);
    json_object_set_new(report, "process",
                        describe_process(dispatch_front_cpu_us(&generation->dispatch)));
    json_put_integer(report, "suspended", site->suspended);
    json_put_integer(report, "dropped_log_lines", (int64_t)dropped);
    json_object_set_new(report, "responses", routes_describe_responses(&listing));
    json_put_integer(report, "unlisted_routes", routes_end(&listing));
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
