/* Starts a generation's process. */
#pragma once

#include "supervisor/children/child.h"

/* Adds the child to `supervisor->children`. It loads the snapshot, and then waits to be told to
 * serve. NULL with diagnostics on failure. */
struct child *launch_generation(struct supervisor *supervisor, struct snapshot *snapshot,
                                const struct descriptors *descriptors, struct diagnostics *diag);
