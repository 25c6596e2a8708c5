/* `eagerctl set` and `reset`, and how any live change reaches the generations. */
#pragma once

#include "supervisor/control/client.h"

/* The request is {"type": "set" or "reset", "executor", "words": [...]}. */
void tuning_add(struct client *client, json_t *request);
void tuning_review(struct supervisor *supervisor);

/* While this is so, no layer may change. */
bool tuning_must_wait(struct supervisor *supervisor);
/* After one has. `changes` are as from layers.h. */
void tuning_publish(struct supervisor *supervisor, const json_t *changes);
