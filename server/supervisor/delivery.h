/* One attempt to send a message, by a courier process. */
#pragma once

#include "supervisor/state.h"

struct delivery;

/* Called once, later, unless the delivery is abandoned first. */
typedef void delivery_callback(void *argument, bool is_delivered, const char *answer);

/* For that Notify line of the current config. Takes `notices`. */
struct delivery *delivery_start(struct supervisor *supervisor, size_t line, const char *id,
                                json_t *notices, delivery_callback *done, void *argument);

/* Ends its process, and waits for that. */
void delivery_abandon(struct delivery *delivery);
