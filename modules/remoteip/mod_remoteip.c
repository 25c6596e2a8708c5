/* Takes the client's address from a header, as far as listed proxies vouch for it. */
#include "../common/fields.h"

#include <eagerd_hooks.h>

#include <arpa/inet.h>
#include <stdlib.h>

/* Only an internal proxy may present these ranges, or IPv6 that is not global unicast. */
static const char *const PRIVATE[] = {"10.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16",
                                      "172.16.0.0/12", "192.168.0.0/16"};

enum {
    PRIVATE_COUNT = sizeof PRIVATE / sizeof *PRIVATE,
    MAX_ITEM_BYTES = 128, /* an IPv6 address with brackets, a zone and a port fits */
};

struct proxy {
    const eg_subnet *subnet;
    bool is_internal;
    struct proxy *next;
};

struct settings {
    const char *header;
    struct proxy *first, *last;
    size_t depth; /* of the section that lists them */
    const eg_subnet *private_v4[PRIVATE_COUNT], *all_v4, *global_v6;
};

/* ---- One item of the header ---- */

static bool is_ipv6(const char *text) {
    struct in6_addr ignored;
    return inet_pton(AF_INET6, text, &ignored) == 1;
}

static bool is_port(const char *text) {
    return *text && !text[strspn(text, "0123456789")] && strtoul(text, NULL, 10) <= 65535;
}

/* Cuts off the port, the brackets and the zone, in place. eg_set_peer checks what is left. An IPv6
 * address without brackets is taken to have a port only if the whole text is not a valid
 * address. */
static const char *address_in(char *item) {
    char *colon = strrchr(item, ':');
    if (colon && is_port(colon + 1) && !is_ipv6(item))
        *colon = '\0';
    size_t size = strlen(item);
    if (item[0] == '[' && item[size - 1] == ']') {
        item[size - 1] = '\0';
        item++;
    }
    if (strchr(item, ':'))
        item[strcspn(item, "%")] = '\0';
    return item;
}

/* ---- For each request ---- */

static const struct proxy *find_proxy(const struct settings *settings, const char *address) {
    const struct proxy *proxy = settings->first;
    while (proxy && !eg_subnet_holds(proxy->subnet, address))
        proxy = proxy->next;
    return proxy;
}

static bool is_public(const struct settings *settings, const char *address) {
    for (size_t i = 0; i < PRIVATE_COUNT; i++)
        if (eg_subnet_holds(settings->private_v4[i], address))
            return false;
    return eg_subnet_holds(settings->all_v4, address) ||
           eg_subnet_holds(settings->global_v6, address);
}

/* Makes the item the peer if `proxy` may present it. Returns the listed proxy that the new peer
 * matches, or NULL if the chain ends here. */
static const struct proxy *trust_item(eg_request *req, const struct settings *settings,
                                      const struct proxy *proxy, struct span item) {
    char copy[MAX_ITEM_BYTES + 1] = "";
    if (item.size < sizeof copy)
        memcpy(copy, item.data, item.size);
    const char *address = address_in(copy);
    if ((proxy->is_internal || is_public(settings, address)) && eg_set_peer(req, address) == 0)
        return find_proxy(settings, address);
    eg_log(req, EG_LOG_DEBUG, "%s has \"%.*s\", which is no address that this proxy may present",
           settings->header, (int)item.size, item.data);
    eg_set_peer(req, NULL);
    return NULL;
}

/* Each proxy adds its client at the end, and the rest may be forged. So the list is read from the
 * right, and quotes mean nothing. */
static void arrive(eg_request *req, const void *state) {
    const struct settings *settings = state;
    size_t count = 0;
    while (eg_header_at(req, settings->header, count))
        count++;
    const struct proxy *proxy = count > 0 ? find_proxy(settings, eg_peer(req)) : NULL;
    while (proxy && count > 0) {
        const char *line = eg_header_at(req, settings->header, --count);
        for (const char *end = strchr(line, '\0'); proxy && end;) {
            const char *comma = memrchr(line, ',', (size_t)(end - line));
            const char *start = comma ? comma + 1 : line;
            proxy = trust_item(req, settings, proxy, span_trimmed(start, (size_t)(end - start)));
            end = comma;
        }
    }
}

/* ---- The directives ---- */

static const char *apply_header(eg_scope *scope, void *state, const char *const *words) {
    struct settings *settings = state;
    settings->header = words[0];
    for (size_t i = 0; i < PRIVATE_COUNT; i++)
        eg_scope_subnet(scope, PRIVATE[i], &settings->private_v4[i]);
    eg_scope_subnet(scope, "0.0.0.0/0", &settings->all_v4);
    eg_scope_subnet(scope, "2000::/3", &settings->global_v6);
    if (eg_strcasecmp(words[0], "Forwarded") == 0)
        return "Forwarded is not a list of addresses; have the proxy send X-Forwarded-For";
    return is_token(words[0]) ? NULL
                              : eg_scope_format(scope, "\"%s\" is not a header's name", words[0]);
}

static const char *add_proxies(eg_scope *scope, struct settings *settings, const char *const *words,
                               bool is_internal) {
    if (settings->depth != eg_scope_depth(scope)) /* an inner list replaces, as in httpd */
        settings->first = settings->last = NULL;
    settings->depth = eg_scope_depth(scope);
    for (; *words; words++) {
        struct proxy *proxy = eg_scope_alloc(scope, sizeof *proxy);
        const char *problem = eg_scope_subnet(scope, *words, &proxy->subnet);
        if (problem)
            return problem;
        proxy->is_internal = is_internal;
        *(settings->last ? &settings->last->next : &settings->first) = proxy;
        settings->last = proxy;
    }
    return NULL;
}

static const char *apply_internal(eg_scope *scope, void *state, const char *const *words) {
    return add_proxies(scope, state, words, true);
}

static const char *apply_trusted(eg_scope *scope, void *state, const char *const *words) {
    return add_proxies(scope, state, words, false);
}

static const char *check(const void *state) {
    const struct settings *settings = state;
    return settings->first ? NULL
                           : "RemoteIPHeader is honoured only from listed proxies; name them "
                             "beside it or around it, like: RemoteIPInternalProxy 10.0.0.0/8";
}

static const eg_rule rules[] = {
    {"RemoteIPHeader", "NAME", apply_header,
     .help = "The header in which proxies give the client's address, like X-Forwarded-For"},
    {"RemoteIPInternalProxy", "ADDRESS...", apply_internal, .max_words = 1000,
     .help = "Proxies that may present any address"},
    {"RemoteIPTrustedProxy", "ADDRESS...", apply_trusted, .max_words = 1000,
     .help = "Proxies that may present a public address"},
    {0},
};

static const eg_interceptor interceptor = {
    .rules = rules, .state_size = sizeof(struct settings), .check = check, .arrive = arrive};

EG_MODULE(remoteip, .interceptor = &interceptor);
