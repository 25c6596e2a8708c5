/* Delivers notices, with a queue for each Notify line. A queue is found by the line's name, so a
 * reload that corrects an address delivers what has waited. */
#include "supervisor/alarms/private.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/must.h"
#include "base/nearest.h"
#include "eagerd.h"
#include "supervisor/alarms/outbox.h"
#include "supervisor/alarms/wording.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    USUAL_PER_MINUTE = 60
};

struct notifier {
    struct alarms *alarms;
    struct list link;
    size_t line; /* its index in the current config */
    char name[40];
    uint64_t id_prefix; /* the random half of its messages' ids */
    struct outbox outbox;
    struct helper *delivery; /* under way, or NULL */
    json_t *test;            /* the test that `delivery` is for, or NULL */
    json_t *last;            /* the outcome of the last delivery, or NULL */
    json_t *destination;     /* the line's type and options, as written */
};

static struct notifier *notifier_of(struct list *link) {
    return container_of(link, struct notifier, link);
}

static const struct plugin_config *line_of(const struct notifier *notifier) {
    return &notifier->alarms->helpers.snapshot->config.notifiers[notifier->line];
}

static struct notifier *find(struct alarms *alarms, const char *name) {
    list_each (link, &alarms->notifiers) {
        if (eg_strcasecmp(notifier_of(link)->name, name) == 0)
            return notifier_of(link);
    }
    return NULL;
}

static uint64_t random_number(void) {
    uint64_t number = (uint64_t)clock_us();
    uv_random(NULL, NULL, &number, sizeof number, 0, NULL);
    return number;
}

/* ---- The lines ---- */

/* The oldest test that still needs a result from this notifier, or NULL. */
static json_t *next_test(const struct notifier *notifier) {
    json_t *test;
    size_t index;
    json_array_foreach (notifier->alarms->tests, index, test) {
        if (json_is_null(json_object_get(test, notifier->name)))
            return test;
    }
    return NULL;
}

static void give_result(json_t *test, const struct notifier *notifier, const char *type,
                        bool is_delivered, const char *answer) {
    json_object_set_new(
        test, notifier->name,
        json_pack("{s:s, s:b, s:s}", "type", type, "ok", is_delivered, "answer", answer));
}

static void remove_notifier(struct notifier *notifier, const char *why) {
    size_t lost = outbox_size(&notifier->outbox);
    if (notifier->delivery)
        helper_free(notifier->delivery);
    if (lost > 0)
        log_core(LEVEL_WARN, "notifier \"%s\": %s, with notices undelivered: %zu", notifier->name,
                 why, lost);
    for (json_t *test; (test = next_test(notifier));)
        give_result(test, notifier, "", false, why);
    list_remove(&notifier->link);
    outbox_free(&notifier->outbox);
    json_decref(notifier->last);
    json_decref(notifier->destination);
    free(notifier);
}

/* A Retry-After outlasts a reload, unless the line's type or options have changed. */
static void note_destination(struct notifier *notifier) {
    const struct plugin_config *line = line_of(notifier);
    json_t *destination = json_pack("[o]", json_text(line->type));
    for (size_t i = 0; i < line->option_count; i++)
        json_array_append_new(destination,
                              json_textf("%s=%s", line->options[i].name, line->options[i].text));
    if (!json_equal(destination, notifier->destination))
        notifier->outbox.not_before_ms = 0;
    json_decref(notifier->destination);
    notifier->destination = destination;
}

void alarms_set_notifiers(struct alarms *alarms, struct helper_context context) {
    const struct config *config = &context.snapshot->config;
    alarms->helpers = context;
    list_each (link, &alarms->notifiers) {
        notifier_of(link)->line = SIZE_MAX;
    }
    for (size_t i = 0; i < config->notifier_count; i++) {
        struct notifier *notifier = find(alarms, config->notifiers[i].name);
        if (!notifier) {
            notifier = must(malloc(sizeof *notifier));
            *notifier = (struct notifier){.alarms = alarms, .id_prefix = random_number()};
            text_string(&TEXT_IN(notifier->name), config->notifiers[i].name);
            outbox_init(&notifier->outbox);
            list_append(&alarms->notifiers, &notifier->link);
        }
        notifier->line = i;
        outbox_reset_backoff(&notifier->outbox);
        note_destination(notifier);
    }
    list_each (link, &alarms->notifiers) {
        if (notifier_of(link)->line == SIZE_MAX)
            remove_notifier(notifier_of(link), "its Notify line has gone");
    }
}

static bool wants_executor(const struct plugin_config *line, const char *executor) {
    bool wants = !line->executors || !*executor;
    for (const char **name = line->executors; !wants && *name; name++) {
        json_t *text = json_text(*name);
        wants = eg_strcasecmp(json_string_value(text), executor) == 0;
        json_decref(text);
    }
    return wants;
}

/* A crash affects all executors, so its notice ignores a line's choice of executors. */
void notifiers_post(struct alarms *alarms, enum alarm_kind kind, json_t *notice) {
    list_each (link, &alarms->notifiers) {
        const struct plugin_config *line = line_of(notifier_of(link));
        if ((line->kinds & 1U << kind) &&
            (kind == ALARM_CRASH || wants_executor(line, json_text_at(notice, "executor"))))
            outbox_add(&notifier_of(link)->outbox, notice);
    }
}

json_t *alarms_describe_notifiers(struct alarms *alarms) {
    json_t *all = json_object();
    list_each (link, &alarms->notifiers) {
        const struct notifier *notifier = notifier_of(link);
        const struct outbox *outbox = &notifier->outbox;
        json_object_set_new(
            all, notifier->name,
            json_pack("{s:s, s:I, s:I, s:I, s:I, s:O*}", "type", line_of(notifier)->type, "queued",
                      (json_int_t)outbox_size(outbox), "dropped", (json_int_t)outbox->dropped,
                      "sent", (json_int_t)outbox->sent, "failed", (json_int_t)outbox->failed,
                      "last", notifier->last));
    }
    return all;
}

/* ---- Sending ---- */

static void log_outcome(const struct notifier *notifier, const struct helper_outcome *outcome) {
    const struct outbox *outbox = &notifier->outbox;
    char how[32] = "";
    if (outcome->retry_after_ms > 0)
        snprintf(how, sizeof how, " in %" PRId64 " s", (outcome->retry_after_ms + 999) / 1000);
    else if (outcome->is_refused && outbox->max_notices)
        snprintf(how, sizeof how, " with less in it");
    if (outcome->is_ok)
        log_core(outcome->extra_requests ? LEVEL_WARN : LEVEL_INFO,
                 "notifier \"%s\" has delivered: %s", notifier->name, outcome->answer);
    else if (notifier->test)
        log_core(LEVEL_WARN, "the trial of notifier \"%s\" has failed: %s", notifier->name,
                 outcome->answer);
    else
        log_core(LEVEL_ERROR,
                 "notifier \"%s\" has failed: %s; it is tried again%s, with notices waiting: %zu",
                 notifier->name, outcome->answer, how, outbox_size(outbox));
}

static void take_outcome(struct notifier *notifier) {
    const struct helper_outcome *outcome =
        notifier->delivery ? helper_review(notifier->delivery, 0) : NULL;
    if (!outcome)
        return;
    outbox_end(&notifier->outbox,
               (struct attempt){.is_delivered = outcome->is_ok,
                                .is_refused = outcome->is_refused,
                                .extra_requests = outcome->extra_requests,
                                .retry_after_ms = outcome->retry_after_ms},
               clock_ms());
    json_decref(notifier->last);
    notifier->last = json_pack("{s:I, s:b, s:s}", "time_ms", (json_int_t)clock_date_ms(), "ok",
                               outcome->is_ok, "answer", outcome->answer);
    if (notifier->test)
        give_result(notifier->test, notifier, line_of(notifier)->type, outcome->is_ok,
                    outcome->answer);
    log_outcome(notifier, outcome);
    helper_free(notifier->delivery);
    notifier->delivery = NULL;
    notifier->test = NULL;
}

static int64_t per_minute(const struct notifier *notifier) {
    const json_t *type = snapshot_type_of(notifier->alarms->helpers.snapshot, line_of(notifier));
    if (line_of(notifier)->per_minute)
        return line_of(notifier)->per_minute;
    return json_integer_at(type, "per_minute") > 0 ? json_integer_at(type, "per_minute")
                                                   : USUAL_PER_MINUTE;
}

/* Real notices go before a test, unless they are failing, which is when a test is needed. */
static void send_what_is_due(struct notifier *notifier) {
    struct outbox *outbox = &notifier->outbox;
    int64_t now_ms = clock_ms();
    if (notifier->delivery || !outbox_may_send(outbox, per_minute(notifier), now_ms))
        return;
    bool is_due = outbox_is_due(outbox, per_minute(notifier), now_ms);
    notifier->test = is_due && !outbox->pause_ms ? NULL : next_test(notifier);
    if (!is_due && !notifier->test)
        return;
    uint64_t serial = random_number();
    json_t *notices =
        notifier->test
            ? json_pack("[o]", wording_plain_notice("test", "a trial of the alarms",
                                                    "Nothing is wrong. This was sent by eagerctl "
                                                    "alarm-test."))
            : outbox_begin(outbox, &serial);
    char id[33];
    snprintf(id, sizeof id, "%016" PRIx64 "%016" PRIx64, notifier->id_prefix, serial);
    notifier->delivery = helper_start(&notifier->alarms->helpers, line_of(notifier),
                                      json_pack("{s:s, s:o}", "id", id, "notices", notices));
}

/* ---- Tests ---- */

static json_t *no_such_notifier(struct alarms *alarms, const char *name) {
    struct nearest nearest = {.wanted = name};
    list_each (link, &alarms->notifiers) {
        nearest_offer(&nearest, notifier_of(link)->name);
    }
    return json_textf("there is no Notify \"%s\"%s", name, nearest_hint(&nearest));
}

json_t *alarms_begin_test(struct alarms *alarms, const json_t *names, json_t **error) {
    if (list_empty(&alarms->notifiers)) {
        *error = json_text("the running server has no Notify line; add one, and reload");
        return NULL;
    }
    json_t *test = json_object(), *name;
    size_t index;
    json_array_foreach (names, index, name) {
        const struct notifier *notifier = find(alarms, json_text_of(name));
        if (!notifier) {
            *error = no_such_notifier(alarms, json_text_of(name));
            json_decref(test);
            return NULL;
        }
        json_object_set_new(test, notifier->name, json_null());
    }
    list_each (link, &alarms->notifiers) {
        if (json_array_size(names) == 0)
            json_object_set_new(test, notifier_of(link)->name, json_null());
    }
    json_array_append(alarms->tests, test);
    return test;
}

const char *alarms_test_awaits(json_t *test) {
    const char *name;
    json_t *result;
    json_object_foreach (test, name, result) {
        if (json_is_null(result))
            return name;
    }
    return NULL;
}

void alarms_deliver(struct alarms *alarms) {
    list_each (link, &alarms->notifiers) {
        take_outcome(notifier_of(link));
        send_what_is_due(notifier_of(link));
    }
    /* Forget the finished tests. No notifier points to one. */
    for (size_t i = json_array_size(alarms->tests); i-- > 0;)
        if (!alarms_test_awaits(json_array_get(alarms->tests, i)))
            json_array_remove(alarms->tests, i);
}

bool alarms_are_sending(struct alarms *alarms, int64_t within_ms) {
    list_each (link, &alarms->notifiers) {
        const struct helper *delivery = notifier_of(link)->delivery;
        if (delivery && helper_age_ms(delivery) < within_ms)
            return true;
    }
    return false;
}

void notifiers_free(struct alarms *alarms) {
    list_each (link, &alarms->notifiers) {
        remove_notifier(notifier_of(link), "the server has stopped");
    }
}
