/* Gets notices to the notifiers: a queue for each Notify line, and `eagerctl alarm-test`. */
#pragma once

#include "config/features/executors/alarm_kinds.h"
#include "supervisor/control/client.h"

/* After the current config has changed. */
void notifying_adopt(struct supervisor *supervisor);

/* Shares the notice with each line that wants it. */
void notifying_post(struct supervisor *supervisor, enum alarm_kind kind, json_t *notice);

/* `names` is an array of lines' names, or empty for all. */
void notifying_test(struct client *client, const json_t *names);

void notifying_review(struct supervisor *supervisor);

/* For the status: {NAME: {"type", "queued", "dropped", "sent", "failed", "last"}}. */
json_t *notifying_describe(struct supervisor *supervisor);

/* It waits for no delivery, and logs what is lost. */
void notifying_close(struct supervisor *supervisor);

/* Whether an attempt is under way that began less than that long ago. */
bool notifying_is_sending(struct supervisor *supervisor, int64_t within_ms);
