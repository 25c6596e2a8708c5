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
