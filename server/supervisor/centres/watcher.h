/* Keeps a watcher process running for a centre: fails over, backs off, and takes in what it
 * reports. */
#pragma once

#include "supervisor/centres/centre.h"

/* After the centre's line has been set. A new watcher process has the new module, options and log.
 */
void watcher_restart(struct centre *centre);

void watcher_review(struct centre *centre, const struct helper_context *context);

void watcher_stop(struct centre *centre);
