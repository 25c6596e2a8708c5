/* `eagerctl set` and `eagerctl reset`. */
#pragma once

#include "supervisor/settings/layers.h"

/* `request` is {"type": "set" or "reset", "executor", "words": [...]}. Returns the changes; or NULL
 * with diagnostics, and then nothing has changed. */
json_t *set_command_apply(struct layers *layers, const json_t *request, struct diagnostics *diag);
