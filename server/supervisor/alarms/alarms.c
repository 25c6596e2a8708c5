/* Keeps each executor's alarms, by the executor's name, so that they outlast every generation.
 * Draining generations count too, since their requests are as real as before the reload. */
#include "supervisor/alarms/alarms.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/must.h"
#include "eagerd.h"
#include "supervisor/alarms/private.h"
#include "supervisor/alarms/wording.h"

#include <stdlib.h>

enum {
    MAX_DETAIL_BYTES = 8192,
    MAX_RECENT_NOTICES = 50,
};

struct executor_alarms {
    struct list link;
    json_t *name;
    bool is_gone; /* from the config; its rules are off */
    struct alarm_rule rules[ALARM_KINDS];
    int64_t clear_ms;
    struct executor_load load;
    struct alarm_slot {
        struct alarm alarm;
        struct buffer detail;
        json_t *raised_notice; /* from the last time that it was raised */
        int64_t opened_ms;
    } kinds[ALARM_KINDS];
};

static struct executor_alarms *executor_alarms_of(struct list *link) {
    return container_of(link, struct executor_alarms, link);
}

/* `name` must be escaped as by json_text. NULL if there is no such executor. */
static struct executor_alarms *find(struct alarms *alarms, const char *name) {
    list_each (link, &alarms->executors) {
        if (eg_strcasecmp(json_string_value(executor_alarms_of(link)->name), name) == 0)
            return executor_alarms_of(link);
    }
    return NULL;
}

static void free_executor_alarms(struct executor_alarms *executor) {
    list_remove(&executor->link);
    for (size_t kind = 0; kind < ALARM_KINDS; kind++) {
        buffer_free(&executor->kinds[kind].detail);
        json_decref(executor->kinds[kind].raised_notice);
    }
    json_decref(executor->load.routes);
    json_decref(executor->name);
    free(executor);
}

struct alarms *alarms_new(void) {
    struct alarms *alarms = must(malloc(sizeof *alarms));
    *alarms = (struct alarms){.recent = json_array(), .tests = json_array()};
    list_init(&alarms->executors);
    list_init(&alarms->notifiers);
    return alarms;
}

void alarms_free(struct alarms *alarms) {
    notifiers_free(alarms);
    list_each (link, &alarms->executors) {
        free_executor_alarms(executor_alarms_of(link));
    }
    json_decref(alarms->recent);
    json_decref(alarms->tests);
    free(alarms);
}

/* ---- Events ---- */

static void note_event(struct executor_alarms *executor, enum alarm_kind kind, const char *detail) {
    struct alarm_slot *slot = &executor->kinds[kind];
    alarm_note_events(&slot->alarm, 1, clock_ms());
    if (kind != ALARM_SETTINGS || slot->alarm.value == 1)
        buffer_free(&slot->detail);
    if (slot->detail.size > 0 && slot->detail.size < MAX_DETAIL_BYTES)
        buffer_append(&slot->detail, "\n", 1);
    if (slot->detail.size < MAX_DETAIL_BYTES)
        buffer_append(&slot->detail, detail, strlen(detail));
}

static void set_executor_rules(struct alarms *alarms, struct layers *layers, size_t index) {
    json_t *name = json_text(layers->config->executors[index].name.text);
    struct resolved_settings settings = layers_resolved(layers, current_base(layers), index);
    struct executor_alarms *executor = find(alarms, json_string_value(name));
    if (!executor) {
        executor = must(calloc(1, sizeof *executor));
        list_append(&alarms->executors, &executor->link);
    }
    json_decref(executor->name);
    executor->name = name;
    executor->is_gone = false;
    memcpy(executor->rules, settings.values.alarms, sizeof executor->rules);
    executor->clear_ms = settings.values.alarm_clear_ms;
    executor->load.max_threads =
        settings_source(&settings, "MaxThreads") ? settings.values.max_threads : 0;
    executor->load.max_queue =
        settings_source(&settings, "MaxQueueSize") ? settings.values.max_queue_size : 0;
}

void alarms_set_rules(struct alarms *alarms, struct layers *layers, const json_t *changes) {
    json_t *change;
    size_t index;
    list_each (link, &alarms->executors) {
        executor_alarms_of(link)->is_gone = true;
        memset(executor_alarms_of(link)->rules, 0, sizeof executor_alarms_of(link)->rules);
    }
    for (index = 0; index < layers->config->executor_count; index++)
        set_executor_rules(alarms, layers, index);
    json_array_foreach (changes, index, change) {
        json_t *line = json_textf("%s %s -> %s (%s)", json_text_at(change, "name"),
                                  json_text_at(change, "old"), json_text_at(change, "new"),
                                  json_text_at(change, "source"));
        struct executor_alarms *executor = find(alarms, json_text_at(change, "executor"));
        if (executor)
            note_event(executor, ALARM_SETTINGS, json_string_value(line));
        json_decref(line);
    }
}

void alarms_note_load_sample(struct alarms *alarms, json_t *sample) {
    static const char *const counters[] = {[ALARM_REJECT] = "rejected",
                                           [ALARM_QUEUE_TIMEOUT] = "expired",
                                           [ALARM_RUN_TIMEOUT] = "timed_out"};
    const char *name;
    json_t *figures;
    json_object_foreach (json_object_get(sample, "executors"), name, figures) {
        struct executor_alarms *executor = find(alarms, name);
        for (size_t kind = ALARM_REJECT; executor && kind < array_length(counters); kind++)
            alarm_note_events(&executor->kinds[kind].alarm,
                              json_integer_at(figures, counters[kind]), clock_ms());
    }
}

void alarms_note_crash(struct alarms *alarms, const char *executor_name, const char *summary) {
    json_t *name = json_text(executor_name);
    struct executor_alarms *executor = find(alarms, json_string_value(name));
    if (!executor || executor->is_gone)
        executor = find(alarms, "default");
    if (executor)
        note_event(executor, ALARM_CRASH, summary);
    json_decref(name);
}

void alarms_note_outage(struct alarms *alarms) {
    list_each (link, &alarms->executors) {
        struct alarm *crash = &executor_alarms_of(link)->kinds[ALARM_CRASH].alarm;
        crash->has_worsened = crash->value > 0;
    }
}

void alarms_note_failed_reload(struct alarms *alarms, const char *cause) {
    struct executor_alarms *executor = find(alarms, "default");
    if (executor)
        note_event(executor, ALARM_RELOAD, cause);
}

void alarms_note_refusal(struct alarms *alarms, const char *cause) {
    struct executor_alarms *executor = find(alarms, "default");
    if (!executor)
        return;
    struct alarm *alarm = &executor->kinds[ALARM_CENTRE_VALUE].alarm;
    note_event(executor, ALARM_CENTRE_VALUE, cause);
    alarm->has_worsened = alarm->is_notified && executor->rules[ALARM_CENTRE_VALUE].silence_ms == 0;
}

/* ---- Levels ---- */

/* A damaged generation, or a module's pool, may report any number. */
static int64_t count_of(const json_t *number) {
    return json_integer_value(number) > 0 ? earlier(json_integer_value(number), INT32_MAX) : 0;
}

static void add_generation(struct executor_load *load, json_t *figures, bool is_retired) {
    const char *route;
    json_t *threads;
    int64_t active = count_of(json_object_get(figures, "active"));
    load->active += active;
    load->draining += is_retired ? active : 0;
    load->queued += count_of(json_object_get(figures, "queued"));
    load->stuck += count_of(json_object_get(figures, "stuck"));
    load->stalled += count_of(json_object_get(figures, "stalled"));
    json_object_foreach (json_object_get(figures, "routes"), route, threads) {
        load->routes = load->routes ? load->routes : json_object();
        json_put_integer(load->routes, route,
                         json_integer_at(load->routes, route) + count_of(threads));
    }
}

static void measure_load(struct executor_alarms *executor, const struct server_health *health) {
    struct executor_load *load = &executor->load;
    json_decref(load->routes);
    *load = (struct executor_load){.max_threads = load->max_threads, .max_queue = load->max_queue};
    for (size_t i = 0; i < json_array_size(health->load_samples); i++) {
        const json_t *sample = json_array_get(health->load_samples, i);
        json_t *figures = json_object_get(json_object_get(sample, "executors"),
                                          json_string_value(executor->name));
        if (figures)
            add_generation(load, figures, sample != health->serving_sample);
    }
}

static int64_t percent(int64_t part, int64_t whole) {
    return whole > 0 ? part * 100 / whole : 0;
}

static void note_level(struct executor_alarms *executor, enum alarm_kind kind, int64_t level,
                       int64_t now_ms) {
    alarm_note_level(&executor->kinds[kind].alarm, &executor->rules[kind], level, now_ms);
}

static void note_lasting(struct executor_alarms *executor, enum alarm_kind kind, bool lasts,
                         int64_t now_ms) {
    struct alarm *alarm = &executor->kinds[kind].alarm;
    if (lasts && alarm->value > 0) {
        alarm_prolong(alarm, now_ms);
        alarm->is_fresh = true;
    }
}

static void note_whole_server(struct executor_alarms *executor, const struct server_health *health,
                              int64_t now_ms) {
    struct buffer *detail = &executor->kinds[ALARM_CENTRE_DOWN].detail;
    buffer_free(detail);
    if (health->centres_down > 0)
        buffer_append(detail, health->centre_errors, strlen(health->centre_errors));
    note_level(executor, ALARM_CENTRE_DOWN, health->centres_down, now_ms);
    note_lasting(executor, ALARM_CENTRE_VALUE, health->centre_value_is_refused, now_ms);
    note_lasting(executor, ALARM_RELOAD, health->reload_has_failed, now_ms);
}

static void note_health(struct executor_alarms *executor, const struct server_health *health,
                        int64_t now_ms) {
    const struct executor_load *load = &executor->load;
    measure_load(executor, health);
    note_level(executor, ALARM_LIVENESS, percent(load->active, load->max_threads), now_ms);
    note_level(executor, ALARM_CAPACITY, percent(load->queued, load->max_queue), now_ms);
    note_level(executor, ALARM_STALL, load->stalled, now_ms);
    note_level(executor, ALARM_STUCK, load->stuck, now_ms);
    if (strcmp(json_string_value(executor->name), "default") == 0)
        note_whole_server(executor, health, now_ms);
    struct alarm *crash = &executor->kinds[ALARM_CRASH].alarm;
    if (health->is_down && crash->value > 0) {
        alarm_prolong(crash, now_ms);
        crash->is_fresh |= health->has_outage;
    }
}

/* ---- Notices ---- */

/* The details of a crash, a refusal or a change are in the log already. */
static void log_notice(const json_t *notice) {
    const char *kind = json_text_at(notice, "kind"), *text = json_text_at(notice, "text");
    bool repeats = strcmp(kind, "crash") == 0 || strcmp(kind, "reload") == 0 ||
                   strcmp(kind, "centre-value") == 0;
    char memory[2048];
    struct text line = TEXT_IN(memory);
    for (size_t size; *text && !(repeats && line.size); text += size + (text[size] != '\0')) {
        size = strcspn(text, "\n");
        text_format(&line, "%s%.*s", text[0] == ' ' ? "" : " ", (int)size, text);
    }
    if (strcmp(kind, "settings") != 0)
        log_core(strcmp(json_text_at(notice, "state"), "cleared") == 0 ? LEVEL_NOTICE : LEVEL_WARN,
                 "%s.%s", json_text_at(notice, "title"), text_end(&line));
}

static json_t *make_notice(const struct executor_alarms *executor, enum alarm_kind kind,
                           bool has_outage, const struct alarm_update *update) {
    const struct alarm_slot *slot = &executor->kinds[kind];
    return wording_notice(
        update,
        &(struct notice_context){
            .kind = kind,
            .executor = json_string_value(executor->name),
            .rule = &executor->rules[kind],
            .load = &executor->load,
            .detail = update->transition == TRANSITION_MISSED
                          ? json_text_at(slot->raised_notice, "text")
                          : slot->detail.data,
            /* Not during the first respawn, which is over before anybody reads the notice. */
            .is_down = has_outage,
            .open_ms = clock_ms() - slot->opened_ms});
}

static void step(struct alarms *alarms, struct executor_alarms *executor, enum alarm_kind kind,
                 bool has_outage, int64_t now_ms) {
    struct alarm_slot *slot = &executor->kinds[kind];
    const struct alarm_rule *rule = &executor->rules[kind];
    struct alarm_update update =
        kind == ALARM_SETTINGS
            ? alarm_step_batched(&slot->alarm, rule, now_ms)
            : alarm_step(&slot->alarm, rule,
                         kind == ALARM_RELOAD || kind == ALARM_CENTRE_VALUE ? 0
                                                                            : executor->clear_ms,
                         now_ms);
    if (!update.transition)
        return;
    json_t *notice = make_notice(executor, kind, has_outage, &update);
    if (update.has_happened_now) {
        json_array_insert(alarms->recent, 0, notice);
        json_array_remove(alarms->recent, MAX_RECENT_NOTICES); /* if there is one */
        log_notice(notice);
    }
    if (update.should_notify)
        notifiers_post(alarms, kind, notice);
    if (update.transition == TRANSITION_RAISED && update.has_happened_now) {
        json_decref(slot->raised_notice);
        slot->raised_notice = json_incref(notice);
        slot->opened_ms = now_ms;
    }
    json_decref(notice);
}

void alarms_tick(struct alarms *alarms, const struct server_health *health) {
    int64_t now_ms = clock_ms();
    list_each (link, &alarms->executors) {
        struct executor_alarms *executor = executor_alarms_of(link);
        note_health(executor, health, now_ms);
        for (enum alarm_kind kind = 0; kind < ALARM_KINDS; kind++)
            step(alarms, executor, kind, health->has_outage, now_ms);
        if (executor->is_gone)
            free_executor_alarms(executor);
    }
}

/* An open alarm for the status report, with the current figures. */
static json_t *describe_open(const struct executor_alarms *executor, enum alarm_kind kind,
                             bool has_outage) {
    const struct alarm_slot *slot = &executor->kinds[kind];
    json_t *entry =
        make_notice(executor, kind, has_outage,
                    &(struct alarm_update){.transition = TRANSITION_RAISED, .before = slot->alarm});
    json_object_del(entry, "state");
    json_object_set(entry, "time_ms", json_object_get(slot->raised_notice, "time_ms"));
    return entry;
}

json_t *alarms_describe(struct alarms *alarms, bool has_outage) {
    json_t *open = json_array(), *raised = json_object();
    list_each (link, &alarms->executors) {
        const struct executor_alarms *executor = executor_alarms_of(link);
        const char *name = json_string_value(executor->name);
        json_t *counts = json_object();
        for (enum alarm_kind kind = 0; kind < ALARM_KINDS; kind++) {
            if (executor->kinds[kind].alarm.is_open)
                json_array_append_new(open, describe_open(executor, kind, has_outage));
            if (!alarm_is_server_wide(kind) || strcmp(name, "default") == 0)
                json_put_integer(counts, alarm_kind_names[kind],
                                 executor->kinds[kind].alarm.raised);
        }
        json_object_set_new(raised, name, counts);
    }
    return json_pack("{s:o, s:O, s:o}", "open", open, "recent", alarms->recent, "raised", raised);
}
