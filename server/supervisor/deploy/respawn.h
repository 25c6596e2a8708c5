/* Respawns: replaces a serving generation or a front that has failed, from the current snapshot. */
#pragma once

#include "supervisor/children/child.h"

/* Call it as a graceful stop begins. If no generation or no front serves, it starts one for the
 * requests that wait in the front and in the listen backlogs. */
void respawn_before_stop(struct supervisor *supervisor);

void respawn_review(struct supervisor *supervisor);
