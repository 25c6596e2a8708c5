/* Keeps a watcher process running for a centre: fails over, backs off, and takes in what it reports. */
#pragma once

#include "supervisor/centres/centre.h"

/* After the centre's line has been set. A new watcher process has the new module, options and log. */
void following_renew(struct centre *centre);

void following_review(struct supervisor *supervisor, struct centre *centre);

void following_stop(struct centre *centre);
