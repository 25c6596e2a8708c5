/* The routes' and jobs' part of the report, which MaxReportedRoutes bounds. Main thread only. */
#pragma once

#include "generation/generation.h"

/* Lasts for one report. */
struct route_listing {
    struct generation *generation;
    bool *is_unlisted; /* by lane */
};

struct route_listing routes_begin(struct generation *generation);

/* An executor's "routes". `executor` is NULL for a module's pool, which has none. */
json_t *routes_describe(struct route_listing *listing, struct executor *executor);
json_t *routes_describe_responses(struct route_listing *listing);

/* Returns how many routes and jobs were described without their own name. */
int64_t routes_end(struct route_listing *listing);
