/* Decides by a location's Require lines whether a request may come in. */
#pragma once

#include "config/config.h"
#include "servlet/request/request.h"

/* Asks only the built-in providers. A request that is denied gets its response. Any thread. */
enum access access_judge(struct eg_request *request);

/* Asks the modules' providers about an undecided request, on its worker. If none grants access, the
 * request gets its response. */
bool access_ask_providers(struct eg_request *request);

/* Whether all providers of an undecided request can do without the body. Any thread. */
bool access_precedes_body(const struct eg_request *request);
