/* The eg_ functions about the client: its address, a proxy in between, and the user. */
#include "base/subnet.h"
#include "eagerd_hooks.h"
#include "servlet/request/peer.h"

const char *eg_peer(eg_request *req) {
    RESOLVE(req, "");
    GUARD(req);
    char *text = request_peer_text(req);
    return text[0] ? text : address_ip_text(&req->peer, text);
}

const char *eg_proxy_header(eg_request *req) {
    RESOLVE(req, NULL);
    return peer_proxy_header(req);
}

int eg_set_peer(eg_request *req, const char *address) {
    RESOLVE(req, EG_ESTATE);
    union address client = req->peer;
    if (!req->is_arriving)
        return EG_ESTATE;
    if (address && !address_read(&client, address))
        return EG_EINVAL;
    if (!req->is_forwarded) {
        req->proxy = req->peer;
        req->proxy_is_own_address = req->from_own_address;
    }
    req->is_forwarded = true;
    req->client_is_unknown = !address;
    /* The loopback address of a proxy on another machine is not this machine's. */
    req->is_never_local = !address || !peer_is_local(req);
    req->from_own_address &= address_has_same_ip(&client, &req->peer);
    req->peer = client;
    request_peer_text(req)[0] = '\0';
    return 0;
}

int eg_is_forwarded(eg_request *req) {
    RESOLVE(req, 0);
    return req->is_forwarded;
}

static bool admits_everybody(const struct requirement *line) {
    for (size_t i = 0; i < line->subnet_count; i++)
        if (line->subnets[i].bits == 0)
            return true;
    return line->kind == REQUIRE_ANYBODY;
}

int eg_has_require(eg_request *req) {
    RESOLVE(req, 0);
    const struct requirement *first = req->location ? req->location->access.requirements : NULL;
    const struct location_config *mount = req->location ? req->location->handler.mount : NULL;
    bool is_inherited = first && mount && strlen(first->path) < strlen(mount->path.text);
    for (const struct requirement *line = first; is_inherited && line; line = line->next)
        if (admits_everybody(line))
            return 0;
    return first != NULL;
}

const char *eg_user(eg_request *req) {
    RESOLVE(req, NULL);
    return req->original ? req->original->user : NULL;
}

int eg_set_user(eg_request *req, const char *name) {
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    if (!name)
        return EG_EINVAL;
    const char *copy = arena_string(&req->arena, name);
    if (copy)
        req->user = copy;
    return copy ? 0 : EG_ENOMEM;
}
