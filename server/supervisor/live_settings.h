/* Changes to executors' settings while the server runs, by `eagerctl set` or by a config centre. */
#pragma once

#include "supervisor/control/client.h"

/* Queues a set or reset request. */
void live_settings_add_command(struct client *client, json_t *request);

/* Each applies the changes that wait, and sends the new settings to the generations. */
void live_settings_review_commands(struct supervisor *supervisor);
void live_settings_review_centres(struct supervisor *supervisor);
