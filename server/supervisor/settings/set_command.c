/* Reads a set or reset command into a copy of eagerctl's layer, and checks that as a whole. */
#include "supervisor/settings/set_command.h"

#include "base/must.h"
#include "base/nearest.h"
#include "config/build/features.h"
#include "config/schema/value.h"

#include <stdlib.h>

static const struct directive *live_row(const char *name, struct diagnostics *diag) {
    struct nearest nearest = {.wanted = name};
    const struct directive *row = setting_find_live(&nearest), *other = directive_find(name);
    if (row)
        return row;
    if (other)
        diag_add(diag, NOWHERE, "%s cannot be changed live; edit the file and reload", other->name);
    else
        diag_add(diag, NOWHERE, "unknown setting \"%s\"%s", name, nearest_hint(&nearest));
    return NULL;
}

static void take_word(struct settings_layer *layer, const char *word, bool sets,
                      struct diagnostics *diag) {
    char *copy = must(strdup(word)), *value = copy;
    const char *name = strsep(&value, "=");
    const struct directive *row = live_row(name, diag);
    if (row && sets != (value != NULL))
        diag_add(diag, NOWHERE,
                 sets ? "write %s=VALUE, with no blanks" : "reset takes %s without a value",
                 row->name);
    else if (row && sets)
        value_read(row, value, setting_slot(&layer->values, row), NOWHERE, diag);
    else if (row)
        *setting_slot(&layer->values, row) = UNSET;
    free(copy);
}

static int named_executor(const struct config *config, const char *name, struct diagnostics *diag) {
    struct nearest nearest = {.wanted = name};
    int index = config_executor_index(config, name);
    for (size_t i = 0; i < config->executor_count; i++)
        nearest_offer(&nearest, config->executors[i].name.text);
    if (index < 0)
        diag_add(diag, NOWHERE, "there is no executor \"%s\"%s", name, nearest_hint(&nearest));
    return index;
}

json_t *set_command_apply(struct layers *layers, const json_t *request, struct diagnostics *diag) {
    int index = named_executor(layers->config, json_text_at(request, "executor"), diag);
    if (index < 0)
        return NULL;
    struct settings_layer layer = layers_get(layers, current_base(layers), (size_t)index);
    json_t *word, *words = json_object_get(request, "words");
    bool sets = message_is(request, "set");
    size_t at;
    if (!sets && json_array_size(words) == 0)
        settings_unset(&layer.values);
    json_array_foreach (words, at, word) {
        if (diag->count > 0 && sets && !strchr(json_text_of(word), '='))
            continue; /* the value of a Name without its = */
        take_word(&layer, json_text_of(word), sets, diag);
    }
    return diag->count > 0 ? NULL : layers_put(layers, (size_t)index, &layer, diag);
}
