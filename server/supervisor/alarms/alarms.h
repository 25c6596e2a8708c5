/* Alarms: raises and clears them from what the supervisor passes in, and delivers their notices to
 * the Notify lines. The rest of the supervisor includes only this header of the folder. */
#pragma once

#include "supervisor/settings/layers.h"
#include "supervisor/spawn/helper.h"

struct alarms;

struct alarms *alarms_new(void);
/* Waits for no delivery, logs what is lost, and fails the tests that are under way. */
void alarms_free(struct alarms *alarms);

/* After the config or a live setting has changed. `changes`, as in layers.h, feed SettingsAlarm. */
void alarms_set_rules(struct alarms *alarms, struct layers *layers, const json_t *changes);

/* ---- Events, which the next alarms_tick acts on ---- */

/* Counts the rejections and timeouts in a generation's load sample. */
void alarms_note_load_sample(struct alarms *alarms, json_t *sample);
/* `executor` is "" if it is not known. */
void alarms_note_crash(struct alarms *alarms, const char *executor, const char *summary);
/* A respawn has failed, so the crash is notified again at once. */
void alarms_note_outage(struct alarms *alarms);
void alarms_note_failed_reload(struct alarms *alarms, const char *cause);
/* A config centre's value has been refused. */
void alarms_note_refusal(struct alarms *alarms, const char *cause);

/* The state of the server at one moment. All of it is borrowed. */
struct server_health {
    json_t *load_samples;         /* an array: the latest of each running generation */
    const json_t *serving_sample; /* the serving generation's element of that array, or NULL */
    bool is_down;                 /* no generation serves, and the server is not stopping */
    bool has_outage;              /* it is down, and a respawn has failed */
    bool reload_has_failed, centre_value_is_refused;
    int64_t centres_down;
    const char *centre_errors; /* a line for each centre that is down */
};

/* Raises and clears alarms, logs their notices, and queues them for delivery. */
void alarms_tick(struct alarms *alarms, const struct server_health *health);

/* For the status report: {"open", "recent", "raised"}. `has_outage` is as above. */
json_t *alarms_describe(struct alarms *alarms, bool has_outage);

/* ---- Delivery ---- */

/* After a deploy has succeeded: takes the Notify lines from the context's snapshot. */
void alarms_set_notifiers(struct alarms *alarms, struct helper_context context);

/* Collects the outcomes of deliveries, and starts those that are due. */
void alarms_deliver(struct alarms *alarms);
/* Whether a delivery is under way that began within the last `within_ms`. */
bool alarms_are_sending(struct alarms *alarms, int64_t within_ms);

/* Queues a test message for each Notify line in the array `names`, or for all if it is empty.
 * Returns a reference to {NAME: null}, in which alarms_deliver later replaces each null with
 * {"type", "ok", "answer"}. Or returns NULL and sets `*error` to a new string. */
json_t *alarms_begin_test(struct alarms *alarms, const json_t *names, json_t **error);
/* The name of a notifier whose result is still missing, or NULL if the test is finished. */
const char *alarms_test_awaits(json_t *test);

/* For the status report: {NAME: {"type", "queued", "dropped", "sent", "failed", "last"}}. */
json_t *alarms_describe_notifiers(struct alarms *alarms);
