/* Runs the stages of the chain. Whatever a stage returns, it leaves a response, so the filter
 * around it always has a response to look at. */
#include "servlet/pipeline/chain.h"

#include "servlet/async/async.h"
#include "servlet/output/error_response.h"

/* A copy, since a stage can remove lines in place. Empty if memory runs out. */
static struct headers headers_so_far(struct eg_request *request) {
    const struct headers *set = &request->response.headers;
    struct header *lines =
        set->count ? arena_alloc(&request->arena, set->count * sizeof *lines) : NULL;
    return lines
               ? (struct headers){memcpy(lines, set->lines, set->count * sizeof *lines), set->count}
               : (struct headers){0};
}

/* For the dispatcher, which may have to answer while a stage still runs. */
static void publish_headers(struct eg_request *request, const struct headers *headers) {
    struct headers *copy = headers->count ? arena_alloc(&request->arena, sizeof *copy) : NULL;
    if (!copy)
        return;
    *copy = *headers;
    request->filters_headers = copy;
}

/* Once the request is suspended, another thread may be setting its response and its errors. */
static void end_stage(struct eg_request *request, int result, struct eg_mount *outer,
                      const struct headers *inherited) {
    GUARD(request);
    bool suspended = request->guard != NULL;
    if (result != 0 || (!request->response.status && !suspended)) {
        request->inherited = *inherited;
        response_from_failure(request, result,
                              request->stage_mount->is_filter ? FILTER_RETURNED
                                                              : "the handler returned");
        if (suspended)
            async_fail(request->async);
    }
    if (!suspended) {
        request->error = ACCEPTED;
        request->misuse = NULL;
    }
    request->may_call_next = false;
    request->may_replace = outer != NULL;
    request->stage_mount = outer ? outer : request->mount;
    current_module = request->stage_mount->module;
}

/* The stages are the mount's mapper if it has one, the location's filters, and the handler. */
void chain_run_next(struct eg_request *request) {
    const struct location_config *location = request->location;
    struct eg_mount *outer = request->stage_mount, *mount = request->mount;
    struct headers inherited = request->inherited = headers_so_far(request);
    publish_headers(request, &inherited);
    unsigned first_filter = mount->mapper != NULL;
    bool is_handler = request->stage == first_filter + location->filters.chain.count;
    eg_handler stage = is_handler ? request->route->handler : mount->mapper;
    if (!is_handler && request->stage >= first_filter) {
        mount =
            &request->site->filters[location->filters.chain.items[request->stage - first_filter]];
        stage = mount->module->descriptor->filter;
    }

    request->stage++;
    request->stage_mount = mount;
    request->may_call_next = !is_handler;
    current_module = mount->module;
    int result = stage(request->handle);
    end_stage(request, result, outer, &inherited);
}

int eg_next(eg_request *req) {
    RESOLVE(req, EG_ESTATE);
    if (req != current_request)
        return EG_ESTATE;
    if (req->guard || !req->may_call_next || req->response.status)
        return request_misused(req, EG_ESTATE,
                               "eg_next is for a filter, once, before there is a response");
    req->error = ACCEPTED;
    req->misuse = NULL;
    chain_run_next(req);
    return 0;
}

void chain_abandon(struct eg_request *request) {
    (request->async ? request->async->request : request)->has_crashed = true;
    if (request->async && request->async->request != request) { /* an async callback's substitute */
        async_abandon(request->async);
        return;
    }
    if (!request->guard) /* other threads may go on using a suspended request */
        handle_revoke(request);
    if (request->async)
        async_take_over(request->async, (struct refusal){.status = 500});
    executor_abandon(request->executor, &request->task);
}
