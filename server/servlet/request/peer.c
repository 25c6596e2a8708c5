/* A request that shows a proxy's header is not local, unless a module has read from it that the
 * proxy's client is. A forged header can thus only shut its sender out. */
#include "servlet/request/peer.h"

#include "base/subnet.h"
#include "eagerd_hooks.h"

static const char *const PROXY_HEADERS[] = {
    "Forwarded",
    "Via",
    "CDN-Loop",
    "X-Forwarded",
    "X-Forwarded-By",
    "X-Forwarded-For",
    "X-Forwarded-Host",
    "X-Forwarded-Port",
    "X-Forwarded-Prefix",
    "X-Forwarded-Proto",
    "X-Forwarded-Protocol",
    "X-Forwarded-Scheme",
    "X-Forwarded-Server",
    "X-Forwarded-Ssl",
    "X-Forwarded-Uri",
    "X-Original-Forwarded-For",
    "Forwarded-For",
    "X-Real-IP",
    "X-Client-IP",
    "X-Cluster-Client-IP",
    "X-Envoy-External-Address",
    "Client-IP",
    "True-Client-IP",
    "CF-Connecting-IP",
    "Fastly-Client-IP",
};

static const char *find_proxy_header(const struct eg_request *request) {
    for (size_t i = 0; i < array_length(PROXY_HEADERS); i++)
        if (headers_find(&request->headers, PROXY_HEADERS[i], 0))
            return PROXY_HEADERS[i];
    return NULL;
}

const char *eg_proxy_header(eg_request *req) {
    RESOLVE(req, NULL);
    return find_proxy_header(req);
}

const char *peer_unread_proxy_header(const struct eg_request *request) {
    return request->is_forwarded ? NULL : find_proxy_header(request);
}

/* Without a location it was refused for its head, so a proxy's header may have gone unread. */
bool peer_is_local(const struct eg_request *request) {
    return request->location && !request->is_never_local &&
           (request->from_own_address || address_is_loopback(&request->peer)) &&
           !peer_unread_proxy_header(request);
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
    req->from_own_address &= address_has_same_host(&client, &req->peer);
    req->peer = client;
    request_peer_text(req)[0] = '\0';
    return 0;
}

int eg_is_forwarded(eg_request *req) {
    RESOLVE(req, 0);
    return req->is_forwarded;
}

void peer_reset(struct eg_request *request) {
    if (!request->is_forwarded)
        return;
    request->peer = request->proxy;
    request->from_own_address = request->proxy_is_own_address;
    request->is_forwarded = request->is_never_local = request->client_is_unknown = false;
}
