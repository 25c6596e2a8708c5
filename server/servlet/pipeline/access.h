/* Decides by a location's Require lines whether a request may come in. */
#pragma once

#include "config/config.h"
#include "servlet/request/request.h"

/* By the built-in providers, so any thread may. A request that is denied gets its response. */
enum access access_judge(struct eg_request *request);

/* On the worker of a request left undecided. If no provider lets it in, it gets its response. */
bool access_ask_providers(struct eg_request *request);

/* For a request left undecided: whether all its providers can do without the body. Any thread. */
bool access_precedes_body(const struct eg_request *request);
