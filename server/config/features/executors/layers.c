/* Merges an executor's layers, computes the derived defaults, and checks the rules between
 * settings. */
#include "config/features/executors/layers.h"

#include "base/clock.h"
#include "base/list.h"
#include "config/schema/value.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

enum {
    ADMIN_MAX_THREADS = 4,
    ADMIN_MAX_QUEUE = 100,
};

static_assert(array_length(executor_setting_rows) <= MAX_SETTINGS, "raise MAX_SETTINGS");

const struct directive *setting_row(size_t index) {
    return executor_setting_rows[index].name ? &executor_setting_rows[index] : NULL;
}

void settings_unset(struct executor_settings *settings) {
    rows_unset(executor_setting_rows, IN_EXECUTOR, settings);
}

const struct directive *setting_find_live(struct nearest *nearest) {
    const struct directive *row = rows_find(executor_setting_rows, nearest->wanted);
    if (row && !row->needs_reload)
        return row;
    for (size_t i = 0; (row = setting_row(i)); i++)
        nearest_offer(nearest, row->name);
    return NULL;
}

bool setting_applies(const struct directive *row, const struct executor_config *executor) {
    size_t kind =
        (row->offset - offsetof(struct executor_settings, alarms)) / sizeof(struct alarm_rule);
    return kind >= ALARM_KINDS || !alarm_is_server_wide(kind) ||
           strcmp(executor->name.text, "default") == 0;
}

struct setting_text setting_text(const struct executor_settings *settings,
                                 const struct directive *row) {
    struct setting_text out;
    struct text text = TEXT_IN(out.text);
    if (row->type == VALUE_WORD)
        text_string(&text, ((const struct word *)((const char *)settings + row->offset))->text);
    else if (row->type == VALUE_CHOICE)
        text_string(&text, row->choices[setting_value(settings, row)]);
    else if (row->may_be_off && setting_value(settings, row) == 0)
        text_string(&text, "off");
    else
        value_print(&text, row->type, setting_value(settings, row));
    text_end(&text);
    return out;
}

static void fall_back(int64_t *setting, int64_t value) {
    if (*setting == UNSET)
        *setting = value;
}

static void derive(struct executor_settings *settings, const char *name, struct diagnostics *diag) {
    if (strcmp(name, "admin") == 0) {
        fall_back(&settings->min_spare_threads, 1);
        fall_back(&settings->max_threads, ADMIN_MAX_THREADS);
        fall_back(&settings->max_queue_size, ADMIN_MAX_QUEUE);
    }
    for (const struct directive *row = executor_setting_rows; row->name; row++)
        if (row->fallback && !directive_is_set(row, settings))
            directive_store(row, (struct word){.text = row->fallback}, settings, diag);
    fall_back(&settings->min_spare_threads, earlier(settings->max_threads, 10));
    fall_back(&settings->max_queue_size, 5 * settings->max_threads);
    fall_back(&settings->reserved_threads, settings->max_threads / 50);
    if (!settings->thread_name_prefix.text)
        settings->thread_name_prefix.text = name;
}

static size_t index_of(const char *name) {
    return (size_t)(rows_find(executor_setting_rows, name) - executor_setting_rows);
}

const char *settings_source(const struct resolved_settings *resolved, const char *name) {
    return resolved->sources[index_of(name)];
}

static bool within_max_threads(const struct resolved_settings *resolved,
                               const struct executor_config *executor, const char *name,
                               int64_t value, struct diagnostics *diag) {
    int64_t most = resolved->values.max_threads;
    const char *own = settings_source(resolved, name),
               *other = settings_source(resolved, "MaxThreads");
    if (value <= most || !own || !other)
        return true;
    if (strcmp(own, "file") == 0 && (strcmp(other, "file") == 0 || strcmp(other, "default") == 0))
        return diag_add(diag, executor->name.pos,
                        "executor \"%s\": %s %" PRId64 " is above MaxThreads %" PRId64,
                        executor->name.text, name, value, most);
    return diag_add(diag, NOWHERE,
                    "executor \"%s\": %s %" PRId64 " (%s) is above MaxThreads %" PRId64 " (%s)",
                    executor->name.text, name, value, own, most, other);
}

/* ---- A module's own pool ---- */

static const char *honoured_names(const struct pool_limits *limits, struct text *names) {
    const struct directive *row;
    for (size_t i = 0; (row = setting_row(i)); i++)
        if (limits->rows[i].is_supported)
            text_format(names, "%s%s", names->size ? ", " : "only ", row->name);
    return names->size ? text_end(names) : "no settings";
}

static bool meets_limit(const struct resolved_settings *resolved,
                        const struct executor_config *executor, size_t index,
                        struct diagnostics *diag) {
    const struct pool_limits *limits = executor->limits;
    const char *source = resolved->sources[index];
    struct source_pos pos = strcmp(source, "file") == 0 ? executor->name.pos : NOWHERE;
    struct directive row = *setting_row(index);
    char memory[512];
    struct text text = TEXT_IN(memory);
    if (!limits->rows[index].is_supported)
        return diag_add(diag, pos,
                        "executor \"%s\" cannot honour %s (%s): it is a pool of module \"%s\", "
                        "which takes %s",
                        executor->name.text, row.name, source, limits->module,
                        honoured_names(limits, &text));
    row.min = limits->rows[index].min;
    row.max = limits->rows[index].max;
    int64_t value = setting_value(&resolved->values, &row);
    value_print_range(&text, &row);
    return (value >= row.min && value <= row.max) ||
           diag_add(diag, pos,
                    "executor \"%s\" cannot honour %s %s (%s): it is a pool of module \"%s\", "
                    "which takes %s",
                    executor->name.text, row.name, setting_text(&resolved->values, &row).text,
                    source, limits->module, text_end(&text));
}

/* Checks the given settings against a module's pool. For the other settings, the pool's defaults
 * replace the server's. */
static bool apply_pool_limits(struct resolved_settings *resolved,
                              const struct executor_config *executor, struct diagnostics *diag) {
    struct executor_settings *values = &resolved->values;
    bool valid = true, has_minimum = values->min_spare_threads != UNSET;
    for (size_t i = 0; setting_row(i); i++) {
        const struct pool_limit *limit = &executor->limits->rows[i];
        if (setting_row(i)->is_for_alarms)
            continue;
        if (strcmp(resolved->sources[i], "default") != 0)
            valid &= meets_limit(resolved, executor, i, diag);
        else if (limit->is_supported)
            *setting_slot(values, setting_row(i)) = limit->fallback;
        if (!limit->is_supported)
            resolved->sources[i] = NULL;
    }
    /* As in the server's own pools, a default MinSpareThreads is lowered to MaxThreads. */
    if (!has_minimum && values->max_threads != UNSET &&
        values->max_threads >= executor->limits->rows[index_of("MinSpareThreads")].min)
        values->min_spare_threads = earlier(values->min_spare_threads, values->max_threads);
    return valid;
}

/* ---- Merging ---- */

static bool drop_inapplicable(struct resolved_settings *resolved,
                              const struct executor_config *executor, struct diagnostics *diag) {
    const struct directive *row;
    bool valid = true;
    for (size_t i = 0; (row = setting_row(i)); i++) {
        const char *source = resolved->sources[i];
        if (!source || setting_applies(row, executor))
            continue;
        if (strcmp(source, "default") != 0)
            valid = diag_add(diag, strcmp(source, "file") == 0 ? executor->name.pos : NOWHERE,
                             "executor \"%s\": %s concerns the whole server; set it at the top "
                             "level, or for the executor \"default\"",
                             executor->name.text, row->name);
        *setting_slot(&resolved->values, row) = 0;
        resolved->sources[i] = NULL;
    }
    return valid;
}

bool settings_resolve(struct resolved_settings *resolved, const struct executor_config *executor,
                      const struct settings_layer *layers, size_t layer_count,
                      struct diagnostics *diag) {
    struct executor_settings *values = &resolved->values;
    const struct directive *row;
    *resolved = (struct resolved_settings){.values = executor->written};
    for (size_t i = 0; (row = setting_row(i)); i++) {
        resolved->sources[i] = directive_is_set(row, values) ? "file" : "default";
        for (size_t j = 0; j < layer_count && !row->needs_reload; j++) {
            if (setting_value(&layers[j].values, row) == UNSET)
                continue;
            *setting_slot(values, row) = setting_value(&layers[j].values, row);
            resolved->sources[i] = layers[j].source;
        }
    }
    bool valid = !executor->limits || apply_pool_limits(resolved, executor, diag);
    valid &= drop_inapplicable(resolved, executor, diag);
    derive(values, executor->name.text, diag);
    valid &=
        within_max_threads(resolved, executor, "MinSpareThreads", values->min_spare_threads, diag);
    return within_max_threads(resolved, executor, "ReservedThreads", values->reserved_threads,
                              diag) &&
           valid;
}
