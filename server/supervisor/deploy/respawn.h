/* Respawns: replaces a serving generation that has failed, from the current snapshot. */
#pragma once

#include "supervisor/children/child.h"

/* Call it as a graceful stop begins. If no generation serves, it starts one for the requests that
 * wait in the relay and the listen backlogs. */
void respawn_before_stop(struct supervisor *supervisor);

void respawn_review(struct supervisor *supervisor);
