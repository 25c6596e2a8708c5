/* Leads a request to its route, and gives the answers that need no handler. */
#include "servlet/pipeline/access.h"
#include "servlet/pipeline/redirection.h"
#include "servlet/request/peer.h"
#include "servlet/site.h"

static const struct refusal MISDIRECTED = {
    421, "this host has other TLS versions or ciphers than the one that the handshake named (SNI)"};

static struct eg_mount *mount_at(struct site *site, const struct location_config *location) {
    return location->handler.mount
               ? &site->mounts[location->handler.mount - site->config->locations]
               : NULL;
}

static void answer_unrouted(struct site *site, struct eg_request *request) {
    char memory[512];
    struct text allow = TEXT_IN(memory);
    const struct eg_mount *mount = mount_at(site, request->location);
    const struct redirect *redirect =
        request->needs_provider ? redirection_after_access(request) : NULL;
    if (redirect) {
        redirection_answer(request, redirect);
        return;
    }
    if (request->extension_method) {
        response_refuse(request, (struct refusal){501, "the method is not known here"});
        return;
    }
    if (!mount || !router_allow(&mount->router, mount_path_below(mount, request->path), &allow)) {
        response_refuse(request, (struct refusal){.status = 404});
        return;
    }
    if (strcmp(request->method, "OPTIONS") == 0)
        request->response.status = 200;
    else
        response_refuse(request, (struct refusal){.status = 405});
    const char *value = arena_copy(&request->arena, allow.data, allow.size);
    if (!value || !response_add_header(request, "Allow", value))
        response_refuse(request, OUT_OF_MEMORY);
}

/* A filter or a provider that guards a location must not let a 404 or an Allow tell what is there,
 * and a filter for CORS must see OPTIONS. */
static int answer_inside_filters(eg_request *request) {
    RESOLVE(request, EG_ECLOSED);
    struct headers earlier = request->response.headers;
    request->response = (struct response){0};
    answer_unrouted(request->mount->state, request);
    response_keep_headers(request, &earlier);
    return 0;
}

static const struct route no_route = {.label = "(no route)", .handler = answer_inside_filters};

void site_count_response(struct site *site, const struct eg_request *request, bool is_answered,
                         uint64_t bytes) {
    const struct eg_mount *mount = request->route ? request->mount : &site->own_mount;
    const struct route *route = request->route ? request->route : &no_route;
    counters_add(&site->route_counters[mount->first_lane + route->number], route->label,
                 is_answered ? request->response.status / 100 : CLASS_UNANSWERED, bytes);
}

void site_receive(struct site *site, struct eg_request *request) {
    const struct config *config = site->config;
    request->site = site;
    if (request->host_key.group == 0) {
        request->host = &config->hosts[0];
        return;
    }
    const char *name = headers_find(&request->headers, "Host", 0);
    if (name || !request->host)
        request->host =
            config_choose_host(config, request->host_key, name, name ? strlen(name) : 0);
}

/* Sets the location, and returns the route that its mount has for the request; or NULL. */
static const struct route *locate(struct site *site, struct eg_request *request) {
    bool is_for_server = request->path[0] == '*';
    request->location = is_for_server
                            ? &request->host->locations[0]
                            : host_locate(request->host, request->path, request->path_size);
    const struct eg_mount *mount = is_for_server ? NULL : mount_at(site, request->location);
    return mount ? router_match(&mount->router, request->method, request->extension_method,
                                mount_path_below(mount, request->path))
                 : NULL;
}

/* Applies the location's redirects and Require lines. The request gets a response, or else a route:
 * `route`, or the server's own if filters or providers must see it. */
static void apply_rules(struct site *site, struct eg_request *request, const struct route *route) {
    bool may_redirect = site->config->has_redirects;
    const struct redirect *redirect = may_redirect ? redirection_before_access(request) : NULL;
    enum access access = redirect ? ACCESS_GRANTED : access_judge(request);
    request->needs_provider = access == ACCESS_UNDECIDED;
    if (access == ACCESS_DENIED)
        return;
    if (may_redirect && !redirect)
        redirect = redirection_after_access(request);
    if (redirect && !request->needs_provider) {
        redirection_answer(request, redirect);
        return;
    }
    request->filter_mounts = site->filters;
    if (route && !redirect) {
        request->mount = mount_at(site, request->location);
        request->route = route;
    } else if (request->location->filters.chain.count > 0 || request->needs_provider) {
        request->mount = &site->own_mount;
        request->route = &no_route;
    } else {
        answer_unrouted(site, request);
    }
}

void site_route(struct site *site, struct eg_request *request) {
    const struct host_config *handshake_host = request->host;
    site_receive(site, request);
    request_adopt_id(request);
    request->original = request;
    const struct route *route = locate(site, request);
    request->handle = handle_issue(request->slot, route ? route->handle_name : 0);
    if (site->scopes.by_location)
        interceptors_arrive(request);
    if (handshake_host && !tls_has_same_rules(&handshake_host->tls, &request->host->tls))
        response_refuse(request, MISDIRECTED);
    else if (request->path[0] == '*') /* OPTIONS for the server as a whole */
        request->response.status = 200;
    else
        apply_rules(site, request, route);
    if (request->route)
        request->executor = site->executors[mount_executor(request->mount, request->location)];
}

bool site_reroute(struct eg_request *request) {
    struct site *site = request->site;
    const struct location_config *last = request->location;
    const struct route *route = locate(site, request);
    request->route = NULL;
    if (site->scopes.by_location && request->location != last) {
        peer_reset(request);
        interceptors_arrive(request);
    }
    apply_rules(site, request, route);
    if (request->route)
        return true;
    request->mount = &site->own_mount;
    request->route = &no_route;
    return false;
}
