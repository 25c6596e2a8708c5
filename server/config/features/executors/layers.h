/* Resolves an executor's settings from layers: the defaults, then the file, then live values. */
#pragma once

#include "base/nearest.h"
#include "config/features/executors/executors.h"

enum {
    MAX_SETTINGS = 64
};

/* A row of executor_setting_rows; NULL past the last. */
const struct directive *setting_row(size_t index);

/* The row named `nearest->wanted`, if that setting can change live. Otherwise offers every
 * setting's name to `nearest` and returns NULL. */
const struct directive *setting_find_live(struct nearest *nearest);

/* Marks every number UNSET. */
void settings_unset(struct executor_settings *settings);

/* False if the row belongs to a server-wide alarm and the executor is not "default". */
bool setting_applies(const struct directive *row, const struct executor_config *executor);

/* The row's field in `settings`. The row must be a number or a choice. */
static inline int64_t *setting_slot(struct executor_settings *settings,
                                    const struct directive *row) {
    return (int64_t *)((char *)settings + row->offset);
}

static inline int64_t setting_value(const struct executor_settings *settings,
                                    const struct directive *row) {
    return *(const int64_t *)((const char *)settings + row->offset);
}

/* A setting's value, formatted as in a config file. */
struct setting_text {
    char text[80];
};
struct setting_text setting_text(const struct executor_settings *settings,
                                 const struct directive *row);

/* Which settings a module's own pool supports, with their defaults and ranges. `rows` is indexed
 * like setting_row. */
struct pool_limits {
    char module[64];
    struct pool_limit {
        bool is_supported;
        int64_t fallback, min, max;
    } rows[MAX_SETTINGS];
};

struct settings_layer {
    const char *source;
    struct executor_settings values; /* UNSET for each setting that the layer does not give */
};

struct resolved_settings {
    struct executor_settings values;
    /* Each value's source, indexed like setting_row; NULL if the executor lacks the setting. */
    const char *sources[MAX_SETTINGS];
};

/* Applies the live layers in order over the file's settings, then fills in the defaults. Returns
 * false after adding an error if the result is invalid. */
bool settings_resolve(struct resolved_settings *resolved, const struct executor_config *executor,
                      const struct settings_layer *layers, size_t layer_count,
                      struct diagnostics *diag);

/* The source of a setting's value; NULL if the executor lacks that setting. `name` must be a row's
 * exact name. */
const char *settings_source(const struct resolved_settings *resolved, const char *name);
