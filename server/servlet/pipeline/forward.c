/* eg_forward. The new path's filters and handler run inside the call, as they do inside eg_next, so
 * the filters that the request has entered still see its response. */
#include "servlet/api/response.h"
#include "servlet/output/error_response.h"
#include "servlet/pipeline/chain.h"
#include "servlet/pipeline/phases.h"

enum {
    MAX_FORWARDS = 10
};

static bool is_normal(const char *path) {
    for (const char *at = path; (at = strchr(at, '/'));) {
        size_t size = strcspn(++at, "/");
        if (*at && size <= 2 && strspn(at, ".") == size)
            return false;
    }
    return path[0] == '/';
}

static int check(struct eg_request *request, const char *path) {
    if (!path || !is_normal(path))
        return request_misused(request, EG_EINVAL,
                               "eg_forward needs a path from /, with no empty, . or .. segment");
    int error = response_may_set(request, 200);
    if (error)
        return error;
    if (request->async || request->response.status || request_has_streamed_body(request))
        return request_misused(request, EG_ESTATE,
                               "eg_forward is not for a request that has a response, is suspended "
                               "or came to a streamed route");
    if (request->forwarding && request->forwarding->count == MAX_FORWARDS)
        return request_misused(request, EG_ELIMIT,
                               "the request has been forwarded 10 times; is that a loop?");
    return 0;
}

/* Publishes a copy of the fields that other threads read, so that this thread may change them. */
static int publish_copy(struct eg_request *request) {
    if (request->before_forward)
        return 0;
    struct eg_request *copy = arena_alloc(&request->arena, offsetof(struct eg_request, task));
    if (!copy)
        return EG_ENOMEM;
    request->before_forward = memcpy(copy, request, offsetof(struct eg_request, task));
    executor_fence(request->executor);
    /* If RunTimeout has passed, the loop may be reading the request itself. */
    return request->give_up ? EG_ECLOSED : 0;
}

/* Restores the headers from before the forward. A header that a provider has just set replaces
 * those of the same name, which that provider may have set the first time. Cookies add up. */
static void restore_headers(struct eg_request *request, const struct response *earlier) {
    struct headers added = request->response.headers;
    request->response = *earlier;
    for (size_t i = 0; i < added.count; i++)
        if (!header_is(&added.lines[i], "Set-Cookie"))
            eg_set_header(request, added.lines[i].name, NULL);
    for (size_t i = 0; i < added.count; i++)
        response_add_header(request, added.lines[i].name, added.lines[i].value);
}

/* False if the new path's rules have answered the request. */
static bool start_again(struct eg_request *request) {
    request->response = (struct response){0};
    request->path_parameters = request->query_parameters = (struct parameters){0};
    request->error = ACCEPTED;
    request->misuse = NULL;
    request->body_read = 0;
    return phases_forward(request);
}

int eg_has_same_rules(eg_request *req, const char *path) {
    RESOLVE(req, 0);
    if (!path || !is_normal(path) || !req->location)
        return false;
    size_t size = strlen(path);
    const struct location_config *location = host_locate(req->host, path, size);
    return location == req->location &&
           location_outer_guard(location, size) == location_outer_guard(location, req->path_size) &&
           !redirects_find(&req->host->redirects.listed, path, size) &&
           !redirects_find(&location->redirects.listed, path, size);
}

int eg_forward(eg_request *req, const char *path, const char *query) {
    RESOLVE(req, EG_ECLOSED);
    if (req != current_request)
        return EG_ESTATE;
    int error = req->guard ? EG_ESTATE : check(req, path);
    if (error || (error = publish_copy(req)))
        return error;
    size_t size = strlen(path);
    struct forwarding *forwarding = arena_zalloc(&req->arena, sizeof *forwarding);
    path = arena_copy(&req->arena, path, size);
    const char *new_query = query ? arena_string(&req->arena, query) : req->query;
    if (!forwarding || !path || (query && !new_query))
        return EG_ENOMEM;

    struct eg_mount *caller = req->stage_mount;
    struct response earlier = req->response;
    req->asked_path = req->before_forward->path;
    req->path = path;
    req->path_size = size;
    req->query = new_query;
    req->stage = 0;
    forwarding->count = req->forwarding ? req->forwarding->count + 1 : 1;
    req->forwarding = forwarding;
    req->may_call_next = false;
    bool goes_on = start_again(req);
    req->stage_mount = caller;
    current_module = caller->module;
    if (goes_on) {
        restore_headers(req, &earlier);
        chain_run_next(req);
    } else {
        response_keep_headers(req, &earlier.headers);
        req->may_replace = true;
    }
    return 0;
}
