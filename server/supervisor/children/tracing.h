/* Has a tracer process take stacks of a child's threads. */
#pragma once

#include "supervisor/children/child.h"

/* `threads` is the array given to tracing_start, with "frames" or a "problem" added to each. */
typedef void trace_callback(struct child *child, json_t *threads, void *argument);

/* Takes `threads`: [{"tid", "registers"?, and whatever the caller wants back}]. Calls `done`
 * exactly once, in a later iteration of the loop, and a review follows. The child is not freed
 * before then. */
void tracing_start(struct child *child, json_t *threads, trace_callback *done, void *argument);
