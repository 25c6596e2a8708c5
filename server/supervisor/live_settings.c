/* A change is read into a copy of the layer and checked as a whole, so it applies whole or not at
 * all. */
#include "supervisor/live_settings.h"

#include "base/log.h"
#include "base/must.h"
#include "base/nearest.h"
#include "config/build/features.h"
#include "config/schema/value.h"
#include "supervisor/alarms/alarms.h"
#include "supervisor/settings/layers.h"
#include "supervisor/status/queries.h"

#include <stdlib.h>

struct tuning {
    struct list link;
    struct client *client;
    json_t *request;
};

void tuning_add(struct client *client, json_t *request) {
    struct tuning *tuning = must(malloc(sizeof *tuning));
    *tuning = (struct tuning){.client = client, .request = json_incref(request)};
    list_append(&client->supervisor->tunings, &tuning->link);
}

static const struct directive *live_row(const char *name, struct diagnostics *report) {
    struct nearest nearest = {.wanted = name};
    const struct directive *row = setting_find_live(&nearest), *other = directive_find(name);
    if (row)
        return row;
    if (other)
        diag_add(report, NOWHERE, "%s cannot be changed live; edit the file and reload",
                 other->name);
    else
        diag_add(report, NOWHERE, "unknown setting \"%s\"%s", name, nearest_hint(&nearest));
    return NULL;
}

static void take_word(struct settings_layer *layer, const char *word, bool sets,
                      struct diagnostics *report) {
    char *copy = must(strdup(word)), *value = copy;
    const char *name = strsep(&value, "=");
    const struct directive *row = live_row(name, report);
    if (row && sets != (value != NULL))
        diag_add(report, NOWHERE,
                 sets ? "write %s=VALUE, with no blanks" : "reset takes %s without a value",
                 row->name);
    else if (row && sets)
        value_read(row, value, setting_slot(&layer->values, row), NOWHERE, report);
    else if (row)
        *setting_slot(&layer->values, row) = UNSET;
    free(copy);
}

static int named_executor(const struct config *config, const char *name,
                          struct diagnostics *report) {
    struct nearest nearest = {.wanted = name};
    int index = config_executor_index(config, name);
    for (size_t i = 0; i < config->executor_count; i++)
        nearest_offer(&nearest, config->executors[i].name.text);
    if (index < 0)
        diag_add(report, NOWHERE, "there is no executor \"%s\"%s", name, nearest_hint(&nearest));
    return index;
}

/* The changes, or NULL after a report. */
static json_t *apply(struct supervisor *supervisor, const json_t *request,
                     struct diagnostics *report) {
    int index =
        named_executor(&supervisor->current->config, json_text_at(request, "executor"), report);
    if (index < 0)
        return NULL;
    struct settings_layer layer = layers_get(supervisor, current_basis(supervisor), (size_t)index);
    json_t *word, *words = json_object_get(request, "words");
    bool sets = message_is(request, "set");
    size_t at;
    if (!sets && json_array_size(words) == 0)
        settings_unset(&layer.values);
    json_array_foreach (words, at, word) {
        if (report->count > 0 && sets &&
            !strchr(json_is_string(word) ? json_string_value(word) : "", '='))
            continue; /* the value of a Name without its = */
        take_word(&layer, json_is_string(word) ? json_string_value(word) : "", sets, report);
    }
    return report->count > 0 ? NULL : layers_put(supervisor, (size_t)index, &layer, report);
}

/* Draining ones have requests waiting too. Each keeps its own file's values underneath. */
void tuning_publish(struct supervisor *supervisor, const json_t *changes) {
    list_each (link, &supervisor->children) {
        struct child *child = child_of(link);
        struct diagnostics ignored = {0};
        json_t *settings =
            child->has_served && !child->failed && child->stage < CHILD_CLOSING
                ? layers_merge(supervisor, (struct basis){.config = &child->snapshot->config},
                               &ignored)
                : NULL;
        if (settings)
            child_tune(child, settings);
        diag_free(&ignored);
    }
    layers_note_change(supervisor);
    watch_adopt(supervisor, changes);
}

static void carry_out(struct supervisor *supervisor, const struct tuning *tuning) {
    struct diagnostics report = {0};
    json_t *changes = apply(supervisor, tuning->request, &report);
    if (!changes) {
        diag_add(&report, NOWHERE, "nothing was changed");
        client_fail(tuning->client, report.lines.data);
    } else {
        tuning_publish(supervisor, changes);
        inquiry_confirm(tuning->client, json_pack("{s:o}", "changes", changes));
    }
    diag_free(&report);
}

/* One that has been told to serve has its settings, and may be about to change the basis. */
bool tuning_must_wait(struct supervisor *supervisor) {
    list_each (link, &supervisor->children) {
        if (child_of(link)->stage == CHILD_JOINING && !child_of(link)->failed &&
            !child_of(link)->ended)
            return true;
    }
    return !supervisor->current;
}

void tuning_review(struct supervisor *supervisor) {
    list_each (link, &supervisor->tunings) {
        struct tuning *tuning = container_of(link, struct tuning, link);
        if (!supervisor->stopping && tuning_must_wait(supervisor)) {
            client_note(tuning->client, "a new generation to serve");
            continue;
        }
        if (supervisor->stopping)
            client_fail(tuning->client, "the server is stopping");
        else
            carry_out(supervisor, tuning);
        list_remove(link);
        json_decref(tuning->request);
        free(tuning);
    }
}
