/* Judges a client by a location's Require lines, without asking any module. Any thread. */
#pragma once

#include "servlet/request/request.h"

enum access {
    ACCESS_GRANTED,
    ACCESS_DENIED,
    ACCESS_UNDECIDED, /* a module's provider must be asked */
};

/* The locations whose Require lines must all grant access. The first is nearly always NULL. */
struct require_locations {
    const struct location_config *each[2];
};

static inline struct require_locations require_locations(const struct location_config *location,
                                                         size_t path_size) {
    return (struct require_locations){{location_outer_guard(location, path_size), location}};
}

/* `location` may be NULL. */
enum access require_judge(const struct eg_request *request, const struct location_config *location);

/* Whether the client is known to have access to a path of that location, without a further question
 * to a provider. */
bool require_is_known_at(const struct eg_request *request, const struct location_config *location,
                         size_t path_size);
