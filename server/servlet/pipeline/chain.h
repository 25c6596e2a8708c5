/* The filter chain: a request's mapper, filters and handler, each running inside the one before. */
#pragma once

#include "servlet/request/request.h"

/* Runs the request's next stage, which leaves a response or an async context. */
void chain_run_next(struct eg_request *request);

/* Answers 500 in the name of a handler that has crashed. Its cleanups do not run. The response is
 * made in `memory`, which must last. */
void chain_abandon(struct eg_request *request, void *memory, size_t size);
