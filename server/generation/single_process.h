/* eagerd -X: one process with no supervisor, for gdb and valgrind. */
#pragma once

#include "config/config.h"

/* Serves until it is stopped, or reports why it cannot. */
void single_run(const struct config *config, struct diagnostics *diag);
