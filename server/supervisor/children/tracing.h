/* Has a tracer process take stacks of a child's threads. */
#pragma once

#include "supervisor/children/child.h"

/* `threads` is the array that was asked for, with "frames" or a "problem" added to each. */
typedef void trace_callback(struct child *child, json_t *threads, void *argument);

/* Takes `threads`: [{"tid", "registers"?, and whatever the caller wants back}]. It calls `done`
 * exactly once, from a later turn of the loop, and a review follows. The child lasts until then. */
void tracing_start(struct child *child, json_t *threads, trace_callback *done, void *argument);
