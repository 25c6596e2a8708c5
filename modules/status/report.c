/* Finds things in the report, any of which may be missing. */
#include "report.h"

#include <stdio.h>
#include <string.h>

static const char *const unmeasured_in_module_pools[] = {
    "offering", "timed_out", "stuck", "stuck_now", "stalled", "queue_wait", "run_time",
};

json_t *report_parse(const char *status) {
    json_t *report = status ? json_loads(status, 0, NULL) : NULL, *executor;
    size_t count = sizeof unmeasured_in_module_pools / sizeof *unmeasured_in_module_pools;
    const char *name;
    json_object_foreach (json_object_get(report, "executors"), name, executor) {
        for (size_t i = 0; report_is_module_pool(executor) && i < count; i++)
            json_object_del(executor, unmeasured_in_module_pools[i]);
    }
    return report;
}

static int add_gauges(json_t *sum, json_t *part) {
    static const char *const gauges[] = {"threads",  "active",    "queued",
                                         "offering", "stuck_now", "suspended"};
    int error = 0;
    for (size_t i = 0; i < sizeof gauges / sizeof *gauges; i++) {
        json_int_t total;
        if (report_number(part, gauges[i]) > 0 &&
            !__builtin_add_overflow(report_number(sum, gauges[i]), report_number(part, gauges[i]),
                                    &total))
            error |= json_object_set_new(sum, gauges[i], json_integer(total));
    }
    if (json_is_true(json_object_get(part, "stalled")))
        error |= json_object_set_new(sum, "stalled", json_true());
    return error;
}

/* The object of that name, which is made if it is missing; NULL if out of memory. */
static json_t *member(json_t *object, const char *name) {
    if (!json_object_get(object, name))
        json_object_set_new(object, name, json_object());
    return json_object_get(object, name);
}

static int add_executor(json_t *sum, json_t *executor) {
    int error = add_gauges(sum, executor);
    const char *name;
    json_t *route;
    json_object_foreach (json_object_get(executor, "routes"), name, route) {
        error |= add_gauges(member(member(sum, "routes"), name), route);
    }
    if (report_is_module_pool(executor) && !json_object_get(sum, "settings"))
        error |= json_object_set(sum, "module", json_object_get(executor, "module"));
    return error;
}

int report_add_draining(json_t *report) {
    int error = 0;
    size_t index;
    const char *name;
    json_t *old, *executor;
    json_array_foreach (json_object_get(report, "draining"), index, old) {
        error |= add_gauges(report, old);
        json_object_foreach (json_object_get(old, "executors"), name, executor) {
            error |= add_executor(member(member(report, "executors"), name), executor);
        }
    }
    return error;
}

json_t *report_at(json_t *object, const char *path) {
    char keys[128];
    snprintf(keys, sizeof keys, "%s", path);
    for (char *rest = keys; rest;)
        object = json_object_get(object, strsep(&rest, "."));
    return object;
}

long long report_number(json_t *object, const char *path) {
    return json_integer_value(report_at(object, path));
}

const char *report_text(json_t *object, const char *path) {
    const char *text = json_string_value(report_at(object, path));
    return text ? text : "";
}

bool report_is_module_pool(json_t *executor) {
    return json_object_get(executor, "module") != NULL;
}
