/* Decides by a location's Require lines whether a request may come in. */
#pragma once

#include "config/config.h"
#include "servlet/request/request.h"

enum access {
    ACCESS_GRANTED,
    ACCESS_DENIED,
    ACCESS_UNDECIDED, /* it takes access_ask_providers */
};

/* Finds the provider of each line that names a module's, and has it check the words. */
void access_bind(struct site *site, struct diagnostics *diag);

/* After access_bind: the module whose provider the line names, or NULL. */
const struct eg_module *access_module_of(const struct site *site, const struct requirement *line);

/* By the built-in providers, so any thread may. A request that is denied gets its response. */
enum access access_judge(struct eg_request *request);

/* On the worker of a request left undecided. If no provider lets it in, it gets its response. */
bool access_ask_providers(struct eg_request *request);

/* For a request left undecided: whether all its providers can do without the body. Any thread. */
bool access_precedes_body(const struct eg_request *request);

/* Whether the client is known to be let in at a path of that location, with no provider asked. Any
 * thread. */
bool access_is_known_at(const struct eg_request *request, const struct location_config *location,
                        size_t path_size);
