/* The filter chain: a request's mapper, filters and handler, each running inside the one before. */
#pragma once

#include "servlet/request/request.h"

/* Runs the next stage of the chain, which leaves a response or an async context. */
void chain_run_next(struct eg_request *request);

/* Finishes the task of a handler that has crashed. The request's cleanups do not run. */
void chain_abandon(struct eg_request *request);
