/* Starts a front's process. */
#pragma once

#include "supervisor/children/front_child.h"

/* Adds the front to `supervisor->fronts`, and has it load the snapshot as the config of that
 * serial. NULL with diagnostics on failure. */
struct front_child *launch_front(struct supervisor *supervisor, struct snapshot *snapshot,
                                 const struct descriptors *descriptors, unsigned serial,
                                 struct diagnostics *diag);
