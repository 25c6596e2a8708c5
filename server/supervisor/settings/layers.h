/* The live layers of each executor's settings. From the bottom up, the layers are the config file,
 * each config centre, and `eagerctl set`. The supervisor holds the live ones, so they outlast
 * reloads and crashes; a generation only gets the merged values.
 *
 * `index` is an executor's index in the config. Each function that returns "changes" has logged
 * them, and gives [{"executor", "name", "old", "new", "source", "text"}]. */
#pragma once

#include "base/list.h"
#include "config/build/centre_value.h"
#include "config/config.h"
#include "ipc/json.h"

struct layers {
    const struct config *config; /* the current one; NULL until the first generation serves */
    struct list eagerctl;        /* a layer for each executor that `eagerctl set` has changed */
    struct list centres;         /* of struct centre_layer */
};

/* What one config centre sets. Its owner links it into `layers->centres`. It applies to each config
 * that has a ConfigCentre line with this name and key. */
struct centre_layer {
    struct list link;
    const char *name, *key;
    struct centre_value value;
};

/* The config that the live layers are merged with. */
struct base_config {
    const struct config *config;
    bool is_reload; /* a setting that this reload changes in the file loses its eagerctl value */
};

static inline struct base_config current_base(const struct layers *layers) {
    return (struct base_config){.config = layers->config};
}

void layers_init(struct layers *layers);
/* Drops eagerctl's layers. */
void layers_free(struct layers *layers);

/* Or NULL. */
struct centre_layer *layers_find_centre(struct layers *layers, const struct plugin_config *line);

/* A copy of eagerctl's layer for an executor. */
struct settings_layer layers_get(struct layers *layers, struct base_config base, size_t index);

/* Replaces eagerctl's layer for an executor of the current config. Returns the changes; or NULL
 * with diagnostics, if the merged settings would be invalid. */
json_t *layers_put(struct layers *layers, size_t index, const struct settings_layer *layer,
                   struct diagnostics *diag);

/* Whether all executors' settings are valid, now that `value` is in a centre's layer. Errors point
 * to the lines of `value`. */
bool layers_check(struct layers *layers, struct base_config base, const struct centre_value *value,
                  struct diagnostics *diag);

/* Every executor's merged settings, which the caller frees; and the changes since that call. */
struct resolved_settings *layers_capture(struct layers *layers);
json_t *layers_log_since(struct layers *layers, const struct resolved_settings *before);

/* The settings to send to a generation: {Name: number} for each executor, in an array. NULL with
 * diagnostics, if they are invalid. */
json_t *layers_merge(struct layers *layers, struct base_config base, struct diagnostics *diag);

/* Makes `base` the current config, and returns the changes. The old config must still exist. */
json_t *layers_rebase(struct layers *layers, struct base_config base);

/* One executor's merged settings, without a check that they are valid. */
struct resolved_settings layers_resolved(struct layers *layers, struct base_config base,
                                         size_t index);

/* For the status report: {Name: {"value", "text", "source"}}. */
json_t *layers_describe(struct layers *layers, struct base_config base, size_t index);
