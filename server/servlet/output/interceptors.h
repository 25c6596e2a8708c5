/* Calls the interceptors of a request's location. */
#pragma once

#include "servlet/request/request.h"

struct encoding;

/* For when no module will respond any more: runs the head hooks, and encodes the body or has that
 * begun. It may block. */
void interceptors_complete(struct eg_request *request);

/* For eg_stream, with the response set. `*encoding` is for the async context, and may be NULL.
 * After an error there is no response. */
int interceptors_begin_stream(struct eg_request *request, struct encoding **encoding);

/* Runs the head hooks, unless the response has been through them. Any thread. */
void interceptors_finalize(struct eg_request *request);
