/* Tells a local client from a remote one that a local proxy has forwarded. */
#include "guard.h"

#include <eagerd_hooks.h>

#include <stdbool.h>
#include <string.h>

/* The server writes an address in one way only, and an IPv4-mapped one as IPv4. */
static bool is_loopback(const char *address) {
    return strncmp(address, "127.", strlen("127.")) == 0 || strcmp(address, "::1") == 0;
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
    const char *header = eg_proxy_header(req);
    if (header)
        return refuse(req, "the request has the header", header);
    return eg_is_forwarded(req) ? refuse(req, "a proxy has forwarded it for", eg_peer(req)) : 0;
}
