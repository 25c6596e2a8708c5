/* Makes any text fit into a URL, a cookie or a page. */
#include "servlet/api/escape.h"

#include "base/chars.h"
#include "servlet/request/request.h"

static bool needs_percent(char c, const char *also) {
    return (unsigned char)c <= ' ' || (unsigned char)c >= 0x7f || is_one_of(c, also);
}

char *escape_percent(struct arena *arena, const char *text, const char *also) {
    static const char digits[] = "0123456789ABCDEF";
    size_t size = 1;
    for (const char *at = text; *at; at++)
        size += needs_percent(*at, also) ? 3 : 1;
    char *escaped = arena_alloc(arena, size), *out = escaped;
    if (!escaped)
        return NULL;
    for (const char *at = text; *at; at++) {
        if (needs_percent(*at, also)) {
            *out++ = '%';
            *out++ = digits[(unsigned char)*at >> 4];
            *out++ = digits[*at & 15];
        } else {
            *out++ = *at;
        }
    }
    *out = '\0';
    return escaped;
}

static const char *entity_of(char c) {
    static const char *const entities[256] = {
        ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&quot;", ['\''] = "&#39;"};
    return entities[(unsigned char)c];
}

const char *eg_escape_html(eg_request *req, const char *text) {
    RESOLVE(req, NULL);
    GUARD(req);
    if (!text)
        return "";
    size_t size = 1;
    for (const char *at = text; *at; at++)
        size += entity_of(*at) ? strlen(entity_of(*at)) : 1;
    char *escaped = arena_alloc(&req->arena, size), *out = escaped;
    if (!escaped)
        return NULL;
    for (const char *at = text; *at; at++) {
        if (entity_of(*at))
            out = stpcpy(out, entity_of(*at));
        else
            *out++ = *at;
    }
    *out = '\0';
    return escaped;
}
