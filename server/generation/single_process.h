/* eagerd -X: one process with no supervisor, for gdb and valgrind. */
#pragma once

#include "config/config.h"

/* Serves until the process is stopped, or adds to `diag` why it cannot serve. */
void single_run(const struct config *config, struct diagnostics *diag);
