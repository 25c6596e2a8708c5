/* Requests that no module's route takes. */
#pragma once

#include "servlet/request/request.h"

/* Sets the response. Any thread. */
void no_route_answer(struct eg_request *request);

/* The route of the site's `core_mount`. Its handler gives the same answer inside the filters. */
extern const struct route no_route;
