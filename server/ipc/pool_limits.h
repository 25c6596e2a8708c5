/* How a generation tells the supervisor which settings a module's own pool supports, with their
 * defaults and ranges. */
#pragma once

#include "config/features/executors/layers.h"
#include "ipc/json.h"

/* {"module", "settings": {Name: [fallback, min, max]}} */
static inline json_t *pool_limits_to_json(const struct pool_limits *limits) {
    json_t *settings = json_object();
    const struct directive *row;
    for (size_t i = 0; (row = setting_row(i)); i++) {
        const struct pool_limit *limit = &limits->rows[i];
        if (limit->is_supported)
            json_object_set_new(settings, row->name,
                                json_pack("[I, I, I]", (json_int_t)limit->fallback,
                                          (json_int_t)limit->min, (json_int_t)limit->max));
    }
    return json_pack("{s:o, s:o}", "module", json_text(limits->module), "settings", settings);
}

static inline void pool_limits_from_json(struct pool_limits *limits, const json_t *object) {
    const struct directive *row;
    *limits = (struct pool_limits){0};
    text_string(&TEXT_IN(limits->module), json_text_at(object, "module"));
    for (size_t i = 0; (row = setting_row(i)); i++) {
        const json_t *limit = json_object_get(json_object_get(object, "settings"), row->name);
        limits->rows[i] =
            (struct pool_limit){limit != NULL, json_integer_value(json_array_get(limit, 0)),
                                json_integer_value(json_array_get(limit, 1)),
                                json_integer_value(json_array_get(limit, 2))};
    }
}
