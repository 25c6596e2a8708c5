/* Error responses that the server makes itself. */
#pragma once

#include "servlet/request/request.h"

/* Replaces whatever response there is with the server's own. */
void response_refuse(struct eg_request *request, struct refusal refusal);
/* Replaces the response with that of the last eg_error. */
void response_send_error(struct eg_request *request);
/* Adds to a response of the server's own those of an earlier one's headers that do not describe its
 * body. */
void response_keep_headers(struct eg_request *request, const struct headers *earlier);

/* Logs a result that is no success, after the words `who`, and makes the response fit it. */
void response_from_failure(struct eg_request *request, int result, const char *who);
extern const char FILTER_RETURNED[]; /* the `who` for a filter, which gets a hint of its own */
