/* Words the notices. A notice is read on a phone by somebody just woken, so what is wrong comes
 * first, then the figures, then which routes hold the threads. */
#include "supervisor/alarms/wording.h"

#include "base/buffer.h"
#include "base/must.h"
#include "ipc/report_head.h"

#include <inttypes.h>

enum {
    NAMED_ROUTES = 5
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

static json_t *make(const char *kind, const char *state, const char *executor, const char *subject,
                    const char *text) {
    json_t *host = machine_name();
    json_t *title = *executor ? json_textf("%s: executor \"%s\": %s", json_string_value(host),
                                           executor, subject)
                              : json_textf("%s: %s", json_string_value(host), subject);
    json_decref(host);
    return json_pack("{s:I, s:s, s:s, s:o, s:o, s:o}", "time_ms", (json_int_t)clock_date_ms(),
                     "kind", kind, "state", state, "executor", json_text(executor), "title", title,
                     "text", json_text_bounded(text));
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

static void add_figure(FILE *out, const struct alarm_update *update,
                       const struct notice_context *about) {
    const struct alarm *alarm = &update->before;
    const char *unit = about->kind <= ALARM_CAPACITY ? "%" : "";
    if (update->transition == TRANSITION_CLEARED) {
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

static void add_load(FILE *out, const struct executor_load *load, bool with_routes) {
    add_count(out, "Active", load->active, load->max_threads);
    if (load->draining > 0)
        fprintf(out, " (%" PRId64 " in draining generations)", load->draining);
    add_count(out, ", queued", load->queued, load->max_queue);
    fputs(".\n", out);
    if (with_routes)
        add_routes(out, load->routes);
}

static void add_text(FILE *out, const struct alarm_update *update,
                     const struct notice_context *about) {
    bool is_over = update->transition == TRANSITION_CLEARED;
    if (update->transition == TRANSITION_MISSED)
        fprintf(out, "Times that it came and went in its silence: %" PRId64 ". The last:\n",
                update->before.missed);
    else if (update->transition != TRANSITION_CHANGED)
        add_figure(out, update, about);
    if (about->is_down && update->transition != TRANSITION_MISSED)
        fputs("No generation is serving.\n", out);
    if (about->detail && !is_over)
        fprintf(out, "%s\n", about->detail);
    else if (about->detail && about->kind == ALARM_CRASH && update->before.value > 1)
        fprintf(out, "The last one: %s\n",
                about->detail); /* the silence has suppressed its own notice */
    if (about->kind < ALARM_CRASH && update->transition != TRANSITION_MISSED)
        add_load(out, about->load, !is_over);
}

json_t *wording_notice(const struct alarm_update *update, const struct notice_context *about) {
    static const char *const states[] = {[TRANSITION_RAISED] = "raised",
                                         [TRANSITION_LASTING] = "lasting",
                                         [TRANSITION_CLEARED] = "cleared",
                                         [TRANSITION_MISSED] = "notice",
                                         [TRANSITION_CHANGED] = "notice"};
    const char *kind = alarm_kind_names[about->kind], *state = states[update->transition];
    char subject[64] = "settings changed";
    struct buffer text = {0};
    if (update->transition != TRANSITION_CHANGED)
        snprintf(subject, sizeof subject, "%s alarm %s", kind,
                 update->transition == TRANSITION_MISSED ? "came and went" : state);
    FILE *out = must(buffer_open(&text));
    add_text(out, update, about);
    if (!buffer_close(out))
        out_of_memory();
    while (text.size > 0 && text.data[text.size - 1] == '\n')
        text.data[--text.size] = '\0';
    json_t *notice = make(kind, state, alarm_is_server_wide(about->kind) ? "" : about->executor,
                          subject, text.data ? text.data : "");
    buffer_free(&text);
    return notice;
}
