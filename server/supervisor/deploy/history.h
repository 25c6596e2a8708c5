/* The latest deploys and notices, for the status report. */
#pragma once

#include "supervisor/state.h"

/* `generation` is 0 if it has failed. */
void deploy_history_add(struct supervisor *supervisor, const char *kind, unsigned generation,
                        const char *text);
