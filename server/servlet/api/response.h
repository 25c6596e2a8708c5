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
/* False for HEAD, and for a status that has no body. */
bool response_sends_body(const struct eg_request *request);
