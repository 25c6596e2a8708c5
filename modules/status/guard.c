/* Tells a client on this machine from one that a proxy on this machine has brought. */
#include "guard.h"

#include <eagerd_hooks.h>

#include <stdbool.h>
#include <string.h>

static const char *const proxy_headers[] = {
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

/* The server writes an address in one way only, and an IPv4-mapped one as IPv4. */
static bool is_loopback(const char *address) {
    return strncmp(address, "127.", strlen("127.")) == 0 || strcmp(address, "::1") == 0;
}

static const char *find_proxy_header(eg_request *req) {
    for (size_t i = 0; i < sizeof proxy_headers / sizeof *proxy_headers; i++)
        if (eg_header(req, proxy_headers[i]))
            return proxy_headers[i];
    return NULL;
}

static int refuse(eg_request *req, const char *reason, const char *evidence) {
    return eg_error(req, 403,
                    "this is only for loopback clients that no proxy has forwarded, and %s %s; to "
                    "let others in, put a line like \"Require ip 10.0.0.0/8\" into the <Location>",
                    reason, evidence);
}

int guard_check(eg_request *req) {
    if (eg_has_require(req))
        return 0;
    if (!is_loopback(eg_peer(req)))
        return refuse(req, "the request comes from", eg_peer(req));
    const char *header = find_proxy_header(req);
    if (header)
        return refuse(req, "the request has the header", header);
    return eg_is_forwarded(req) ? refuse(req, "a proxy has forwarded it for", eg_peer(req)) : 0;
}
