/* Builds the Location header of a Redirect. Text from the client can neither end the header nor
 * lead to a host other than the one that the client asked for. */
#include "servlet/pipeline/redirects.h"

#include "servlet/api/escape.h"
#include "servlet/api/response.h"
#include "servlet/output/error_response.h"

#define NOT_IN_PATH "\"#%<>?[\\]^`{|}"

const struct redirect *redirect_find_before_access(const struct eg_request *request) {
    const struct location_redirects *local = &request->location->redirects;
    if (local->whole || local->is_exempt)
        return local->whole;
    return redirects_find(&request->host->redirects.listed, request->path, request->path_size);
}

const struct redirect *redirect_find_after_access(const struct eg_request *request) {
    return redirects_find(&request->location->redirects.listed, request->path, request->path_size);
}

static bool is_https(const struct eg_request *request) {
    return request->is_secure || request->host->is_https;
}

/* The functions that return text return NULL when memory runs out. */

static const char *authority_of(struct eg_request *request) {
    const char *asked = headers_find(&request->headers, "Host", 0);
    if (asked)
        return asked;
    unsigned port = request_server_port(request);
    if (port == 0 || port == (is_https(request) ? 443 : 80))
        return request->host->canonical_name;
    return arena_format(&request->arena, "%s:%u", request->host->canonical_name, port);
}

/* In a query, a path's & or = would make a parameter. */
static const char *escape_path(struct eg_request *request, const char *path, bool is_in_query) {
    return escape_percent(&request->arena, path, is_in_query ? NOT_IN_PATH "&+;=" : NOT_IN_PATH);
}

static const char *value_of(struct eg_request *request, enum redirect_variable variable,
                            bool is_in_query) {
    char name[MAX_HOST_NAME_BYTES + 1];
    if (variable == REDIRECT_HTTP_HOST)
        return authority_of(request);
    if (variable == REDIRECT_SERVER_NAME)
        return arena_string(&request->arena, request_server_name(request, name));
    return escape_path(request, request->path, is_in_query);
}

static const char *fill_in(struct eg_request *request, const char *url) {
    const char *done = "";
    for (const char *at; done && (at = strstr(url, "%{"));) {
        enum redirect_variable variable;
        size_t size = redirect_read_variable(at, &variable), before = (size_t)(at - url);
        const char *value =
            value_of(request, variable, strchr(done, '?') || memchr(url, '?', before));
        done =
            value ? arena_format(&request->arena, "%s%.*s%s", done, (int)before, url, value) : NULL;
        url = at + size;
    }
    return done ? arena_format(&request->arena, "%s%s", done, url) : NULL;
}

static bool ends_in_host(const char *url) {
    const char *after_scheme = url[0] == '/' ? NULL : strchr(url, ':') + 1;
    return after_scheme && !strpbrk(after_scheme + strspn(after_scheme, "/"), "/?#");
}

/* Without the slash, "Redirect / https://a.example" would send /.b.example to a.example.b.example.
 */
static const char *with_rest(struct eg_request *request, const struct redirect *line) {
    const char *rest =
        escape_path(request, request->path + line->path_size, strchr(line->url, '?'));
    if (!rest)
        return NULL;
    bool needs_slash = *rest && *rest != '/' && ends_in_host(line->url);
    return arena_format(&request->arena, "%s%s%s", line->url, needs_slash ? "/" : "", rest);
}

static const char *location_for(struct eg_request *request, const struct redirect *line) {
    const char *url = line->path ? with_rest(request, line) : fill_in(request, line->url);
    if (url && url[0] == '/') {
        const char *authority = authority_of(request);
        url = authority ? arena_format(&request->arena, "%s://%s%s",
                                       is_https(request) ? "https" : "http", authority, url)
                        : NULL;
    }
    if (url && request->query && !strchr(url, '?'))
        url = arena_format(&request->arena, "%s?%s", url, request->query);
    return url ? escape_percent(&request->arena, url, "") : NULL;
}

void redirect_answer(struct eg_request *request, const struct redirect *line) {
    if (line->status >= 400) {
        response_refuse(request, (struct refusal){.status = line->status});
        return;
    }
    request->response = (struct response){.status = line->status};
    if (!line->url)
        return;
    const char *location = location_for(request, line);
    if (!location || !response_add_header(request, "Location", location))
        response_refuse(request, OUT_OF_MEMORY);
}
