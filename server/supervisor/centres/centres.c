/* The layers in force always merge into valid settings. Whatever would break that is what is
 * refused, be it a centre's value, an `eagerctl set` or a reload. */
#include "supervisor/centres/centres.h"

#include "supervisor/alarms/wording.h"
#include "base/log.h"
#include "base/must.h"
#include "ipc/offer.h"
#include "supervisor/centres/watcher.h"
#include "supervisor/centres/last_good.h"
#include "supervisor/live_settings.h"
#include "supervisor/alarms/alarms.h"

#include <eagerd_hooks.h>

static void free_centre(struct centre *centre) {
    following_stop(centre);
    list_remove(&centre->link);
    centre_value_free(&centre->value);
    json_t *held[] = {centre->good,
                      centre->offered,
                      centre->refusal,
                      centre->error,
                      centre->connection.address,
                      centre->connection.logged};
    for (size_t i = 0; i < array_length(held); i++)
        json_decref(held[i]);
    arena_release(&centre->arena);
    free(centre);
}

/* ---- Values ---- */

static json_t *skipped_executors(const struct centre *centre, const struct config *config) {
    json_t *names = json_array();
    for (size_t i = 0; i < centre->value.count; i++)
        if (config_executor_index(config, centre->value.sections[i].name.text) < 0)
            json_array_append_new(names, json_text(centre->value.sections[i].name.text));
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
                 centre->name, text_end(&names));
    json_decref(skipped);
}

/* Makes it the centre's layer, or else changes nothing and reports why. */
static bool install(struct supervisor *supervisor, struct basis basis, struct centre *centre,
                    json_t *offer, struct diagnostics *report) {
    char origin[1100];
    struct buffer text = {0};
    struct centre_value other = centre->value;
    snprintf(origin, sizeof origin, "%s %s", centre->name, centre->key);
    if (json_true_at(offer, "is_too_large") ||
        strlen(json_text_at(offer, "value")) > (size_t)3 * EG_VALUE_BYTES)
        return diag_add(report, (struct source_pos){origin, 0}, "the value is larger than %dK",
                          EG_VALUE_BYTES >> 10);
    offer_unpack(offer, &text);
    bool is_good = centre_value_read(&centre->value, origin, &text, report) &&
                   layers_check(supervisor, basis, &centre->value, report);
    buffer_free(&text);
    centre_value_free(is_good ? &other : &centre->value);
    if (!is_good)
        centre->value = other;
    return is_good;
}

static void refuse(struct supervisor *supervisor, struct centre *centre, struct diagnostics *report) {
    const char *version = json_text_at(centre->offered, "version");
    diag_add(report, NOWHERE, "centre %s: %s%s is refused, and has changed nothing", centre->name,
               *version                           ? "version "
               : offer_has_value(centre->offered) ? "the value"
                                                  : "the deletion",
               version);
    char *text = must(strndup(report->lines.data, strlen(report->lines.data) - 1));
    json_t *refusal = wording_bounded(text);
    free(text);
    if (!json_equal(refusal, centre->refusal)) {
        log_diagnostics(LEVEL_ERROR, report);
        centre_note_error(centre, report->lines.data);
        watch_note_refusal(supervisor, json_string_value(refusal));
        centre->refused++;
    }
    json_decref(centre->refusal);
    centre->refusal = refusal;
}

/* False if it is refused. */
static bool apply(struct supervisor *supervisor, struct centre *centre) {
    struct diagnostics report = {0};
    struct resolved_settings *before = layers_capture(supervisor);
    bool is_good = install(supervisor, current_basis(supervisor), centre, centre->offered, &report);
    const char *version = json_text_at(centre->offered, "version");
    if (is_good) {
        if (offer_has_value(centre->offered))
            log_core(LEVEL_NOTICE, "centre %s: applying %s%s of %s", centre->name,
                     *version ? "version " : "the value", version, centre->key);
        else
            log_core(LEVEL_NOTICE, "centre %s: %s is deleted", centre->name, centre->key);
        warn_of_skipped(centre, &supervisor->current->config);
        json_t *changes = layers_log_since(supervisor, before);
        tuning_publish(supervisor, changes);
        json_decref(changes);
        centre->applied++;
        centre->applied_time_ms = clock_date_ms();
    } else {
        refuse(supervisor, centre, &report);
    }
    free(before);
    diag_free(&report);
    return is_good;
}

static void consider(struct supervisor *supervisor, struct centre *centre) {
    centre->is_due = false;
    if (!offers_are_alike(centre->offered, centre->good) && !apply(supervisor, centre))
        return;
    if (!json_equal(centre->offered, centre->good))
        keeping_store(supervisor, centre->name, centre->key, centre->offered,
                      centre->applied_time_ms);
    json_decref(centre->good);
    json_decref(centre->refusal);
    centre->good = json_incref(centre->offered);
    centre->refusal = NULL;
    centre->is_kept = false;
}

/* ---- Lines ---- */

static bool recall(struct supervisor *supervisor, struct basis basis, struct centre *centre,
                   json_t *kept, bool is_last_try) {
    struct diagnostics report = {0};
    bool fits = install(supervisor, basis, centre, kept, &report);
    if (fits) {
        log_core(LEVEL_NOTICE, "centre %s: using the value kept in RuntimeDir until it answers",
                 centre->name);
        warn_of_skipped(centre, basis.config);
        centre->good = json_incref(kept);
        centre->applied_time_ms = json_integer_at(kept, "time_ms");
        centre->is_kept = true;
    } else if (is_last_try) {
        diag_add(&report, NOWHERE, "centre %s: the value kept in RuntimeDir is left out",
                   centre->name);
        log_diagnostics(LEVEL_WARN, &report);
    }
    diag_free(&report);
    return fits;
}

void centres_drop_unused(struct supervisor *supervisor) {
    list_each (link, &supervisor->centres) {
        if (!centre_of(link)->line)
            free_centre(centre_of(link));
    }
}

void centres_recall(struct supervisor *supervisor, struct basis basis) {
    const struct plugin_config *lines = basis.config->centres;
    size_t count = basis.config->centre_count;
    json_t *kept[MAX_PLUGINS] = {0};
    for (size_t i = 0; i < count; i++) {
        if (centre_for(supervisor, &lines[i]))
            continue;
        struct centre *centre = must(calloc(1, sizeof *centre));
        centre->name = must(arena_string(&centre->arena, lines[i].type));
        centre->key = must(arena_string(&centre->arena, lines[i].key));
        centre->connection.logged = json_object();
        list_append(&supervisor->centres, &centre->link);
        kept[i] = keeping_recall(supervisor, centre->name, centre->key);
    }
    /* One may fit only together with another's. */
    for (size_t tries_left = count; tries_left-- > 0;) {
        for (size_t i = 0; i < count; i++) {
            if (kept[i] && (recall(supervisor, basis, centre_for(supervisor, &lines[i]), kept[i],
                                   tries_left == 0) ||
                            tries_left == 0)) {
                json_decref(kept[i]);
                kept[i] = NULL;
            }
        }
    }
}

void centres_adopt(struct supervisor *supervisor) {
    const struct config *config = &supervisor->current->config;
    list_each (link, &supervisor->centres) {
        centre_of(link)->line = NULL;
    }
    for (size_t i = 0; i < config->centre_count; i++) {
        struct centre *centre = centre_for(supervisor, &config->centres[i]);
        if (!centre)
            continue;
        centre->line = &config->centres[i];
        following_renew(centre);
    }
    centres_drop_unused(supervisor);
}

void centres_review(struct supervisor *supervisor) {
    keeping_review(supervisor);
    list_each (link, &supervisor->centres) {
        struct centre *centre = centre_of(link);
        if (supervisor->stopping)
            following_stop(centre);
        if (supervisor->stopping || !centre->line)
            continue;
        following_review(supervisor, centre);
        if (centre->is_due && !tuning_must_wait(supervisor))
            consider(supervisor, centre);
    }
}

static json_t *describe(struct supervisor *supervisor, const struct centre *centre) {
    json_t *state = json_pack(
        "{s:o, s:O, s:b, s:b, s:b, s:o, s:O*, s:O*, s:I, s:I, s:I}", "key", json_text(centre->key),
        "address", centre->connection.address, "connected", centre->connection.is_up, "has_value",
        offer_has_value(centre->good), "kept", centre->is_kept, "skipped",
        skipped_executors(centre, &supervisor->current->config), "refusal", centre->refusal,
        "error", centre->error, "applied", (json_int_t)centre->applied, "refused",
        (json_int_t)centre->refused, "failed", (json_int_t)centre->connection.failures);
    if (offer_has_value(centre->good)) {
        json_object_set_new(state, "version",
                            json_textf("%.256s", json_text_at(centre->good, "version")));
        json_put_integer(state, "applied_time_ms", centre->applied_time_ms);
    }
    if (centre->error)
        json_put_integer(state, "error_time_ms", centre->error_time_ms);
    return state;
}

json_t *centres_describe(struct supervisor *supervisor) {
    json_t *all = json_object();
    list_each (link, &supervisor->centres) {
        if (centre_of(link)->line)
            json_object_set_new(all, centre_of(link)->name, describe(supervisor, centre_of(link)));
    }
    return all;
}

void centres_close(struct supervisor *supervisor) {
    list_each (link, &supervisor->centres) {
        free_centre(centre_of(link));
    }
    keeping_finish(supervisor);
}
