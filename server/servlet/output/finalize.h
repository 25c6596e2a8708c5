/* The last steps before a response is sent. */
#pragma once

#include "servlet/output/interceptors.h"

/* Call this once no module can respond any more. It runs the cleanups and the interceptors, and
 * closes the files that are no longer needed. It may block. */
void request_complete(struct eg_request *request);

/* For the dispatcher, just before it encodes a response that is not streamed. Runs the head hooks
 * on the server's own responses; a module's response has been through them already. Any thread. */
static inline void response_finalize(struct eg_request *request) {
    if (request->site && request->site->scopes.by_location)
        interceptors_finalize(request);
}
