/* Answers a request that no route takes: 404, 405, 501, or 200 for OPTIONS. */
#include "servlet/pipeline/no_route.h"

#include "servlet/api/response.h"
#include "servlet/output/error_response.h"
#include "servlet/pipeline/redirects.h"

void no_route_answer(struct eg_request *request) {
    char memory[512];
    struct text allow = TEXT_IN(memory);
    const struct eg_mount *mount = site_mount_at(request->site, request->location);
    const struct redirect *redirect =
        request->needs_provider ? redirect_find_after_access(request) : NULL;
    if (redirect) {
        redirect_answer(request, redirect);
        return;
    }
    if (request->extension_method) {
        response_refuse(request, (struct refusal){501, "the method is not known here"});
        return;
    }
    if (!mount || !router_allow(&mount->router, mount_path_below(mount, request->path), &allow)) {
        response_refuse(request, (struct refusal){.status = 404});
        return;
    }
    if (strcmp(request->method, "OPTIONS") == 0)
        request->response.status = 200;
    else
        response_refuse(request, (struct refusal){.status = 405});
    const char *value = arena_copy(&request->arena, allow.data, allow.size);
    if (!value || !response_add_header(request, "Allow", value))
        response_refuse(request, OUT_OF_MEMORY);
}

/* A 404 or an Allow header must not reveal what lies behind a filter or a provider that controls
 * access, and a filter for CORS must see OPTIONS. */
static int answer_inside_filters(eg_request *request) {
    RESOLVE(request, EG_ECLOSED);
    struct headers earlier = request->response.headers;
    request->response = (struct response){0};
    no_route_answer(request);
    response_keep_headers(request, &earlier);
    return 0;
}

const struct route no_route = {.label = "(no route)", .handler = answer_inside_filters};
