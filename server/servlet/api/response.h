/* Builds a response, for the eg_ functions and for the server itself. */
#pragma once

#include "servlet/request/request.h"

extern const char PLAIN_TEXT[]; /* the Content-Type */

/* Adds a header without checks or copies. False when memory runs out. */
bool response_add_header(struct eg_request *request, const char *name, const char *value);

/* These two return 0 or an EG_E* code. `body` must last as long as the request; a NULL body gives
 * EG_ENOMEM. */
int response_may_set(struct eg_request *request, int status);
int response_set(struct eg_request *request, int status, const char *content_type, const char *body,
                 size_t size);
/* Copies a body for response_set, within MaxBufferedResponses. NULL when memory runs out. It may
 * block. */
const char *response_copy_body(struct eg_request *request, const void *data, size_t size);

static inline bool response_sends_body(const struct eg_request *request) {
    return has_response_body(request->method, request->response.status);
}
