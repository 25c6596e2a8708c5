/* Sees to it that one generation serves. */
#pragma once

#include "supervisor/children/child.h"

/* As a graceful stop begins. If no generation serves, one is started all the same, for the requests
 * that wait in the relay and the backlogs. */
void respawn_before_stop(struct supervisor *supervisor);

/* Replaces a serving generation that has failed, from the current snapshot. */
void respawn_review(struct supervisor *supervisor);
