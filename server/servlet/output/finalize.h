/* The last steps before a response is sent. */
#pragma once

#include "servlet/output/interceptors.h"

/* For when no module will respond any more: runs the cleanups and settles the files. It may block.
 */
void request_complete(struct eg_request *request);

/* For the protocol, just before it encodes a response that is not a stream's. It gives the
 * interceptors the server's own responses; a module's have been to them already. Any thread. */
static inline void response_finalize(struct eg_request *request) {
    if (request->site && request->site->scopes.by_location)
        interceptors_finalize(request);
}
