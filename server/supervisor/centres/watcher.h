/* Keeps a watcher process running for a centre: fails over, backs off, and collects its values. */
#pragma once

#include "supervisor/centres/centre.h"

/* Call it after `centre->line` has been set. The next review starts a watcher process with the new
 * module, options and log. */
void watcher_restart(struct centre *centre);

void watcher_review(struct centre *centre, const struct helper_context *context);

void watcher_stop(struct centre *centre);
