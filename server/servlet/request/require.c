/* The built-in Require providers: all, local and ip. */
#include "servlet/request/require.h"

#include "servlet/request/peer.h"

/* "Require ip 127.0.0.1" means "Require local", so it does not admit a local proxy's clients. */
static bool holds_client(const struct subnet *subnet, const struct eg_request *request) {
    return subnet_holds(subnet, &request->peer) &&
           (!request->client_is_unknown || subnet->bits == 0) &&
           (!subnet_is_localhost(subnet) || peer_is_local(request));
}

static bool admits(const struct requirement *line, const struct eg_request *request) {
    for (size_t i = 0; i < line->subnet_count; i++)
        if (holds_client(&line->subnets[i], request))
            return true;
    return line->kind == REQUIRE_ANYBODY || (line->kind == REQUIRE_LOCAL && peer_is_local(request));
}

enum access require_judge(const struct eg_request *request,
                          const struct location_config *location) {
    const struct requirement *line = location ? location->access.requirements : NULL;
    enum access access = line ? ACCESS_DENIED : ACCESS_GRANTED;
    for (; line; line = line->next) {
        if (admits(line, request))
            return ACCESS_GRANTED;
        if (line->kind == REQUIRE_PROVIDER)
            access = ACCESS_UNDECIDED;
    }
    return access;
}

bool require_is_known_at(const struct eg_request *request, const struct location_config *location,
                         size_t path_size) {
    struct require_locations locations = require_locations(location, path_size);
    bool is_admitted = request->original && request->original->is_admitted;
    for (size_t i = 0; i < array_length(locations.each); i++)
        if (require_judge(request, locations.each[i]) != ACCESS_GRANTED &&
            !(is_admitted && locations_have_same_guards(locations.each[i], request->location)))
            return false;
    return true;
}
