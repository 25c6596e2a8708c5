/* Fits alarms into a size limit. Titles have priority. The details share the remaining room evenly,
 * so that one long stack does not push out the figures of every other alarm. */
#include "digest.h"
#include "../common/text.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    LEAST_DETAIL_BYTES = 16, /* a shorter scrap would say nothing */
    MOST_DETAIL_BYTES = 4096,
};

struct plan {
    size_t titles;       /* how many of the newest alarms are shown */
    size_t detail_bytes; /* for each alarm, before escaping */
    bool is_cut;
};

/* ---- Writing ---- */

static void put_escaped(FILE *out, const char *text, size_t size, const struct escape *escapes) {
    for (const char *end = text + size; text < end;) {
        const struct escape *escape = escapes;
        while (escape->from && strncmp(text, escape->from, strlen(escape->from)) != 0)
            escape++;
        if (escape->from)
            fputs(escape->to, out);
        else
            fputc(*text, out);
        text += escape->from ? strlen(escape->from) : 1;
    }
}

/* Adds the alarm's time, since a message can be delivered late. */
static void put_title(FILE *out, const eg_alarm *alarm, const struct escape *escapes) {
    time_t seconds = (time_t)(alarm->time_ms / 1000);
    struct tm local = {0};
    char when[64];
    put_escaped(out, alarm->title, strlen(alarm->title), escapes);
    if (localtime_r(&seconds, &local) && strftime(when, sizeof when, "%b %d %T %Z", &local))
        fprintf(out, " (%s)", when);
}

static void put_detail(FILE *out, const char *text, size_t max_bytes,
                       const struct escape *escapes) {
    size_t size = utf8_prefix(text, max_bytes);
    bool is_whole = !text[size];
    while (size > 0 && text[size - 1] == '\n')
        size--;
    if (size == 0)
        return;
    fputc('\n', out);
    put_escaped(out, text, size, escapes);
    fputs(is_whole ? "" : "…", out);
}

static char *render(const eg_message *message, const struct escape *escapes, struct plan plan) {
    struct memstream text;
    if (!memstream_open(&text))
        return NULL;
    FILE *out = text.out;
    size_t shown = 0;
    for (size_t i = 0; i < message->count; i++) {
        const eg_alarm *alarm = message->alarms[i];
        /* Without the notice of what the queue has dropped, the count below would mislead. */
        if (i + plan.titles < message->count && strcmp(alarm->kind, "dropped") != 0)
            continue;
        if (shown++)
            fputs(plan.detail_bytes ? "\n\n" : "\n", out);
        put_title(out, alarm, escapes);
        put_detail(out, alarm->text, plan.detail_bytes, escapes);
    }
    if (shown < message->count)
        fprintf(out, "\n\nCut to fit, without %zu older. The error log has it all.",
                message->count - shown);
    else if (plan.is_cut)
        fputs("\n\nCut to fit. The error log has it all.", out);
    return memstream_close(&text);
}

/* ---- Fitting ---- */

static bool fits(const eg_message *message, const struct digest_format *format, struct plan plan) {
    char *text = render(message, format->escapes, plan);
    bool result = text && format->fits(text, format->context);
    free(text);
    return result;
}

/* Sets `*field`, a member of `plan`, to the largest value from `low` to `high` that fits, if
 * any. */
static void maximise(const eg_message *message, const struct digest_format *format,
                     struct plan *plan, size_t *field, size_t low, size_t high) {
    size_t best = *field;
    while (low <= high) {
        *field = low + (high - low) / 2;
        if (fits(message, format, *plan))
            low = (best = *field) + 1;
        else
            high = *field - 1;
    }
    *field = best;
}

char *digest_text(const eg_message *message, const struct digest_format *format) {
    struct plan plan = {.titles = message->count, .detail_bytes = SIZE_MAX};
    if (format->fits && !fits(message, format, plan)) {
        plan = (struct plan){.titles = message->count, .is_cut = true};
        if (!fits(message, format, plan)) {
            plan.titles = 1;
            maximise(message, format, &plan, &plan.titles, 2, message->count - 1);
        }
        maximise(message, format, &plan, &plan.detail_bytes, LEAST_DETAIL_BYTES, MOST_DETAIL_BYTES);
    }
    return render(message, format->escapes, plan);
}

/* ---- Summing up ---- */

/* 0 unless the alarm is raised or lasting. */
static int severity(const eg_alarm *alarm) {
    if (strcmp(alarm->state, "raised") != 0)
        return strcmp(alarm->state, "lasting") == 0;
    return strcmp(alarm->kind, "crash") == 0 ? 4 : strcmp(alarm->kind, "stall") == 0 ? 3 : 2;
}

const eg_alarm *worst_open_alarm(const eg_message *message) {
    const eg_alarm *worst = NULL;
    for (size_t i = 0; i < message->count; i++)
        if (severity(message->alarms[i]) >= (worst ? severity(worst) : 1))
            worst = message->alarms[i];
    return worst;
}

char *digest_headline(const eg_message *message, const struct escape *escapes) {
    const eg_alarm *worst = worst_open_alarm(message);
    const char *title = (worst ? worst : message->alarms[message->count - 1])->title;
    struct memstream text;
    if (!memstream_open(&text))
        return NULL;
    put_escaped(text.out, title, strlen(title), escapes);
    if (message->count > 1)
        fprintf(text.out, " (and %zu more)", message->count - 1);
    return memstream_close(&text);
}
