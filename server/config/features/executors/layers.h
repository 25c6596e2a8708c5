/* An executor's settings as layers: the defaults, the file, and live values above them. */
#pragma once

#include "base/nearest.h"
#include "config/features/executors/executors.h"

enum {
    MAX_SETTINGS = 64
};

/* A row of executor_setting_rows; NULL past the last. */
const struct directive *setting_row(size_t index);

/* The row that `nearest` wants, if that can change live. Else NULL, and it is offered all. */
const struct directive *setting_find_live(struct nearest *nearest);

/* Marks every number UNSET. */
void settings_unset(struct executor_settings *settings);

/* False for those of the whole server's alarms, unless it is the executor "default". */
bool setting_applies(const struct directive *row, const struct executor_config *executor);

/* Of a row that is a number or a choice. */
static inline int64_t *setting_slot(struct executor_settings *settings,
                                    const struct directive *row) {
    return (int64_t *)((char *)settings + row->offset);
}

static inline int64_t setting_value(const struct executor_settings *settings,
                                    const struct directive *row) {
    return *(const int64_t *)((const char *)settings + row->offset);
}

/* As a user would write it. */
struct setting_text {
    char text[80];
};
struct setting_text setting_text(const struct executor_settings *settings,
                                 const struct directive *row);

/* What a module's own pool can honour, by the index of the row. */
struct pool_terms {
    char module[64];
    struct pool_term {
        bool is_honoured;
        int64_t fallback, min, max;
    } rows[MAX_SETTINGS];
};

struct settings_layer {
    const char *source;
    struct executor_settings values; /* UNSET where it is silent */
};

struct resolved_settings {
    struct executor_settings values;
    const char *sources[MAX_SETTINGS]; /* by the index of the row; NULL if it has no such setting */
};

/* Merges the executor's file layer with the live ones, of which the last wins, and derives the rest
 * from the result. False, with a report, if that is not valid. */
bool settings_resolve(struct resolved_settings *resolved, const struct executor_config *executor,
                      const struct settings_layer *layers, size_t layer_count,
                      struct diagnostics *diag);

/* Of the setting with exactly that name; NULL if the executor has no such setting. */
const char *settings_source(const struct resolved_settings *resolved, const char *name);
