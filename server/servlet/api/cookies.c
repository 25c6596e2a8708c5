/* The eg_ functions that read and set cookies (RFC 6265). */
#include "base/percent.h"
#include "servlet/api/escape.h"
#include "servlet/request/request.h"

enum {
    MAX_COOKIE_BYTES = 4096,
    KNOWN_FLAGS = EG_COOKIE_PLAIN_HTTP | EG_COOKIE_SCRIPTS | EG_COOKIE_STRICT,
};

/* Where the value starts, if the pair has that name. */
static const char *value_of(const char *pair, const char *name) {
    pair += strspn(pair, " \t");
    size_t size = strlen(name);
    if (strncmp(pair, name, size) != 0)
        return NULL;
    pair += size + strspn(pair + size, " \t");
    return *pair == '=' ? pair + 1 + strspn(pair + 1, " \t") : NULL;
}

static const char *decode(struct arena *arena, const char *value, size_t size) {
    while (size > 0 && is_blank(value[size - 1]))
        size--;
    size_t quotes = size >= 2 && value[0] == '"' && value[size - 1] == '"';
    char *copy = arena_copy(arena, value + quotes, size - 2 * quotes);
    if (copy)
        percent_decode(copy);
    return copy;
}

const char *eg_cookie(eg_request *req, const char *name) {
    RESOLVE(req, NULL);
    GUARD(req);
    if (!name || !name[0] || strpbrk(name, "=;")) /* a script may set a name that is no token */
        return NULL;
    for (size_t i = 0; i < req->headers.count; i++) {
        if (!header_is(&req->headers.lines[i], "Cookie"))
            continue;
        for (const char *pair = req->headers.lines[i].value; *pair;) {
            const char *end = strchrnul(pair, ';'), *value = value_of(pair, name);
            if (value && !memmem(value, (size_t)(end - value), "%00", 3))
                return decode(&req->arena, value, (size_t)(end - value));
            pair = end + (*end == ';');
        }
    }
    return NULL;
}

static const char *cookie_problem(const char *name, int max_age_s, unsigned flags) {
    if (!name || !name[0] || name[token_length(name, strlen(name))])
        return "a cookie's name is not a token";
    if (max_age_s < 0 || (flags & ~(unsigned)KNOWN_FLAGS))
        return "a cookie has a negative age or an unknown flag";
    if ((flags & EG_COOKIE_PLAIN_HTTP) &&
        (eg_strncasecmp(name, "__Host-", 7) == 0 || eg_strncasecmp(name, "__Secure-", 9) == 0))
        return "browsers drop a __Host- or __Secure- cookie that is not Secure";
    return NULL;
}

int eg_set_cookie(eg_request *req, const char *name, const char *value, int max_age_s,
                  unsigned flags) {
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    const char *problem = cookie_problem(name, max_age_s, flags);
    if (problem) {
        req->misuse = problem;
        return EG_EINVAL;
    }
    const char *escaped = value ? escape_percent(&req->arena, value, "%\",;\\") : "";
    const char *age = value && max_age_s == 0
                          ? ""
                          : arena_format(&req->arena, "; Max-Age=%d", value ? max_age_s : 0);
    if (!escaped || !age)
        return EG_ENOMEM;
    if (strlen(name) + strlen(escaped) > MAX_COOKIE_BYTES) {
        req->misuse = "a cookie's name and value would pass 4096 bytes";
        return EG_ELIMIT;
    }
    const char *line = arena_format(&req->arena, "%s=%s%s; Path=/%s%s; SameSite=%s", name, escaped,
                                    age, flags & EG_COOKIE_PLAIN_HTTP ? "" : "; Secure",
                                    flags & EG_COOKIE_SCRIPTS ? "" : "; HttpOnly",
                                    flags & EG_COOKIE_STRICT ? "Strict" : "Lax");
    return line ? eg_add_header(req, "Set-Cookie", line) : EG_ENOMEM;
}
