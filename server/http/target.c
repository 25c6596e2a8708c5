/* Decodes a path once and normalises it afterwards, so that no spelling of the path, %2e and %2f
 * included, looks different to a <Location> and to a handler. */
#include "http/target.h"

#include "base/chars.h"
#include "base/percent.h"
#include "eagerd.h"

#include <arpa/inet.h>

static size_t host_size(const char *text, size_t size) {
    size_t at = 0;
    if (size > 0 && text[0] == '[') {
        const char *close = memchr(text, ']', size);
        char inner[INET6_ADDRSTRLEN] = {0};
        struct in6_addr ignored;
        if (!close || (size_t)(close - text) > sizeof inner)
            return 0;
        memcpy(inner, text + 1, (size_t)(close - text) - 1);
        return inet_pton(AF_INET6, inner, &ignored) == 1 ? (size_t)(close - text) + 1 : 0;
    }
    /* Narrower than RFC 3986's reg-name: a comma or a quote in a Host only serves an attack. */
    while (at < size &&
           (is_alphanumeric(text[at]) || text[at] == '.' || is_one_of(text[at], "-_~")))
        at++;
    return at;
}

bool is_valid_authority(const char *text, size_t size) {
    size_t at = host_size(text, size);
    if (at == 0 || (at < size && text[at++] != ':'))
        return false;
    unsigned port = 0;
    while (at < size && is_digit(text[at]) && port <= 65535)
        port = port * 10 + (unsigned)(text[at++] - '0');
    return at == size && port <= 65535;
}

/* Resolves dot segments and merges slashes, in place. False if the path climbs above "/". */
static bool path_normalise(char *path) {
    char *out = path;
    bool ends_with_slash = false;
    for (const char *at = path; *at;) {
        const char *segment = at + 1;
        at = strchrnul(segment, '/');
        size_t size = (size_t)(at - segment);
        bool climbs = size == 2 && segment[0] == '.' && segment[1] == '.';
        ends_with_slash = climbs || size == 0 || (size == 1 && segment[0] == '.');
        if (climbs && out == path)
            return false;
        if (climbs) {
            out = memrchr(path, '/', (size_t)(out - path));
        } else if (!ends_with_slash) {
            *out++ = '/';
            memmove(out, segment, size);
            out += size;
        }
    }
    if (ends_with_slash)
        *out++ = '/';
    *out = '\0';
    return true;
}

/* In a query, a % that begins no escape stays as it is, since browsers send it as it was typed. */
static struct refusal check_characters(const char *target) {
    for (const char *at = target, *query = NULL; (at = strpbrk(at, "%#")); at++) {
        if (*at == '#')
            return bad_request("the target has a #fragment");
        query = query ? query : strchrnul(target, '?');
        if (at < query && percent_value(at) < 0)
            return bad_request("the path has a % that two hexadecimal digits do not follow");
        if (percent_value(at) == 0)
            return bad_request("the target has %00");
    }
    return ACCEPTED;
}

/* Moves `*target` past the scheme and the host. */
static struct refusal read_authority(struct request_head *request, const char **target) {
    size_t scheme = strcspn(*target, ":");
    if (eg_strncasecmp(*target, "http://", 7) != 0 && eg_strncasecmp(*target, "https://", 8) != 0)
        return bad_request("the target is neither a path nor an http URL");
    const char *authority = *target + scheme + strlen("://");
    size_t size = strcspn(authority, "/?");
    if (!is_valid_authority(authority, size))
        return bad_request("the target's host is malformed");
    *target = authority + size;

    struct header host = {"Host", arena_copy(request->arena, authority, size), 4, (uint32_t)size};
    headers_remove(&request->headers, "Host", request->headers.count);
    return host.value && headers_add(&request->headers, request->arena, host) ? ACCEPTED
                                                                              : OUT_OF_MEMORY;
}

struct refusal target_read(struct request_head *request) {
    const char *target = request->target;
    if (strcmp(request->method, "CONNECT") == 0)
        return is_valid_authority(target, strlen(target))
                   ? (struct refusal){501, "this server is not a proxy"}
                   : bad_request("the target of CONNECT must be HOST:PORT");
    if (strcmp(target, "*") == 0 && strcmp(request->method, "OPTIONS") == 0) {
        request->path = target;
        request->path_size = 1;
        return ACCEPTED;
    }
    struct refusal refusal = check_characters(target);
    if (!refusal.status && target[0] != '/')
        refusal = read_authority(request, &target);
    if (refusal.status)
        return refusal;

    const char *end = strchrnul(target, '?');
    char *path = end == target ? arena_string(request->arena, "/")
                               : arena_copy(request->arena, target, (size_t)(end - target));
    if (!path)
        return OUT_OF_MEMORY;
    percent_decode(path);
    if (!path_normalise(path))
        return bad_request("the path climbs above /");
    request->query = *end ? end + 1 : NULL;
    request->path = path;
    request->path_size = strlen(path);
    return ACCEPTED;
}
