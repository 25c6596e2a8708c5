/* Runs a request's filters and its handler, each inside the one before. Whatever a stage returns,
 * it leaves a response, so the filter around it always has one to look at. */
#include "servlet/async/async.h"
#include "servlet/loader/mount.h"
#include "servlet/pipeline/access.h"
#include "servlet/pipeline/handler.h"
#include "servlet/pipeline/interceptors.h"
#include "servlet/request/file.h"

static const char THE_FILTER[] = "the filter returned";

struct attribute {
    const char *name;
    void *value;
    struct attribute *next;
};

static const char *why_it_failed(const struct eg_request *request, int result, bool is_filter) {
    if (result == 0 && request->error.status)
        return "an error reply is sent only if the handler returns its EG_EREPLY";
    if (result == 0 && is_filter && !request->misuse)
        return "a filter answers, or calls eg_next";
    if (result >= 100 && result <= 599)
        return "a status goes to eg_text or eg_send, and the handler returns 0";
    return request->misuse;
}

void handler_answer_failure(struct eg_request *request, int result, const char *who) {
    bool streams = request->response.is_streamed;
    const char *sequel = streams ? "; cutting the connection" : "; sending 500";
    if (request->give_up & NOBODY_LISTENS)
        sequel = "";
    if (streams)
        request->async->has_failed = true;
    if (result == EG_EREPLY && request->error.status) {
        request_log(request, request->error.status < 500 ? LEVEL_INFO : LEVEL_ERROR,
                    "error %d: %s%s", request->error.status, request->error.cause,
                    streams ? sequel : "");
        if (!streams)
            response_send_error(request);
        return;
    }
    /* If its client has left or its RunTimeout has passed, this response is never sent. */
    bool gave_up = eg_time_left_ms(request) == 0 && (result == EG_ECLOSED || result == 0);
    const char *why = why_it_failed(request, result, who == THE_FILTER);
    if (!gave_up)
        request_log(request, LEVEL_ERROR, "%s %s%s%s%s", who,
                    result ? module_result(result).text : "0 without a response", why ? ": " : "",
                    why ? why : "", sequel);
    if (streams)
        return;
    response_refuse(request, gave_up ? SERVER_STOPPING : (struct refusal){.status = 500});
    response_keep_headers(request, &request->inherited);
}

/* A copy, since a stage can remove lines in place. Empty if memory runs out. */
static struct headers headers_so_far(struct eg_request *request) {
    const struct headers *set = &request->response.headers;
    struct header *lines =
        set->count ? arena_alloc(&request->arena, set->count * sizeof *lines) : NULL;
    return lines
               ? (struct headers){memcpy(lines, set->lines, set->count * sizeof *lines), set->count}
               : (struct headers){0};
}

/* Once the request is suspended, its response and its errors may be another thread's business. */
static void end_stage(struct eg_request *request, int result, struct eg_mount *outer,
                      const struct headers *inherited) {
    GUARD(request);
    bool suspended = request->guard != NULL;
    if (result != 0 || (!request->response.status && !suspended)) {
        request->inherited = *inherited;
        handler_answer_failure(
            request, result, request->stage_mount->is_filter ? THE_FILTER : "the handler returned");
        if (suspended)
            async_fail(request->async);
    }
    if (!suspended) {
        request->error = ACCEPTED;
        request->misuse = NULL;
    }
    request->may_go_on = false;
    request->may_replace = outer != NULL;
    request->stage_mount = outer ? outer : request->mount;
    current_module = request->stage_mount->module;
}

/* The stages are the mount's mapper if it has one, the location's filters, and the handler. */
void handler_run_stage(struct eg_request *request) {
    const struct location_config *location = request->location;
    struct eg_mount *outer = request->stage_mount, *mount = request->mount;
    struct headers inherited = request->inherited = headers_so_far(request);
    unsigned first_filter = mount->mapper != NULL;
    bool is_handler = request->stage == first_filter + location->filters.chain.count;
    eg_handler stage = is_handler ? request->route->handler : mount->mapper;
    if (!is_handler && request->stage >= first_filter) {
        mount =
            &request->filter_mounts[location->filters.chain.items[request->stage - first_filter]];
        stage = mount->module->descriptor->filter;
    }

    request->stage++;
    request->stage_mount = mount;
    request->may_go_on = !is_handler;
    current_module = mount->module;
    int result = stage(request->handle);
    end_stage(request, result, outer, &inherited);
}

void handler_conclude(struct eg_request *request) {
    if (request->interception) { /* so that a cleanup sees the response as the handler left it */
        request_run_cleanups(request, NULL);
        interceptors_conclude(request);
    }
    file_settle(request);
    request_run_cleanups(request, NULL);
    if (request->body.store)
        body_close(&request->body);
}

/* False if the request gets no further, and so has its response. */
static bool enter(struct eg_request *request) {
    handle_open(request);
    current_request = request;
    if (request->is_admitted) /* by handler_admit, which has decoded it too */
        return true;
    if (request_decode_parameters(request))
        return !request->needs_provider || access_ask_providers(request);
    response_refuse(request, OUT_OF_MEMORY);
    return false;
}

static void leave(struct eg_request *request) {
    if (!request->guard)
        handle_close(request);
    current_request = NULL;
    current_module = NULL;
}

void handler_run(struct task *task) {
    struct eg_request *request = request_of(task);
    BIND_HANDLE(request);
    if (enter(request))
        handler_run_stage(request);
    if (!request->guard)
        handler_conclude(request);
    leave(request);
}

void handler_admit(struct task *task) {
    struct eg_request *request = request_of(task);
    BIND_HANDLE(request);
    if (!enter(request))
        handler_conclude(request);
    leave(request);
}

int eg_next(eg_request *req) {
    RESOLVE(req, EG_ESTATE);
    if (req != current_request)
        return EG_ESTATE;
    if (req->guard || !req->may_go_on || req->response.status)
        return request_misused(req, EG_ESTATE,
                               "eg_next is for a filter, once, before there is a response");
    req->error = ACCEPTED;
    req->misuse = NULL;
    handler_run_stage(req);
    return 0;
}

int eg_set_attribute(eg_request *req, const char *name, void *value) {
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    if (!name)
        return EG_EINVAL;
    struct attribute *attribute = arena_alloc(&req->arena, sizeof *attribute);
    if (!attribute || !(name = arena_string(&req->arena, name)))
        return EG_ENOMEM;
    *attribute = (struct attribute){name, value, req->attributes};
    req->attributes = attribute;
    return 0;
}

void *eg_attribute(eg_request *req, const char *name) {
    RESOLVE(req, NULL);
    GUARD(req);
    for (const struct attribute *attribute = req->attributes; name && attribute;
         attribute = attribute->next)
        if (strcmp(attribute->name, name) == 0)
            return attribute->value;
    return NULL;
}
