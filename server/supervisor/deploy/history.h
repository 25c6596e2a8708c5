/* The latest deploys, for the status report. */
#pragma once

#include "supervisor/state.h"

/* `generation` is 0 for a deploy that has failed. */
void deploy_history_add(struct supervisor *supervisor, const char *kind, unsigned generation,
                        const char *text);
