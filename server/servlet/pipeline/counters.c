/* Adds a response to the counters of its route. */
#include "servlet/pipeline/counters.h"

#include "servlet/pipeline/no_route.h"

void site_count_response(struct site *site, const struct eg_request *request, bool is_answered,
                         uint64_t bytes) {
    const struct eg_mount *mount = request->route ? request->mount : &site->core_mount;
    const struct route *route = request->route ? request->route : &no_route;
    struct route_counters *counters = &site->route_counters[mount->first_lane + route->number];
    int class = is_answered ? request->response.status / 100 : CLASS_UNANSWERED;
    atomic_store_explicit(&counters->route, route->label, memory_order_relaxed);
    atomic_fetch_add_explicit(&counters->by_class[class], 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&counters->bytes, (int64_t)bytes, memory_order_relaxed);
}
