/* Decides whether a client is local. A request with a proxy's header is not local, unless a module
 * has read the header and found that the proxy's client is. So a forged header can only shut its
 * sender out. */
#include "servlet/request/peer.h"

#include "base/subnet.h"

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

const char *peer_proxy_header(const struct eg_request *request) {
    for (size_t i = 0; i < array_length(PROXY_HEADERS); i++)
        if (headers_find(&request->headers, PROXY_HEADERS[i], 0))
            return PROXY_HEADERS[i];
    return NULL;
}

const char *peer_unread_proxy_header(const struct eg_request *request) {
    return request->is_forwarded ? NULL : peer_proxy_header(request);
}

/* A request without a location was refused for its head, so a proxy's header may be unread. */
bool peer_is_local(const struct eg_request *request) {
    return request->location && !request->is_never_local &&
           (request->from_own_address || address_is_loopback(&request->peer)) &&
           !peer_unread_proxy_header(request);
}

void peer_reset(struct eg_request *request) {
    if (!request->is_forwarded)
        return;
    request->peer = request->proxy;
    request->from_own_address = request->proxy_is_own_address;
    request->is_forwarded = request->is_never_local = request->client_is_unknown = false;
}
