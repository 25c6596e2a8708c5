/* Layers are kept by the executor's name, since its index may differ from one config to the next.
 */
#include "supervisor/settings/layers.h"

#include "base/log.h"
#include "base/must.h"
#include "eagerd.h"
#include "supervisor/centres/centre.h"

#include <stdlib.h>

static const char SOURCE[] = "eagerctl";

struct kept_layer {
    struct list link;
    struct settings_layer layer;
    char name[];
};

static struct kept_layer *kept_of(struct list *link) {
    return container_of(link, struct kept_layer, link);
}

static struct kept_layer *find_kept(struct supervisor *supervisor, const char *name) {
    list_each (link, &supervisor->layers) {
        if (eg_strcasecmp(kept_of(link)->name, name) == 0)
            return kept_of(link);
    }
    return NULL;
}

static void keep(struct supervisor *supervisor, const char *name,
                 const struct settings_layer *layer) {
    struct kept_layer *kept = find_kept(supervisor, name);
    if (!kept) {
        kept = must(malloc(sizeof *kept + strlen(name) + 1));
        memcpy(kept->name, name, strlen(name) + 1);
        list_append(&supervisor->layers, &kept->link);
    }
    kept->layer = *layer;
}

struct settings_layer layers_get(struct supervisor *supervisor, struct basis basis, size_t index) {
    const struct executor_config *executor = &basis.config->executors[index];
    const struct kept_layer *kept = find_kept(supervisor, executor->name.text);
    struct settings_layer layer = {.source = SOURCE};
    settings_unset(&layer.values);
    if (!kept)
        return layer;
    if (!basis.reloaded)
        return kept->layer;

    const struct config *current = &supervisor->current->config;
    int before = config_executor_index(current, executor->name.text);
    const struct directive *row;
    /* One that a rollback has removed starts afresh: its layer could be neither seen nor reset. */
    for (size_t i = 0; before >= 0 && (row = setting_row(i)); i++)
        if (!row->needs_reload && setting_value(&current->executors[before].written, row) ==
                                      setting_value(&executor->written, row))
            *setting_slot(&layer.values, row) = setting_value(&kept->layer.values, row);
    return layer;
}

static bool resolve_under(struct resolved_settings *resolved, struct supervisor *supervisor,
                          const struct config *config, size_t index,
                          const struct settings_layer *top, struct diagnostics *diag) {
    const struct executor_config *executor = &config->executors[index];
    struct settings_layer layers[MAX_PLUGINS + 1];
    size_t count = 0;
    for (size_t i = 0; i < config->centre_count; i++) {
        const struct centre *centre = centre_for(supervisor, &config->centres[i]);
        const struct centre_section *section =
            centre ? centre_value_find(&centre->value, executor->name.text) : NULL;
        if (section)
            layers[count++] = (struct settings_layer){centre->name, section->values};
    }
    layers[count++] = *top;
    return settings_resolve(resolved, executor, layers, count, diag);
}

static bool resolve(struct resolved_settings *resolved, struct supervisor *supervisor,
                    struct basis basis, size_t index, struct diagnostics *diag) {
    struct settings_layer layer = layers_get(supervisor, basis, index);
    return resolve_under(resolved, supervisor, basis.config, index, &layer, diag);
}

struct resolved_settings layers_resolved(struct supervisor *supervisor, struct basis basis,
                                         size_t index) {
    struct resolved_settings resolved;
    struct diagnostics ignored = {0};
    resolve(&resolved, supervisor, basis, index, &ignored);
    diag_free(&ignored);
    return resolved;
}

static json_t *log_changes(const char *name, const struct resolved_settings *before,
                           const struct resolved_settings *after) {
    json_t *changes = json_array();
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
    return changes;
}

json_t *layers_put(struct supervisor *supervisor, size_t index, const struct settings_layer *layer,
                   struct diagnostics *diag) {
    const struct executor_config *executor = &supervisor->current->config.executors[index];
    struct resolved_settings before = layers_resolved(supervisor, current_basis(supervisor), index),
                             after;
    if (!resolve_under(&after, supervisor, &supervisor->current->config, index, layer, diag))
        return NULL;
    keep(supervisor, executor->name.text, layer);
    return log_changes(executor->name.text, &before, &after);
}

bool layers_check(struct supervisor *supervisor, struct basis basis,
                  const struct centre_value *value, struct diagnostics *diag) {
    for (size_t index = 0; index < basis.config->executor_count; index++) {
        const struct centre_section *section =
            centre_value_find(value, basis.config->executors[index].name.text);
        struct resolved_settings resolved;
        struct diagnostics clash = {0};
        if (!resolve(&resolved, supervisor, basis, index, &clash) && clash.lines.data)
            diag_add(diag, section ? section->name.pos : NOWHERE, "%.*s",
                     (int)strcspn(clash.lines.data, "\n"), clash.lines.data);
        diag_free(&clash);
    }
    return diag->count == 0;
}

struct resolved_settings *layers_capture(struct supervisor *supervisor) {
    struct basis basis = current_basis(supervisor);
    struct resolved_settings *all = must(calloc(basis.config->executor_count, sizeof *all));
    for (size_t index = 0; index < basis.config->executor_count; index++)
        all[index] = layers_resolved(supervisor, basis, index);
    return all;
}

json_t *layers_log_since(struct supervisor *supervisor, const struct resolved_settings *before) {
    struct basis basis = current_basis(supervisor);
    json_t *all = json_array();
    for (size_t index = 0; index < basis.config->executor_count; index++) {
        struct resolved_settings after = layers_resolved(supervisor, basis, index);
        json_t *changes =
            log_changes(basis.config->executors[index].name.text, &before[index], &after);
        json_array_extend(all, changes);
        json_decref(changes);
    }
    return all;
}

void layers_note_change(struct supervisor *supervisor) {
    list_each (link, &supervisor->centres) {
        centre_of(link)->is_due |= centre_of(link)->refusal != NULL;
    }
}

json_t *layers_merge(struct supervisor *supervisor, struct basis basis, struct diagnostics *diag) {
    json_t *executors = json_array();
    bool valid = true;
    for (size_t index = 0; index < basis.config->executor_count; index++) {
        struct resolved_settings resolved;
        json_t *values = json_object();
        const struct directive *row;
        valid &= resolve(&resolved, supervisor, basis, index, diag);
        for (size_t i = 0; (row = setting_row(i)); i++)
            if (!row->needs_reload && resolved.sources[i])
                json_put_integer(values, row->name, setting_value(&resolved.values, row));
        json_array_append_new(executors, values);
    }
    if (valid)
        return executors;
    json_decref(executors);
    diag_add(diag, NOWHERE, "`eagerctl reset EXECUTOR` drops the values that eagerctl has set%s",
             basis.config->centre_count ? "; a config centre's are changed at that centre" : "");
    return NULL;
}

json_t *layers_rebase(struct supervisor *supervisor, struct basis basis) {
    json_t *all = json_array();
    for (size_t index = 0; supervisor->current && index < basis.config->executor_count; index++) {
        const char *name = basis.config->executors[index].name.text;
        int old_index = config_executor_index(&supervisor->current->config, name);
        struct settings_layer layer = layers_get(supervisor, basis, index);
        if (old_index >= 0) {
            struct resolved_settings before =
                layers_resolved(supervisor, current_basis(supervisor), (size_t)old_index);
            struct resolved_settings after = layers_resolved(supervisor, basis, index);
            json_t *changes = log_changes(name, &before, &after);
            json_array_extend(all, changes);
            json_decref(changes);
        }
        if (find_kept(supervisor, name))
            keep(supervisor, name, &layer);
    }
    list_each (link, &supervisor->layers) {
        if (basis.reloaded && config_executor_index(basis.config, kept_of(link)->name) < 0)
            free(kept_of(list_remove(link)));
    }
    return all;
}

json_t *layers_describe(struct supervisor *supervisor, struct basis basis, size_t index) {
    struct resolved_settings resolved = layers_resolved(supervisor, basis, index);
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

void layers_free(struct supervisor *supervisor) {
    list_each (link, &supervisor->layers) {
        free(kept_of(list_remove(link)));
    }
}
