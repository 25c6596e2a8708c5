/* Sees to it that one generation serves. */
#pragma once

#include "supervisor/children/child.h"

/* Makes the child the serving one, and retires whichever served or was about to. */
void succession_install(struct supervisor *supervisor, struct child *child, bool empty_backlogs);

/* As a graceful stop begins. If no generation serves, one is started all the same, for the requests
 * that wait in the relay and the backlogs. */
void succession_cover_stop(struct supervisor *supervisor);

/* Replaces a serving generation that has failed, from the current snapshot. */
void succession_review(struct supervisor *supervisor);
