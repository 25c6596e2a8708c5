/* Error responses that the server makes itself. */
#pragma once

#include "servlet/request/request.h"

/* Replaces whatever response there is with the server's own. */
void response_refuse(struct eg_request *request, struct refusal refusal);
/* Replaces the response with that of the last eg_error. */
void response_send_error(struct eg_request *request);
/* Copies the `earlier` headers to an error response, except those that describe the old body. */
void response_keep_headers(struct eg_request *request, const struct headers *earlier);

/* Logs a module's failed `result` after the words `who`, and sets the matching error response. */
void response_from_failure(struct eg_request *request, int result, const char *who);
extern const char FILTER_RETURNED[]; /* the `who` for a filter, which gets a hint of its own */
