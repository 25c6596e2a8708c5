/* Keeps a struct centre for each ConfigCentre line, and applies or refuses its values. */
#include "supervisor/centres/centres.h"

#include "base/log.h"
#include "base/must.h"
#include "ipc/centre_message.h"
#include "supervisor/centres/centre.h"
#include "supervisor/centres/last_good.h"

#include <eagerd_hooks.h>

struct centres {
    struct layers *layers; /* its `centres` is the list of struct centre */
    struct helper_context helpers;
    struct last_good_cache cache;
};

static struct centre *centre_of(struct list *link) {
    return container_of(link, struct centre, layer.link);
}

/* Or NULL. */
static struct centre *centre_for(struct centres *centres, const struct plugin_config *line) {
    struct centre_layer *layer = layers_find_centre(centres->layers, line);
    return layer ? centre_of(&layer->link) : NULL;
}

struct centres *centres_new(struct layers *layers, int runtime_folder) {
    struct centres *centres = must(malloc(sizeof *centres));
    *centres = (struct centres){.layers = layers, .cache.folder = runtime_folder};
    return centres;
}

static void free_centre(struct centre *centre) {
    watcher_stop(centre);
    list_remove(&centre->layer.link);
    centre_value_free(&centre->layer.value);
    json_t *held[] = {centre->last_good, centre->received,           centre->refusal,
                      centre->error,     centre->connection.address, centre->connection.logged};
    for (size_t i = 0; i < array_length(held); i++)
        json_decref(held[i]);
    arena_release(&centre->arena);
    free(centre);
}

/* ---- Values ---- */

static json_t *skipped_executors(const struct centre *centre, const struct config *config) {
    json_t *names = json_array();
    for (size_t i = 0; i < centre->layer.value.count; i++)
        if (config_executor_index(config, centre->layer.value.sections[i].name.text) < 0)
            json_array_append_new(names, json_text(centre->layer.value.sections[i].name.text));
    return names;
}

static void warn_of_skipped(const struct centre *centre, const struct config *config) {
    char memory[1024];
    struct text names = TEXT_IN(memory);
    json_t *name, *skipped = skipped_executors(centre, config);
    size_t index;
    json_array_foreach (skipped, index, name) {
        text_format(&names, "%s\"%s\"", index ? ", " : "", json_string_value(name));
    }
    if (names.size > 0)
        log_core(LEVEL_WARN, "centre %s: skipping the executors that this server lacks: %s",
                 centre->layer.name, text_end(&names));
    json_decref(skipped);
}

/* Makes the value the centre's layer. If it is invalid, changes nothing and adds diagnostics. */
static bool install(struct centres *centres, struct base_config base, struct centre *centre,
                    json_t *centre_message, struct diagnostics *diag) {
    char origin[1100];
    struct buffer text = {0};
    struct centre_value other = centre->layer.value;
    snprintf(origin, sizeof origin, "%s %s", centre->layer.name, centre->layer.key);
    if (json_true_at(centre_message, "is_too_large") ||
        strlen(json_text_at(centre_message, "value")) > (size_t)3 * EG_VALUE_BYTES)
        return diag_add(diag, (struct source_pos){origin, 0}, "the value is larger than %dK",
                        EG_VALUE_BYTES >> 10);
    centre_message_unpack(centre_message, &text);
    bool is_valid = centre_value_read(&centre->layer.value, origin, &text, diag) &&
                    layers_check(centres->layers, base, &centre->layer.value, diag);
    buffer_free(&text);
    centre_value_free(is_valid ? &other : &centre->layer.value);
    if (!is_valid)
        centre->layer.value = other;
    return is_valid;
}

/* Returns the refusal's text, or NULL if that is the same as last time. */
static const char *refuse(struct centre *centre, struct diagnostics *diag) {
    const char *version = json_text_at(centre->received, "version");
    diag_add(diag, NOWHERE, "centre %s: %s%s is refused, and has changed nothing",
             centre->layer.name,
             *version                                     ? "version "
             : centre_message_has_value(centre->received) ? "the value"
                                                          : "the deletion",
             version);
    char *text = must(strndup(diag->lines.data, strlen(diag->lines.data) - 1));
    json_t *refusal = json_text_bounded(text);
    free(text);
    bool is_new = !json_equal(refusal, centre->refusal);
    if (is_new) {
        log_diagnostics(LEVEL_ERROR, diag);
        centre_note_error(centre, diag->lines.data);
        centre->refused++;
    }
    json_decref(centre->refusal);
    centre->refusal = refusal;
    return is_new ? json_string_value(refusal) : NULL;
}

/* False if the value is refused. */
static bool apply(struct centres *centres, struct centre *centre, struct centre_result *result) {
    struct diagnostics diag = {0};
    struct resolved_settings *before = layers_capture(centres->layers);
    bool is_valid =
        install(centres, current_base(centres->layers), centre, centre->received, &diag);
    const char *version = json_text_at(centre->received, "version");
    if (is_valid) {
        if (centre_message_has_value(centre->received))
            log_core(LEVEL_NOTICE, "centre %s: applying %s%s of %s", centre->layer.name,
                     *version ? "version " : "the value", version, centre->layer.key);
        else
            log_core(LEVEL_NOTICE, "centre %s: %s is deleted", centre->layer.name,
                     centre->layer.key);
        warn_of_skipped(centre, centres->layers->config);
        result->changes = layers_log_since(centres->layers, before);
        centre->applied++;
        centre->applied_time_ms = clock_date_ms();
    } else {
        result->refusal = refuse(centre, &diag);
    }
    free(before);
    diag_free(&diag);
    return is_valid;
}

static void handle_received(struct centres *centres, struct centre *centre,
                            struct centre_result *result) {
    centre->is_due = false;
    if (!centre_messages_are_alike(centre->received, centre->last_good) &&
        !apply(centres, centre, result))
        return;
    if (!json_equal(centre->received, centre->last_good))
        last_good_store(&centres->cache, centre->layer.name, centre->layer.key, centre->received,
                        centre->applied_time_ms);
    json_decref(centre->last_good);
    json_decref(centre->refusal);
    centre->last_good = json_incref(centre->received);
    centre->refusal = NULL;
    centre->is_from_cache = false;
}

bool centres_apply_next(struct centres *centres, struct centre_result *result) {
    *result = (struct centre_result){0};
    list_each (link, &centres->layers->centres) {
        if (centre_of(link)->is_due) {
            handle_received(centres, centre_of(link), result);
            return true;
        }
    }
    return false;
}

void centres_retry_refused(struct centres *centres) {
    list_each (link, &centres->layers->centres) {
        centre_of(link)->is_due |= centre_of(link)->refusal != NULL;
    }
}

/* ---- Following the config ---- */

static bool install_cached(struct centres *centres, struct base_config base, struct centre *centre,
                           json_t *cached, bool is_last_try) {
    struct diagnostics diag = {0};
    bool fits = install(centres, base, centre, cached, &diag);
    if (fits) {
        log_core(LEVEL_NOTICE, "centre %s: using the value kept in RuntimeDir until it answers",
                 centre->layer.name);
        warn_of_skipped(centre, base.config);
        centre->last_good = json_incref(cached);
        centre->applied_time_ms = json_integer_at(cached, "time_ms");
        centre->is_from_cache = true;
    } else if (is_last_try) {
        diag_add(&diag, NOWHERE, "centre %s: the value kept in RuntimeDir is left out",
                 centre->layer.name);
        log_diagnostics(LEVEL_WARN, &diag);
    }
    diag_free(&diag);
    return fits;
}

void centres_drop_unused(struct centres *centres) {
    list_each (link, &centres->layers->centres) {
        if (!centre_of(link)->line)
            free_centre(centre_of(link));
    }
}

void centres_prepare(struct centres *centres, struct base_config base) {
    const struct plugin_config *lines = base.config->centres;
    size_t count = base.config->centre_count;
    json_t *cached[MAX_PLUGINS] = {0};
    for (size_t i = 0; i < count; i++) {
        if (centre_for(centres, &lines[i]))
            continue;
        struct centre *centre = must(calloc(1, sizeof *centre));
        centre->layer.name = must(arena_string(&centre->arena, lines[i].type));
        centre->layer.key = must(arena_string(&centre->arena, lines[i].key));
        centre->connection.logged = json_object();
        list_append(&centres->layers->centres, &centre->layer.link);
        cached[i] = last_good_load(&centres->cache, centre->layer.name, centre->layer.key);
    }
    /* Several passes, since one centre's value may be valid only together with another's. */
    for (size_t tries_left = count; tries_left-- > 0;) {
        for (size_t i = 0; i < count; i++) {
            if (cached[i] && (install_cached(centres, base, centre_for(centres, &lines[i]),
                                             cached[i], tries_left == 0) ||
                              tries_left == 0)) {
                json_decref(cached[i]);
                cached[i] = NULL;
            }
        }
    }
}

void centres_commit(struct centres *centres, struct helper_context context) {
    const struct config *config = &context.snapshot->config;
    centres->helpers = context;
    list_each (link, &centres->layers->centres) {
        centre_of(link)->line = NULL;
    }
    for (size_t i = 0; i < config->centre_count; i++) {
        struct centre *centre = centre_for(centres, &config->centres[i]);
        if (!centre)
            continue;
        centre->line = &config->centres[i];
        watcher_restart(centre);
    }
    centres_drop_unused(centres);
}

void centres_restart_watchers(struct centres *centres) {
    list_each (link, &centres->layers->centres) {
        watcher_restart(centre_of(link));
    }
}

void centres_review(struct centres *centres, bool is_stopping) {
    last_good_review(&centres->cache);
    list_each (link, &centres->layers->centres) {
        if (is_stopping)
            watcher_stop(centre_of(link));
        else if (centre_of(link)->line)
            watcher_review(centre_of(link), &centres->helpers);
    }
}

/* ---- Reporting ---- */

int64_t centres_count_down(struct centres *centres, struct text *causes) {
    int64_t down = 0;
    list_each (link, &centres->layers->centres) {
        const struct centre *centre = centre_of(link);
        if (centre->line && !centre->connection.is_up)
            text_format(causes, "%scentre %s: %s", down++ ? "\n" : "", centre->layer.name,
                        centre->error ? json_string_value(centre->error) : "no answer yet");
    }
    return down;
}

bool centres_have_refusal(struct centres *centres) {
    list_each (link, &centres->layers->centres) {
        if (centre_of(link)->refusal)
            return true;
    }
    return false;
}

static json_t *describe(struct centres *centres, const struct centre *centre) {
    json_t *state = json_pack(
        "{s:o, s:O, s:b, s:b, s:b, s:o, s:O*, s:O*, s:I, s:I, s:I}", "key",
        json_text(centre->layer.key), "address", centre->connection.address, "connected",
        centre->connection.is_up, "has_value", centre_message_has_value(centre->last_good), "kept",
        centre->is_from_cache, "skipped", skipped_executors(centre, centres->layers->config),
        "refusal", centre->refusal, "error", centre->error, "applied", (json_int_t)centre->applied,
        "refused", (json_int_t)centre->refused, "failed", (json_int_t)centre->connection.failures);
    if (centre_message_has_value(centre->last_good)) {
        json_object_set_new(state, "version",
                            json_textf("%.256s", json_text_at(centre->last_good, "version")));
        json_put_integer(state, "applied_time_ms", centre->applied_time_ms);
    }
    if (centre->error)
        json_put_integer(state, "error_time_ms", centre->error_time_ms);
    return state;
}

json_t *centres_describe(struct centres *centres) {
    json_t *all = json_object();
    list_each (link, &centres->layers->centres) {
        if (centre_of(link)->line)
            json_object_set_new(all, centre_of(link)->layer.name,
                                describe(centres, centre_of(link)));
    }
    return all;
}

void centres_free(struct centres *centres) {
    list_each (link, &centres->layers->centres) {
        free_centre(centre_of(link));
    }
    last_good_flush(&centres->cache);
    free(centres);
}
