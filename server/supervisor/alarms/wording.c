/* A notice is read on a phone, by somebody just woken: what is wrong comes first, then the figures,
 * then who holds the threads. */
#include "supervisor/alarms/wording.h"

#include "base/buffer.h"
#include "base/must.h"
#include "ipc/report_head.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_TEXT_BYTES = 4096,
    NAMED_ROUTES = 5,
};

static const struct {
    const char *directive, *figure;
} KINDS[] = {
    [ALARM_LIVENESS] = {"LivenessAlarm", "Threads busy"},
    [ALARM_CAPACITY] = {"CapacityAlarm", "Queue filled"},
    [ALARM_REJECT] = {"RejectAlarm", "Requests rejected"},
    [ALARM_QUEUE_TIMEOUT] = {"QueueTimeoutAlarm", "Requests that waited too long in the queue"},
    [ALARM_RUN_TIMEOUT] = {"RunTimeoutAlarm", "Handlers that passed RunTimeout"},
    [ALARM_STALL] = {"StallAlarm", "Requests waiting while none completes"},
    [ALARM_STUCK] = {"StuckAlarm", "Handlers past StuckThreshold"},
    [ALARM_CRASH] = {"CrashAlarm", "Crashes"},
    [ALARM_RELOAD] = {"ReloadAlarm", "Failed reloads in a row"},
    [ALARM_CENTRE_VALUE] = {"CentreValueAlarm", "Values refused in a row"},
    [ALARM_CENTRE_DOWN] = {"CentreDownAlarm", "Config centres not connected"},
    [ALARM_SETTINGS] = {"SettingsAlarm", "Settings changed"},
};

json_t *wording_bounded(const char *text) {
    static const char CUT[] = "\n(cut here)";
    json_t *whole = json_text(text);
    const char *valid = json_string_value(whole);
    size_t size = MAX_TEXT_BYTES - strlen(CUT);
    if (json_string_length(whole) <= MAX_TEXT_BYTES)
        return whole;
    while ((valid[size] & 0xc0) == 0x80) /* not inside a character */
        size--;
    json_t *part = json_textf("%.*s%s", (int)size, valid, CUT);
    json_decref(whole);
    return part;
}

static json_t *make(const char *kind, const char *state, const char *executor, const char *subject,
                    const char *text) {
    json_t *host = host_name();
    json_t *title = *executor ? json_textf("%s: executor \"%s\": %s", json_string_value(host),
                                           executor, subject)
                              : json_textf("%s: %s", json_string_value(host), subject);
    json_decref(host);
    return json_pack("{s:I, s:s, s:s, s:o, s:o, s:o}", "time_ms", (json_int_t)clock_date_ms(),
                     "kind", kind, "state", state, "executor", json_text(executor), "title", title,
                     "text", wording_bounded(text));
}

json_t *wording_plain_notice(const char *kind, const char *subject, const char *text) {
    return make(kind, "notice", "", subject, text);
}

/* ---- The text ---- */

static void add_duration(FILE *out, int64_t milliseconds) {
    int64_t seconds = (milliseconds + 500) / 1000;
    if (seconds >= 3600)
        fprintf(out, "%" PRId64 "h%02" PRId64 "m", seconds / 3600, seconds / 60 % 60);
    else if (seconds >= 60)
        fprintf(out, "%" PRId64 "m%02" PRId64 "s", seconds / 60, seconds % 60);
    else
        fprintf(out, "%" PRId64 "s", seconds > 0 ? seconds : 1);
}

static bool is_level(enum alarm_kind kind) {
    return kind <= ALARM_CAPACITY || kind == ALARM_STALL || kind == ALARM_STUCK ||
           kind == ALARM_CENTRE_DOWN;
}

static void add_figure(FILE *out, const struct alarm_news *news,
                       const struct circumstances *about) {
    const struct alarm *alarm = &news->before;
    const char *unit = about->kind <= ALARM_CAPACITY ? "%" : "";
    if (news->turn == TURN_CLEARED) {
        fputs(about->rule->threshold ? "It is over, after " : "It is no longer watched, after ",
              out);
        add_duration(out, about->open_ms);
        fputs(is_level(about->kind) ? ". " : ". While it lasted: ", out);
    }
    fprintf(out, "%s: %" PRId64 "%s", KINDS[about->kind].figure, alarm->value, unit);
    if (is_level(about->kind) && alarm->peak > alarm->value) {
        fprintf(out, ", at worst %" PRId64 "%s", alarm->peak, unit);
    } else if (alarm->first_ms && alarm->last_ms - alarm->first_ms >= 1000 &&
               about->kind < ALARM_CRASH) {
        fputs(is_level(about->kind) ? ", too high for " : " in ", out);
        add_duration(out, alarm->last_ms - alarm->first_ms);
    }
    if (about->rule->threshold)
        fprintf(out, " (%s %" PRId64 ")", KINDS[about->kind].directive, about->rule->threshold);
    fputs(".\n", out);
}

static void add_count(FILE *out, const char *name, int64_t count, int64_t limit) {
    fprintf(out, "%s %" PRId64, name, count);
    if (limit > 0)
        fprintf(out, " of %" PRId64, limit);
}

static void add_routes(FILE *out, json_t *routes) {
    json_t *left = json_copy(routes), *threads;
    if (json_object_size(left) > 0)
        fputs("Routes holding the most threads:\n", out);
    for (int named = 0; named < NAMED_ROUTES && json_object_size(left) > 0; named++) {
        const char *name, *busiest = NULL;
        json_object_foreach (left, name, threads) {
            if (!busiest || json_integer_value(threads) > json_integer_at(left, busiest))
                busiest = name;
        }
        fprintf(out, "  %" PRId64 " %s\n", json_integer_at(left, busiest), busiest);
        json_object_del(left, busiest);
    }
    json_decref(left);
}

static void add_reading(FILE *out, const struct reading *reading, bool with_routes) {
    add_count(out, "Active", reading->active, reading->max_threads);
    if (reading->draining > 0)
        fprintf(out, " (%" PRId64 " in draining generations)", reading->draining);
    add_count(out, ", queued", reading->queued, reading->max_queue);
    fputs(".\n", out);
    if (with_routes)
        add_routes(out, reading->routes);
}

static void add_text(FILE *out, const struct alarm_news *news, const struct circumstances *about) {
    bool is_over = news->turn == TURN_CLEARED;
    if (news->turn == TURN_MISSED)
        fprintf(out, "Times that it came and went in its silence: %" PRId64 ". The last:\n",
                news->before.missed);
    else if (news->turn != TURN_CHANGED)
        add_figure(out, news, about);
    if (about->is_down && news->turn != TURN_MISSED)
        fputs("No generation is serving.\n", out);
    if (about->detail && !is_over)
        fprintf(out, "%s\n", about->detail);
    else if (about->detail && about->kind == ALARM_CRASH && news->before.value > 1)
        fprintf(out, "The last one: %s\n", about->detail); /* which the silence has kept untold */
    if (about->kind < ALARM_CRASH && news->turn != TURN_MISSED)
        add_reading(out, about->reading, !is_over);
}

json_t *wording_notice(const struct alarm_news *news, const struct circumstances *about) {
    static const char *const states[] = {[TURN_RAISED] = "raised",
                                         [TURN_LASTING] = "lasting",
                                         [TURN_CLEARED] = "cleared",
                                         [TURN_MISSED] = "notice",
                                         [TURN_CHANGED] = "notice"};
    const char *kind = alarm_kind_names[about->kind], *state = states[news->turn];
    char subject[64] = "settings changed";
    struct buffer text = {0};
    if (news->turn != TURN_CHANGED)
        snprintf(subject, sizeof subject, "%s alarm %s", kind,
                 news->turn == TURN_MISSED ? "came and went" : state);
    FILE *out = must(buffer_open(&text));
    add_text(out, news, about);
    if (!buffer_close(out))
        out_of_memory();
    while (text.size > 0 && text.data[text.size - 1] == '\n')
        text.data[--text.size] = '\0';
    json_t *notice = make(kind, state, alarm_is_the_servers(about->kind) ? "" : about->executor,
                          subject, text.data ? text.data : "");
    buffer_free(&text);
    return notice;
}
