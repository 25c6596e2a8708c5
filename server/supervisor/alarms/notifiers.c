/* A line's queue is kept by its name, so a reload that mends an address delivers what has waited.
 */
#include "supervisor/alarms/notifiers.h"

#include "supervisor/alarms/outbox.h"
#include "supervisor/alarms/wording.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/must.h"
#include "base/nearest.h"
#include "eagerd.h"
#include "supervisor/spawn/helper.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    USUAL_PER_MINUTE = 60
};

/* An alarm-test. */
struct trial {
    struct list link;
    struct client *client;
    json_t *results; /* by the line's name; null until it has one */
};

struct recipient {
    struct supervisor *supervisor;
    struct list link;
    size_t line; /* in the current config */
    char name[40];
    uint64_t key; /* the random half of its messages' ids */
    struct outbox outbox;
    struct helper *delivery; /* under way, or NULL */
    struct trial *trial;     /* that it is for, or NULL */
    json_t *last;            /* its outcome, or NULL */
    json_t *destination;     /* the line's type and options, as written */
};

static struct recipient *recipient_of(struct list *link) {
    return container_of(link, struct recipient, link);
}

static struct trial *trial_of(struct list *link) {
    return container_of(link, struct trial, link);
}

static const struct plugin_config *line_of(const struct recipient *recipient) {
    return &recipient->supervisor->current->config.notifiers[recipient->line];
}

static struct recipient *find(struct supervisor *supervisor, const char *name) {
    list_each (link, &supervisor->recipients) {
        if (eg_strcasecmp(recipient_of(link)->name, name) == 0)
            return recipient_of(link);
    }
    return NULL;
}

static uint64_t random_number(void) {
    uint64_t number = (uint64_t)clock_us();
    uv_random(NULL, NULL, &number, sizeof number, 0, NULL);
    return number;
}

/* ---- The lines ---- */

static bool is_awaited(const struct trial *trial, const struct recipient *recipient) {
    return json_is_null(json_object_get(trial->results, recipient->name));
}

static void give_result(struct trial *trial, const struct recipient *recipient, const char *type,
                        bool is_delivered, const char *answer) {
    json_object_set_new(
        trial->results, recipient->name,
        json_pack("{s:s, s:b, s:s}", "type", type, "ok", is_delivered, "answer", answer));
}

static void dismiss(struct recipient *recipient, const char *why) {
    size_t lost = outbox_size(&recipient->outbox);
    if (recipient->delivery)
        helper_free(recipient->delivery);
    if (lost > 0)
        log_core(LEVEL_WARN, "notifier \"%s\": %s, with notices undelivered: %zu", recipient->name,
                 why, lost);
    list_each (link, &recipient->supervisor->trials) {
        if (is_awaited(trial_of(link), recipient))
            give_result(trial_of(link), recipient, "", false, why);
    }
    list_remove(&recipient->link);
    outbox_free(&recipient->outbox);
    json_decref(recipient->last);
    json_decref(recipient->destination);
    free(recipient);
}

/* A Retry-After outlasts a reload, unless the line may now lead elsewhere. */
static void note_destination(struct recipient *recipient) {
    const struct plugin_config *line = line_of(recipient);
    json_t *destination = json_pack("[o]", json_text(line->type));
    for (size_t i = 0; i < line->option_count; i++)
        json_array_append_new(destination,
                              json_textf("%s=%s", line->options[i].name, line->options[i].text));
    if (!json_equal(destination, recipient->destination))
        recipient->outbox.not_before_ms = 0;
    json_decref(recipient->destination);
    recipient->destination = destination;
}

void notifying_adopt(struct supervisor *supervisor) {
    const struct config *config = &supervisor->current->config;
    list_each (link, &supervisor->recipients) {
        recipient_of(link)->line = SIZE_MAX;
    }
    for (size_t i = 0; i < config->notifier_count; i++) {
        struct recipient *recipient = find(supervisor, config->notifiers[i].name);
        if (!recipient) {
            recipient = must(malloc(sizeof *recipient));
            *recipient = (struct recipient){.supervisor = supervisor, .key = random_number()};
            text_string(&TEXT_IN(recipient->name), config->notifiers[i].name);
            outbox_init(&recipient->outbox);
            list_append(&supervisor->recipients, &recipient->link);
        }
        recipient->line = i;
        outbox_start_afresh(&recipient->outbox);
        note_destination(recipient);
    }
    list_each (link, &supervisor->recipients) {
        if (recipient_of(link)->line == SIZE_MAX)
            dismiss(recipient_of(link), "its Notify line has gone");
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

/* A crash ends every executor's generation. */
void notifying_post(struct supervisor *supervisor, enum alarm_kind kind, json_t *notice) {
    list_each (link, &supervisor->recipients) {
        const struct plugin_config *line = line_of(recipient_of(link));
        if ((line->kinds & 1U << kind) &&
            (kind == ALARM_CRASH || wants_executor(line, json_text_at(notice, "executor"))))
            outbox_add(&recipient_of(link)->outbox, notice);
    }
}

json_t *notifying_describe(struct supervisor *supervisor) {
    json_t *all = json_object();
    list_each (link, &supervisor->recipients) {
        const struct recipient *recipient = recipient_of(link);
        const struct outbox *outbox = &recipient->outbox;
        json_object_set_new(
            all, recipient->name,
            json_pack("{s:s, s:I, s:I, s:I, s:I, s:O*}", "type", line_of(recipient)->type, "queued",
                      (json_int_t)outbox_size(outbox), "dropped", (json_int_t)outbox->dropped,
                      "sent", (json_int_t)outbox->sent, "failed", (json_int_t)outbox->failed,
                      "last", recipient->last));
    }
    return all;
}

/* ---- Sending ---- */

static void log_outcome(const struct recipient *recipient, const struct helper_outcome *outcome) {
    const struct outbox *outbox = &recipient->outbox;
    char how[32] = "";
    if (outcome->retry_after_ms > 0)
        snprintf(how, sizeof how, " in %" PRId64 " s", (outcome->retry_after_ms + 999) / 1000);
    else if (outcome->is_refused && outbox->max_notices)
        snprintf(how, sizeof how, " with less in it");
    if (outcome->is_ok)
        log_core(outcome->extra_requests ? LEVEL_WARN : LEVEL_INFO,
                 "notifier \"%s\" has delivered: %s", recipient->name, outcome->answer);
    else if (recipient->trial)
        log_core(LEVEL_WARN, "the trial of notifier \"%s\" has failed: %s", recipient->name,
                 outcome->answer);
    else
        log_core(LEVEL_ERROR,
                 "notifier \"%s\" has failed: %s; it is tried again%s, with notices waiting: %zu",
                 recipient->name, outcome->answer, how, outbox_size(outbox));
}

static void take_outcome(struct recipient *recipient) {
    const struct helper_outcome *outcome =
        recipient->delivery ? helper_review(recipient->delivery, 0) : NULL;
    if (!outcome)
        return;
    outbox_end(&recipient->outbox,
               (struct attempt){.is_delivered = outcome->is_ok,
                                .is_refused = outcome->is_refused,
                                .extra_requests = outcome->extra_requests,
                                .retry_after_ms = outcome->retry_after_ms},
               clock_ms());
    json_decref(recipient->last);
    recipient->last = json_pack("{s:I, s:b, s:s}", "time_ms", (json_int_t)clock_date_ms(), "ok",
                                outcome->is_ok, "answer", outcome->answer);
    if (recipient->trial)
        give_result(recipient->trial, recipient, line_of(recipient)->type, outcome->is_ok,
                    outcome->answer);
    log_outcome(recipient, outcome);
    helper_free(recipient->delivery);
    recipient->delivery = NULL;
    recipient->trial = NULL;
}

static int64_t per_minute(const struct recipient *recipient) {
    const json_t *type = snapshot_type_of(recipient->supervisor->current, line_of(recipient));
    if (line_of(recipient)->per_minute)
        return line_of(recipient)->per_minute;
    return json_integer_at(type, "per_minute") > 0 ? json_integer_at(type, "per_minute")
                                                   : USUAL_PER_MINUTE;
}

static struct trial *first_trial_for(const struct recipient *recipient) {
    list_each (link, &recipient->supervisor->trials) {
        if (is_awaited(trial_of(link), recipient))
            return trial_of(link);
    }
    return NULL;
}

/* Real notices go first, unless they are failing: that is when a trial is needed. */
static void send_what_is_due(struct recipient *recipient) {
    struct outbox *outbox = &recipient->outbox;
    int64_t now_ms = clock_ms();
    if (recipient->delivery || !outbox_may_send(outbox, per_minute(recipient), now_ms))
        return;
    bool is_due = outbox_is_due(outbox, per_minute(recipient), now_ms);
    recipient->trial = is_due && !outbox->pause_ms ? NULL : first_trial_for(recipient);
    if (!is_due && !recipient->trial)
        return;
    uint64_t serial = random_number();
    json_t *notices =
        recipient->trial
            ? json_pack("[o]", wording_plain_notice("test", "a trial of the alarms",
                                                    "Nothing is wrong. This was sent by eagerctl "
                                                    "alarm-test."))
            : outbox_begin(outbox, &serial);
    char id[33];
    snprintf(id, sizeof id, "%016" PRIx64 "%016" PRIx64, recipient->key, serial);
    recipient->delivery = helper_start(recipient->supervisor, line_of(recipient),
                                       json_pack("{s:s, s:o}", "id", id, "notices", notices));
}

/* ---- Trials ---- */

static bool choose(struct client *client, const char *name, json_t *results) {
    struct nearest nearest = {.wanted = name};
    const struct recipient *recipient = find(client->supervisor, name);
    if (recipient)
        return json_object_set_new(results, recipient->name, json_null()) == 0;
    list_each (link, &client->supervisor->recipients) {
        nearest_offer(&nearest, recipient_of(link)->name);
    }
    json_t *cause = json_textf("there is no Notify \"%s\"%s", name, nearest_hint(&nearest));
    client_fail(client, json_string_value(cause));
    json_decref(cause);
    return false;
}

void notifying_test(struct client *client, const json_t *names) {
    struct supervisor *supervisor = client->supervisor;
    if (list_empty(&supervisor->recipients)) {
        client_fail(client, "the running server has no Notify line; add one, and reload");
        return;
    }
    json_t *results = json_object(), *name;
    size_t index;
    json_array_foreach (names, index, name) {
        if (!choose(client, json_is_string(name) ? json_string_value(name) : "", results)) {
            json_decref(results);
            return;
        }
    }
    list_each (link, &supervisor->recipients) {
        if (json_array_size(names) == 0)
            choose(client, recipient_of(link)->name, results);
    }
    struct trial *trial = must(malloc(sizeof *trial));
    *trial = (struct trial){.client = client, .results = results};
    list_append(&supervisor->trials, &trial->link);
}

static void conclude_if_whole(struct trial *trial) {
    const char *name;
    json_t *result;
    json_object_foreach (trial->results, name, result) {
        if (json_is_null(result)) {
            client_note(trial->client, "notifier \"%s\": its turn, or its answer", name);
            return;
        }
    }
    client_answer(trial->client, json_pack("{s:o}", "notifiers", trial->results));
    list_remove(&trial->link);
    free(trial);
}

static void conclude_trials(struct supervisor *supervisor) {
    list_each (link, &supervisor->trials) {
        conclude_if_whole(trial_of(link));
    }
}

void notifying_review(struct supervisor *supervisor) {
    list_each (link, &supervisor->recipients) {
        take_outcome(recipient_of(link));
        send_what_is_due(recipient_of(link));
    }
    conclude_trials(supervisor);
}

bool notifying_is_sending(struct supervisor *supervisor, int64_t within_ms) {
    list_each (link, &supervisor->recipients) {
        const struct helper *delivery = recipient_of(link)->delivery;
        if (delivery && helper_age_ms(delivery) < within_ms)
            return true;
    }
    return false;
}

void notifying_close(struct supervisor *supervisor) {
    list_each (link, &supervisor->recipients) {
        dismiss(recipient_of(link), "the server has stopped");
    }
    conclude_trials(supervisor);
}
