/* How a generation tells the supervisor which settings a module's own pool supports, with their
 * defaults and ranges. */
#pragma once

#include "config/features/executors/layers.h"
#include "ipc/json.h"

/* {"module", "settings": {Name: [fallback, min, max]}} */
static inline json_t *pool_terms_to_json(const struct pool_terms *terms) {
    json_t *settings = json_object();
    const struct directive *row;
    for (size_t i = 0; (row = setting_row(i)); i++) {
        const struct pool_term *term = &terms->rows[i];
        if (term->is_honoured)
            json_object_set_new(settings, row->name,
                                json_pack("[I, I, I]", (json_int_t)term->fallback,
                                          (json_int_t)term->min, (json_int_t)term->max));
    }
    return json_pack("{s:o, s:o}", "module", json_text(terms->module), "settings", settings);
}

static inline void pool_terms_from_json(struct pool_terms *terms, const json_t *object) {
    const struct directive *row;
    *terms = (struct pool_terms){0};
    text_string(&TEXT_IN(terms->module), json_text_at(object, "module"));
    for (size_t i = 0; (row = setting_row(i)); i++) {
        const json_t *term = json_object_get(json_object_get(object, "settings"), row->name);
        terms->rows[i] =
            (struct pool_term){term != NULL, json_integer_value(json_array_get(term, 0)),
                               json_integer_value(json_array_get(term, 1)),
                               json_integer_value(json_array_get(term, 2))};
    }
}
