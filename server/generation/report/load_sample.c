/* Builds a load sample from counters that the executors keep anyway, at no cost to a request. */
#include "generation/report/load_sample.h"

#include "servlet/lifecycle.h"

enum {
    NAMED_ROUTES = 5
};

static json_t *busiest_routes(struct executor *executor) {
    struct lane_load busiest[NAMED_ROUTES];
    json_t *routes = json_object();
    size_t count = executor ? executor_busiest_lanes(executor, busiest, NAMED_ROUTES) : 0;
    for (size_t i = 0; i < count; i++)
        json_put_by_text(routes, busiest[i].name, json_integer(busiest[i].active));
    return routes;
}

static void put_unless_zero(json_t *object, const char *key, int64_t value) {
    if (value > 0)
        json_put_integer(object, key, value);
}

json_t *load_sample_take(struct site *site, struct executor_stats *previous) {
    json_t *executors = json_object();
    for (size_t i = 0; i < site->config->executor_count; i++) {
        struct executor_stats stats = site_executor_stats(site, i);
        json_t *figures = json_object();
        put_unless_zero(figures, "active", stats.tasks.active);
        put_unless_zero(figures, "queued", stats.tasks.queued);
        put_unless_zero(figures, "stuck", stats.stuck_now);
        put_unless_zero(figures, "stalled", stats.stalled ? tasks_waiting(&stats.tasks) : 0);
        put_unless_zero(figures, "rejected", stats.tasks.rejected - previous[i].tasks.rejected);
        put_unless_zero(figures, "expired", stats.tasks.expired - previous[i].tasks.expired);
        put_unless_zero(figures, "timed_out", stats.timed_out - previous[i].timed_out);
        previous[i] = stats;
        if (json_object_size(figures) > 0) {
            json_object_set_new(figures, "routes", busiest_routes(site->executors[i]));
            json_put_by_text(executors, site->config->executors[i].name.text, json_incref(figures));
        }
        json_decref(figures);
    }
    return executors;
}
