/* Stores and merges the layers. They are stored by the executor's name, since its index may differ
 * from one config to the next.
 *
 * The layers in force always merge into valid settings. Any change that would break this is
 * refused, be it a centre's value, an `eagerctl set` or a reload. */
#include "supervisor/settings/layers.h"

#include "base/log.h"
#include "base/must.h"
#include "eagerd.h"

#include <stdlib.h>

static const char SOURCE[] = "eagerctl";

struct eagerctl_layer {
    struct list link;
    struct settings_layer layer;
    char name[];
};

void layers_init(struct layers *layers) {
    list_init(&layers->eagerctl);
    list_init(&layers->centres);
}

struct centre_layer *layers_find_centre(struct layers *layers, const struct plugin_config *line) {
    list_each (link, &layers->centres) {
        struct centre_layer *centre = container_of(link, struct centre_layer, link);
        if (strcmp(centre->name, line->type) == 0 && strcmp(centre->key, line->key) == 0)
            return centre;
    }
    return NULL;
}

static struct eagerctl_layer *eagerctl_layer_of(struct list *link) {
    return container_of(link, struct eagerctl_layer, link);
}

static struct eagerctl_layer *find_stored(struct layers *layers, const char *name) {
    list_each (link, &layers->eagerctl) {
        if (eg_strcasecmp(eagerctl_layer_of(link)->name, name) == 0)
            return eagerctl_layer_of(link);
    }
    return NULL;
}

static void store(struct layers *layers, const char *name, const struct settings_layer *layer) {
    struct eagerctl_layer *stored = find_stored(layers, name);
    if (!stored) {
        stored = must(malloc(sizeof *stored + strlen(name) + 1));
        memcpy(stored->name, name, strlen(name) + 1);
        list_append(&layers->eagerctl, &stored->link);
    }
    stored->layer = *layer;
}

struct settings_layer layers_get(struct layers *layers, struct base_config base, size_t index) {
    const struct executor_config *executor = &base.config->executors[index];
    const struct eagerctl_layer *stored = find_stored(layers, executor->name.text);
    struct settings_layer layer = {.source = SOURCE};
    settings_unset(&layer.values);
    if (!stored)
        return layer;
    if (!base.is_reload)
        return stored->layer;

    const struct config *current = layers->config;
    int before = config_executor_index(current, executor->name.text);
    const struct directive *row;
    /* An executor that a rollback had removed starts with an empty layer, since its old layer could
     * be neither seen nor reset meanwhile. */
    for (size_t i = 0; before >= 0 && (row = setting_row(i)); i++)
        if (!row->needs_reload && setting_value(&current->executors[before].written, row) ==
                                      setting_value(&executor->written, row))
            *setting_slot(&layer.values, row) = setting_value(&stored->layer.values, row);
    return layer;
}

static bool resolve_with_top(struct resolved_settings *resolved, struct layers *layers,
                             const struct config *config, size_t index,
                             const struct settings_layer *top, struct diagnostics *diag) {
    const struct executor_config *executor = &config->executors[index];
    struct settings_layer live[MAX_PLUGINS + 1];
    size_t count = 0;
    for (size_t i = 0; i < config->centre_count; i++) {
        const struct centre_layer *centre = layers_find_centre(layers, &config->centres[i]);
        const struct centre_section *section =
            centre ? centre_value_find(&centre->value, executor->name.text) : NULL;
        if (section)
            live[count++] = (struct settings_layer){centre->name, section->values};
    }
    live[count++] = *top;
    return settings_resolve(resolved, executor, live, count, diag);
}

static bool resolve(struct resolved_settings *resolved, struct layers *layers,
                    struct base_config base, size_t index, struct diagnostics *diag) {
    struct settings_layer layer = layers_get(layers, base, index);
    return resolve_with_top(resolved, layers, base.config, index, &layer, diag);
}

struct resolved_settings layers_resolved(struct layers *layers, struct base_config base,
                                         size_t index) {
    struct resolved_settings resolved;
    struct diagnostics ignored = {0};
    resolve(&resolved, layers, base, index, &ignored);
    diag_free(&ignored);
    return resolved;
}

/* Logs each setting that differs, and appends it to `changes`. */
static void log_changes(json_t *changes, const char *name, const struct resolved_settings *before,
                        const struct resolved_settings *after) {
    const struct directive *row;
    for (size_t i = 0; (row = setting_row(i)); i++) {
        struct setting_text old = setting_text(&before->values, row),
                            new = setting_text(&after->values, row);
        if (!before->sources[i] || !after->sources[i])
            continue;
        if (strcmp(old.text, new.text) == 0 && strcmp(before->sources[i], after->sources[i]) == 0)
            continue;
        json_t *text = json_textf("executor \"%s\": %s %s (%s) -> %s (%s)", name, row->name,
                                  old.text, before->sources[i], new.text, after->sources[i]);
        log_core(LEVEL_NOTICE, "%s", json_string_value(text));
        json_array_append_new(changes, json_pack("{s:o, s:s, s:o, s:o, s:s, s:o}", "executor",
                                                 json_text(name), "name", row->name, "old",
                                                 json_text(old.text), "new", json_text(new.text),
                                                 "source", after->sources[i], "text", text));
    }
}

json_t *layers_put(struct layers *layers, size_t index, const struct settings_layer *layer,
                   struct diagnostics *diag) {
    const struct executor_config *executor = &layers->config->executors[index];
    struct resolved_settings before = layers_resolved(layers, current_base(layers), index), after;
    if (!resolve_with_top(&after, layers, layers->config, index, layer, diag))
        return NULL;
    store(layers, executor->name.text, layer);
    json_t *changes = json_array();
    log_changes(changes, executor->name.text, &before, &after);
    return changes;
}

bool layers_check(struct layers *layers, struct base_config base, const struct centre_value *value,
                  struct diagnostics *diag) {
    for (size_t index = 0; index < base.config->executor_count; index++) {
        const struct centre_section *section =
            centre_value_find(value, base.config->executors[index].name.text);
        struct resolved_settings resolved;
        struct diagnostics clash = {0};
        if (!resolve(&resolved, layers, base, index, &clash) && clash.lines.data)
            diag_add(diag, section ? section->name.pos : NOWHERE, "%.*s",
                     (int)strcspn(clash.lines.data, "\n"), clash.lines.data);
        diag_free(&clash);
    }
    return diag->count == 0;
}

struct resolved_settings *layers_capture(struct layers *layers) {
    struct base_config base = current_base(layers);
    struct resolved_settings *all = must(calloc(base.config->executor_count, sizeof *all));
    for (size_t index = 0; index < base.config->executor_count; index++)
        all[index] = layers_resolved(layers, base, index);
    return all;
}

json_t *layers_log_since(struct layers *layers, const struct resolved_settings *before) {
    struct base_config base = current_base(layers);
    json_t *all = json_array();
    for (size_t index = 0; index < base.config->executor_count; index++) {
        struct resolved_settings after = layers_resolved(layers, base, index);
        log_changes(all, base.config->executors[index].name.text, &before[index], &after);
    }
    return all;
}

json_t *layers_merge(struct layers *layers, struct base_config base, struct diagnostics *diag) {
    json_t *executors = json_array();
    bool valid = true;
    for (size_t index = 0; index < base.config->executor_count; index++) {
        struct resolved_settings resolved;
        json_t *values = json_object();
        const struct directive *row;
        valid &= resolve(&resolved, layers, base, index, diag);
        for (size_t i = 0; (row = setting_row(i)); i++)
            if (!row->needs_reload && resolved.sources[i])
                json_put_integer(values, row->name, setting_value(&resolved.values, row));
        json_array_append_new(executors, values);
    }
    if (valid)
        return executors;
    json_decref(executors);
    diag_add(diag, NOWHERE, "`eagerctl reset EXECUTOR` drops the values that eagerctl has set%s",
             base.config->centre_count ? "; a config centre's are changed at that centre" : "");
    return NULL;
}

json_t *layers_rebase(struct layers *layers, struct base_config base) {
    json_t *all = json_array();
    for (size_t index = 0; layers->config && index < base.config->executor_count; index++) {
        const char *name = base.config->executors[index].name.text;
        int old_index = config_executor_index(layers->config, name);
        struct settings_layer layer = layers_get(layers, base, index);
        if (old_index >= 0) {
            struct resolved_settings before =
                layers_resolved(layers, current_base(layers), (size_t)old_index);
            struct resolved_settings after = layers_resolved(layers, base, index);
            log_changes(all, name, &before, &after);
        }
        if (find_stored(layers, name))
            store(layers, name, &layer);
    }
    list_each (link, &layers->eagerctl) {
        if (base.is_reload && config_executor_index(base.config, eagerctl_layer_of(link)->name) < 0)
            free(eagerctl_layer_of(list_remove(link)));
    }
    layers->config = base.config;
    return all;
}

json_t *layers_describe(struct layers *layers, struct base_config base, size_t index) {
    struct resolved_settings resolved = layers_resolved(layers, base, index);
    json_t *settings = json_object();
    const struct directive *row;
    for (size_t i = 0; (row = setting_row(i)); i++) {
        if (!resolved.sources[i])
            continue;
        json_t *text = json_text(setting_text(&resolved.values, row).text);
        bool is_word = row->type == VALUE_WORD || row->type == VALUE_CHOICE;
        json_t *value =
            is_word ? json_incref(text) : json_integer(setting_value(&resolved.values, row));
        json_object_set_new(settings, row->name,
                            json_pack("{s:o, s:o, s:s}", "value", value, "text", text, "source",
                                      resolved.sources[i]));
    }
    return settings;
}

void layers_free(struct layers *layers) {
    list_each (link, &layers->eagerctl) {
        free(eagerctl_layer_of(list_remove(link)));
    }
}
