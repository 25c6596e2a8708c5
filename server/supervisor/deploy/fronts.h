/* Keeps the fronts in step with the server: each has the current config, and sends its requests to
 * the serving generation. Deploys, crashes and stops change only the supervisor's state, and the
 * review here sends the commands that follow from it. */
#pragma once

#include "supervisor/children/front_child.h"

void fronts_review(struct supervisor *supervisor);

/* A front that has yet to obey what the current state asks of it, or NULL. */
const struct front_child *fronts_find_lagging(const struct supervisor *supervisor);

/* Makes the front the one that accepts. Any other retires. */
void fronts_promote(struct front_child *front);

/* Links each front that serves, but `except`, to a generation that is about to be told to serve. */
void fronts_connect(struct child *generation, const struct front_child *except);
/* Whether no front still needs a link to the generation. */
bool fronts_are_connected(const struct child *generation);

/* Call it as a stop begins, and again if it becomes a stop at once. */
void fronts_stop(struct supervisor *supervisor, bool at_once);
