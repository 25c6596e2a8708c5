/* Describes draining generations. One that has not answered is described from its last load sample,
 * which has no counters. */
#include "supervisor/status/draining.h"

#include "base/clock.h"

enum {
    /* Per generation. The figures are passed on to another generation, whose channel has a limit.
     */
    MAX_FIGURES_BYTES = 1 << 20
};

static bool fits(const json_t *figures) {
    return json_dumpb(figures, NULL, 0, JSON_COMPACT) <= MAX_FIGURES_BYTES;
}

static json_t *executor_from_load_sample(json_t *load_sample) {
    json_t *routes = json_object(), *threads;
    const char *name;
    json_object_foreach (json_object_get(load_sample, "routes"), name, threads) {
        json_object_set_new(routes, name, json_pack("{s:O}", "active", threads));
    }
    return json_pack("{s:I, s:I, s:I, s:b, s:o}", "active",
                     (json_int_t)json_integer_at(load_sample, "active"), "queued",
                     (json_int_t)json_integer_at(load_sample, "queued"), "stuck_now",
                     (json_int_t)json_integer_at(load_sample, "stuck"), "stalled",
                     json_integer_at(load_sample, "stalled") > 0, "routes", routes);
}

static json_t *figures_from_load_sample(const struct child *child) {
    json_t *executors = json_object(), *load_sample;
    const char *name;
    json_object_foreach (json_object_get(child->load_sample, "executors"), name, load_sample) {
        json_object_set_new(executors, name, executor_from_load_sample(load_sample));
    }
    if (!fits(executors))
        json_object_clear(executors);
    return json_pack("{s:{s:I}, s:o}", "connections", "open", (json_int_t)child->connections,
                     "executors", executors);
}

static json_t *describe(const struct child *child, json_t *answer) {
    json_t *entry = json_pack("{s:i, s:i, s:I, s:b}", "generation", child->number, "pid",
                              child->process.pid, "draining_ms",
                              (json_int_t)(clock_ms() - child->stage_ms), "failed", child->failed);
    json_t *figures =
        answer && fits(answer) ? json_incref(answer) : figures_from_load_sample(child);
    json_object_update_missing(entry, figures);
    json_decref(figures);
    return entry;
}

json_t *draining_describe(struct supervisor *supervisor, const struct child *reporter,
                          const json_t *answers) {
    json_t *all = json_array();
    list_each (link, &supervisor->children) {
        const struct child *child = child_of(link);
        if (is_draining(child, reporter))
            json_array_append_new(all, describe(child, answer_of(answers, child)));
    }
    return all;
}
