/* Watches are kept by the executor's name, so they outlast every generation. A draining one's
 * figures are added in, since its requests are as real as before the reload. */
#include "supervisor/alarms/alarms.h"

#include "supervisor/alarms/wording.h"
#include "base/clock.h"
#include "base/must.h"
#include "eagerd.h"
#include "supervisor/centres/centre.h"
#include "supervisor/deploy/history.h"
#include "supervisor/settings/layers.h"
#include "supervisor/alarms/notifiers.h"

#include <stdlib.h>

enum {
    MAX_DETAIL_BYTES = 8192,
    MAX_LISTED_BYTES = 256 << 10,
};

struct watch {
    struct list link;
    json_t *name;
    bool is_gone; /* from the config; its rules are off */
    struct alarm_rule rules[ALARM_KINDS];
    int64_t clear_ms;
    struct reading reading;
    struct watched {
        struct alarm alarm;
        struct buffer detail;
        json_t *opening; /* the notice of the last time that it was raised */
        int64_t opened_ms;
    } kinds[ALARM_KINDS];
};

static struct watch *watch_of(struct list *link) {
    return container_of(link, struct watch, link);
}

/* By the name as JSON has it; or NULL. */
static struct watch *find(struct supervisor *supervisor, const char *name) {
    list_each (link, &supervisor->watches) {
        if (eg_strcasecmp(json_string_value(watch_of(link)->name), name) == 0)
            return watch_of(link);
    }
    return NULL;
}

static void free_watch(struct watch *watch) {
    list_remove(&watch->link);
    for (size_t kind = 0; kind < ALARM_KINDS; kind++) {
        buffer_free(&watch->kinds[kind].detail);
        json_decref(watch->kinds[kind].opening);
    }
    json_decref(watch->reading.routes);
    json_decref(watch->name);
    free(watch);
}

void watch_free(struct supervisor *supervisor) {
    list_each (link, &supervisor->watches) {
        free_watch(watch_of(link));
    }
}

/* ---- Events ---- */

static void note_event(struct watch *watch, enum alarm_kind kind, const char *detail) {
    struct watched *watched = &watch->kinds[kind];
    alarm_note_events(&watched->alarm, 1, clock_ms());
    if (kind != ALARM_SETTINGS || watched->alarm.value == 1)
        buffer_free(&watched->detail);
    if (watched->detail.size > 0 && watched->detail.size < MAX_DETAIL_BYTES)
        buffer_append(&watched->detail, "\n", 1);
    if (watched->detail.size < MAX_DETAIL_BYTES)
        buffer_append(&watched->detail, detail, strlen(detail));
}

static void adopt_executor(struct supervisor *supervisor, size_t index) {
    json_t *name = json_text(supervisor->current->config.executors[index].name.text);
    struct resolved_settings settings =
        layers_resolved(supervisor, current_basis(supervisor), index);
    struct watch *watch = find(supervisor, json_string_value(name));
    if (!watch) {
        watch = must(calloc(1, sizeof *watch));
        list_append(&supervisor->watches, &watch->link);
    }
    json_decref(watch->name);
    watch->name = name;
    watch->is_gone = false;
    memcpy(watch->rules, settings.values.alarms, sizeof watch->rules);
    watch->clear_ms = settings.values.alarm_clear_ms;
    watch->reading.max_threads =
        settings_source(&settings, "MaxThreads") ? settings.values.max_threads : 0;
    watch->reading.max_queue =
        settings_source(&settings, "MaxQueueSize") ? settings.values.max_queue_size : 0;
}

void watch_adopt(struct supervisor *supervisor, const json_t *changes) {
    json_t *change;
    size_t index;
    list_each (link, &supervisor->watches) {
        watch_of(link)->is_gone = true;
        memset(watch_of(link)->rules, 0, sizeof watch_of(link)->rules);
    }
    for (index = 0; index < supervisor->current->config.executor_count; index++)
        adopt_executor(supervisor, index);
    json_array_foreach (changes, index, change) {
        json_t *line = json_textf("%s %s -> %s (%s)", json_text_at(change, "name"),
                                  json_text_at(change, "old"), json_text_at(change, "new"),
                                  json_text_at(change, "source"));
        struct watch *watch = find(supervisor, json_text_at(change, "executor"));
        if (watch)
            note_event(watch, ALARM_SETTINGS, json_string_value(line));
        json_decref(line);
    }
}

void watch_take_load_sample(struct child *child, json_t *message) {
    static const char *const counters[] = {[ALARM_REJECT] = "rejected",
                                           [ALARM_QUEUE_TIMEOUT] = "expired",
                                           [ALARM_RUN_TIMEOUT] = "timed_out"};
    const char *name;
    json_t *figures;
    /* They are passed on to other generations, whose channel an outsize message would end. */
    if (json_dumpb(json_object_get(message, "requests"), NULL, 0, JSON_COMPACT) > MAX_LISTED_BYTES)
        json_object_del(message, "requests");
    json_decref(child->load_sample);
    child->load_sample = json_incref(message);
    json_object_foreach (json_object_get(message, "executors"), name, figures) {
        struct watch *watch = find(child->supervisor, name);
        for (size_t kind = ALARM_REJECT; watch && kind < array_length(counters); kind++)
            alarm_note_events(&watch->kinds[kind].alarm, json_integer_at(figures, counters[kind]),
                              clock_ms());
    }
}

void watch_note_crash(struct child *child) {
    json_t *name = json_text(child->crashed_in);
    struct watch *watch = find(child->supervisor, json_string_value(name));
    if (!watch || watch->is_gone)
        watch = find(child->supervisor, "default");
    if (watch)
        note_event(watch, ALARM_CRASH, child->epitaph.data ? child->epitaph.data : "");
    if (child->supervisor->respawn_has_failed) /* sooner than the crash was explained */
        watch_note_outage(child->supervisor);
    json_decref(name);
}

void watch_note_outage(struct supervisor *supervisor) {
    list_each (link, &supervisor->watches) {
        struct alarm *crash = &watch_of(link)->kinds[ALARM_CRASH].alarm;
        crash->has_worsened = crash->value > 0;
    }
}

void watch_note_reload(struct supervisor *supervisor, bool is_reopen, const char *cause) {
    struct watch *watch = find(supervisor, "default");
    if (!is_reopen) /* which leaves the files as broken as they were */
        supervisor->last_reload_failed = cause != NULL;
    if (is_reopen || !cause)
        supervisor->last_reopen_failed = cause != NULL;
    if (watch && cause)
        note_event(watch, ALARM_RELOAD, cause);
}

void watch_note_refusal(struct supervisor *supervisor, const char *cause) {
    struct watch *watch = find(supervisor, "default");
    if (!watch)
        return;
    struct alarm *alarm = &watch->kinds[ALARM_CENTRE_VALUE].alarm;
    note_event(watch, ALARM_CENTRE_VALUE, cause);
    alarm->has_worsened = alarm->is_told && watch->rules[ALARM_CENTRE_VALUE].silence_ms == 0;
}

/* ---- Levels ---- */

/* A damaged generation, or a module's pool, may report any number. */
static int64_t count_of(const json_t *number) {
    return json_integer_value(number) > 0 ? earlier(json_integer_value(number), INT32_MAX) : 0;
}

static void add_generation(struct reading *reading, json_t *figures, bool is_draining) {
    const char *route;
    json_t *threads;
    int64_t active = count_of(json_object_get(figures, "active"));
    reading->active += active;
    reading->draining += is_draining ? active : 0;
    reading->queued += count_of(json_object_get(figures, "queued"));
    reading->stuck += count_of(json_object_get(figures, "stuck"));
    reading->stalled += count_of(json_object_get(figures, "stalled"));
    json_object_foreach (json_object_get(figures, "routes"), route, threads) {
        reading->routes = reading->routes ? reading->routes : json_object();
        json_put_integer(reading->routes, route,
                         json_integer_at(reading->routes, route) + count_of(threads));
    }
}

static void take_reading(struct supervisor *supervisor, struct watch *watch) {
    struct reading *reading = &watch->reading;
    json_decref(reading->routes);
    *reading =
        (struct reading){.max_threads = reading->max_threads, .max_queue = reading->max_queue};
    list_each (link, &supervisor->children) {
        const struct child *child = child_of(link);
        json_t *figures = json_object_get(json_object_get(child->load_sample, "executors"),
                                          json_string_value(watch->name));
        if (figures && !child->ended)
            add_generation(reading, figures, child != supervisor->serving);
    }
}

static int64_t percent(int64_t part, int64_t whole) {
    return whole > 0 ? part * 100 / whole : 0;
}

static bool is_down(const struct supervisor *supervisor) {
    return !supervisor->serving && !supervisor->stopping;
}

static void note_level(struct watch *watch, enum alarm_kind kind, int64_t level, int64_t now_ms) {
    alarm_note_level(&watch->kinds[kind].alarm, &watch->rules[kind], level, now_ms);
}

static void note_lasting(struct watch *watch, enum alarm_kind kind, bool lasts, int64_t now_ms) {
    struct alarm *alarm = &watch->kinds[kind].alarm;
    if (lasts && alarm->value > 0) {
        alarm_prolong(alarm, now_ms);
        alarm->is_fresh = true;
    }
}

static void note_whole_server(struct supervisor *supervisor, struct watch *watch, int64_t now_ms) {
    char memory[MAX_DETAIL_BYTES];
    struct text causes = TEXT_IN(memory);
    int64_t down = 0;
    bool has_refusal = false;
    list_each (link, &supervisor->centres) {
        const struct centre *centre = centre_of(link);
        has_refusal |= centre->refusal != NULL;
        if (centre->line && !centre->connection.is_up)
            text_format(&causes, "%scentre %s: %s", down++ ? "\n" : "", centre->name,
                        centre->error ? json_string_value(centre->error) : "no answer yet");
    }
    buffer_free(&watch->kinds[ALARM_CENTRE_DOWN].detail);
    if (down > 0)
        buffer_append(&watch->kinds[ALARM_CENTRE_DOWN].detail, memory, causes.size);
    note_level(watch, ALARM_CENTRE_DOWN, down, now_ms);
    note_lasting(watch, ALARM_CENTRE_VALUE, has_refusal, now_ms);
    note_lasting(watch, ALARM_RELOAD,
                 supervisor->last_reload_failed || supervisor->last_reopen_failed, now_ms);
}

static void note_moment(struct supervisor *supervisor, struct watch *watch, int64_t now_ms) {
    const struct reading *reading = &watch->reading;
    take_reading(supervisor, watch);
    note_level(watch, ALARM_LIVENESS, percent(reading->active, reading->max_threads), now_ms);
    note_level(watch, ALARM_CAPACITY, percent(reading->queued, reading->max_queue), now_ms);
    note_level(watch, ALARM_STALL, reading->stalled, now_ms);
    note_level(watch, ALARM_STUCK, reading->stuck, now_ms);
    if (strcmp(json_string_value(watch->name), "default") == 0)
        note_whole_server(supervisor, watch, now_ms);
    struct alarm *crash = &watch->kinds[ALARM_CRASH].alarm;
    if (is_down(supervisor) && crash->value > 0) {
        alarm_prolong(crash, now_ms);
        crash->is_fresh |= supervisor->respawn_has_failed;
    }
}

/* ---- Notices ---- */

static json_t *word(struct supervisor *supervisor, const struct watch *watch, enum alarm_kind kind,
                    const struct alarm_news *news) {
    const struct watched *watched = &watch->kinds[kind];
    return wording_notice(
        news, &(struct circumstances){
                  .kind = kind,
                  .executor = json_string_value(watch->name),
                  .rule = &watch->rules[kind],
                  .reading = &watch->reading,
                  .detail = news->turn == TURN_MISSED ? json_text_at(watched->opening, "text")
                                                      : watched->detail.data,
                  /* The first respawn is over before anybody has read of it. */
                  .is_down = is_down(supervisor) && supervisor->respawn_has_failed,
                  .open_ms = clock_ms() - watched->opened_ms});
}

static void step(struct supervisor *supervisor, struct watch *watch, enum alarm_kind kind,
                 int64_t now_ms) {
    struct watched *watched = &watch->kinds[kind];
    const struct alarm_rule *rule = &watch->rules[kind];
    struct alarm_news news =
        kind == ALARM_SETTINGS
            ? alarm_gather(&watched->alarm, rule, now_ms)
            : alarm_step(&watched->alarm, rule,
                         kind == ALARM_RELOAD || kind == ALARM_CENTRE_VALUE ? 0 : watch->clear_ms,
                         now_ms);
    if (!news.turn)
        return;
    json_t *notice = word(supervisor, watch, kind, &news);
    if (news.has_happened_now)
        journal_note_alarm(supervisor, notice);
    if (news.is_for_people)
        notifying_post(supervisor, kind, notice);
    if (news.turn == TURN_RAISED && news.has_happened_now) {
        json_decref(watched->opening);
        watched->opening = json_incref(notice);
        watched->opened_ms = now_ms;
    }
    json_decref(notice);
}

void watch_tick(struct supervisor *supervisor) {
    int64_t now_ms = clock_ms();
    list_each (link, &supervisor->watches) {
        struct watch *watch = watch_of(link);
        note_moment(supervisor, watch, now_ms);
        for (enum alarm_kind kind = 0; kind < ALARM_KINDS; kind++)
            step(supervisor, watch, kind, now_ms);
        if (watch->is_gone)
            free_watch(watch);
    }
}

/* With the figures of this moment. */
static json_t *describe_open(struct supervisor *supervisor, const struct watch *watch,
                             enum alarm_kind kind) {
    const struct watched *watched = &watch->kinds[kind];
    json_t *entry = word(supervisor, watch, kind,
                         &(struct alarm_news){.turn = TURN_RAISED, .before = watched->alarm});
    json_object_del(entry, "state");
    json_object_set(entry, "time_ms", json_object_get(watched->opening, "time_ms"));
    return entry;
}

json_t *watch_describe(struct supervisor *supervisor) {
    json_t *open = json_array(), *raised = json_object();
    list_each (link, &supervisor->watches) {
        const struct watch *watch = watch_of(link);
        const char *name = json_string_value(watch->name);
        json_t *counts = json_object();
        for (enum alarm_kind kind = 0; kind < ALARM_KINDS; kind++) {
            if (watch->kinds[kind].alarm.is_open)
                json_array_append_new(open, describe_open(supervisor, watch, kind));
            if (!alarm_is_the_servers(kind) || strcmp(name, "default") == 0)
                json_put_integer(counts, alarm_kind_names[kind], watch->kinds[kind].alarm.raised);
        }
        json_object_set_new(raised, name, counts);
    }
    return json_pack("{s:o, s:O, s:o}", "open", open, "recent", supervisor->notices, "raised",
                     raised);
}
