/* Titles come before details. The details share what room is left evenly, so that one long stack
 * does not push out the figures of every other alarm. */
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
    size_t titles;       /* of the newest alarms */
    size_t detail_bytes; /* of each, before the swaps */
    bool is_cut;
};

/* ---- Writing ---- */

static void put_swapped(FILE *out, const char *text, size_t size, const struct swap *swaps) {
    for (const char *end = text + size; text < end;) {
        const struct swap *swap = swaps;
        while (swap->from && strncmp(text, swap->from, strlen(swap->from)) != 0)
            swap++;
        if (swap->from)
            fputs(swap->to, out);
        else
            fputc(*text, out);
        text += swap->from ? strlen(swap->from) : 1;
    }
}

/* With its time, since a message can be late. */
static void put_title(FILE *out, const eg_alarm *alarm, const struct swap *swaps) {
    time_t seconds = (time_t)(alarm->time_ms / 1000);
    struct tm local = {0};
    char when[64];
    put_swapped(out, alarm->title, strlen(alarm->title), swaps);
    if (localtime_r(&seconds, &local) && strftime(when, sizeof when, "%b %d %T %Z", &local))
        fprintf(out, " (%s)", when);
}

static void put_detail(FILE *out, const char *text, size_t max_bytes, const struct swap *swaps) {
    size_t size = utf8_prefix(text, max_bytes);
    bool is_whole = !text[size];
    while (size > 0 && text[size - 1] == '\n')
        size--;
    if (size == 0)
        return;
    fputc('\n', out);
    put_swapped(out, text, size, swaps);
    fputs(is_whole ? "" : "…", out);
}

static char *render(const eg_message *message, const struct swap *swaps, struct plan plan) {
    struct memory text;
    if (!memory_open(&text))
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
        put_title(out, alarm, swaps);
        put_detail(out, alarm->text, plan.detail_bytes, swaps);
    }
    if (shown < message->count)
        fprintf(out, "\n\nCut to fit, without %zu older. The error log has it all.",
                message->count - shown);
    else if (plan.is_cut)
        fputs("\n\nCut to fit. The error log has it all.", out);
    return memory_close(&text);
}

/* ---- Fitting ---- */

static bool fits(const eg_message *message, const struct medium *medium, struct plan plan) {
    char *text = render(message, medium->swaps, plan);
    bool result = text && medium->fits(text, medium->context);
    free(text);
    return result;
}

/* Raises `*field`, which is in the plan, to the most from `low` to `high` that fits, if any does.
 */
static void stretch(const eg_message *message, const struct medium *medium, struct plan *plan,
                    size_t *field, size_t low, size_t high) {
    size_t best = *field;
    while (low <= high) {
        *field = low + (high - low) / 2;
        if (fits(message, medium, *plan))
            low = (best = *field) + 1;
        else
            high = *field - 1;
    }
    *field = best;
}

char *digest_text(const eg_message *message, const struct medium *medium) {
    struct plan plan = {.titles = message->count, .detail_bytes = SIZE_MAX};
    if (medium->fits && !fits(message, medium, plan)) {
        plan = (struct plan){.titles = message->count, .is_cut = true};
        if (!fits(message, medium, plan)) {
            plan.titles = 1;
            stretch(message, medium, &plan, &plan.titles, 2, message->count - 1);
        }
        stretch(message, medium, &plan, &plan.detail_bytes, LEAST_DETAIL_BYTES, MOST_DETAIL_BYTES);
    }
    return render(message, medium->swaps, plan);
}

/* ---- Summing up ---- */

/* 0 for what is no trouble. */
static int gravity(const eg_alarm *alarm) {
    if (strcmp(alarm->state, "raised") != 0)
        return strcmp(alarm->state, "lasting") == 0;
    return strcmp(alarm->kind, "crash") == 0 ? 4 : strcmp(alarm->kind, "stall") == 0 ? 3 : 2;
}

const eg_alarm *gravest_trouble(const eg_message *message) {
    const eg_alarm *gravest = NULL;
    for (size_t i = 0; i < message->count; i++)
        if (gravity(message->alarms[i]) >= (gravest ? gravity(gravest) : 1))
            gravest = message->alarms[i];
    return gravest;
}

char *digest_headline(const eg_message *message, const struct swap *swaps) {
    const eg_alarm *trouble = gravest_trouble(message);
    const char *title = (trouble ? trouble : message->alarms[message->count - 1])->title;
    struct memory text;
    if (!memory_open(&text))
        return NULL;
    put_swapped(text.out, title, strlen(title), swaps);
    if (message->count > 1)
        fprintf(text.out, " (and %zu more)", message->count - 1);
    return memory_close(&text);
}
