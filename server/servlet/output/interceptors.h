/* Calls the head hooks and the encoders of a location's interceptors. The arrive hooks are a phase
 * in pipeline/phases.c. */
#pragma once

#include "servlet/request/request.h"

struct encoding;

/* Call this once no module can respond any more. It runs the head hooks, and encodes the body or
 * starts to. It may block. */
void interceptors_complete(struct eg_request *request);

/* For eg_stream, once the response is set. `*encoding` may be NULL, and goes to the async context.
 * After an error the request has no response. */
int interceptors_begin_stream(struct eg_request *request, struct encoding **encoding);

/* Runs the head hooks, unless the response has been through them. Any thread. */
void interceptors_finalize(struct eg_request *request);
