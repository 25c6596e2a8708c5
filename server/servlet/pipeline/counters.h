/* Counts each route's responses. */
#pragma once

#include "servlet/request/request.h"

enum {
    CLASS_UNANSWERED = 0,
    FIRST_CLASS = 2, /* 2xx */
    LAST_CLASS = 5,
};

/* One route's counters. Any thread. They fill a cache line, so that routes do not contend. */
struct route_counters {
    _Alignas(64) const char *_Atomic route; /* NULL until the first response */
    _Atomic int64_t by_class[LAST_CLASS + 1], bytes;
};

/* For the protocol, once it is done with the request. Any thread. */
void site_count_response(struct site *site, const struct eg_request *request, bool is_answered,
                         uint64_t bytes);
