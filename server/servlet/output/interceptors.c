/* Runs the hooks for a module's response on the thread that ends the response, so that an encoder
 * sees the final headers and never runs on a loop. For the server's own responses, the head hooks
 * run as the response is sent. */
#include "servlet/output/interceptors.h"

#include "servlet/api/response.h"
#include "servlet/output/encoding.h"
#include "servlet/output/error_response.h"
#include "servlet/request/request_log.h"

/* ---- The head ---- */

static bool add_unless_set(struct eg_request *request, const char *name, const char *value) {
    return headers_find(&request->response.headers, name, 0) ||
           response_add_header(request, name, value);
}

/* Copies the headers, since a substitute response shares them with a request that a module may
 * still hold. */
static bool prepare_head(struct eg_request *request) {
    const struct headers *lines = &request->response.headers;
    struct headers copy = {0};
    for (size_t i = 0; i < lines->count; i++)
        if (!headers_add(&copy, &request->arena, lines->lines[i]))
            return false;
    request->response.headers = copy;
    request->response.is_finalized = true;
    return add_unless_set(request, "Server", "eagerd") &&
           add_unless_set(request, "X-Request-Id", eg_request_id(request));
}

/* Merges two lists that are both in the order of LoadModule, and returns the next entry, or NULL.
 * For a module that is in both, the entry of the first list counts. */
static const struct interception *take_next(const struct interception **first,
                                            const struct interception **second) {
    const struct interception *next =
        !*second || (*first && (*first)->module <= (*second)->module) ? *first : *second;
    if (*first && *first == next)
        *first = next->next;
    if (*second && (*second)->module == next->module)
        *second = (*second)->next;
    return next;
}

/* For an ErrorDocument's file, the hooks of the file's own location run too. */
static int run_head_hooks(struct eg_request *request, const struct interception *own) {
    const struct location_config *document = request->response.document;
    const struct interception *documents =
        document ? site_interceptors_at(request->site, document) : NULL;
    const struct eg_module *caller = current_module;
    BIND_HANDLE(request);
    int error = 0;
    for (const struct interception *each; !error && (each = take_next(&own, &documents));) {
        if (!each->interceptor->head)
            continue;
        if (!request->response.is_finalized && !prepare_head(request))
            return EG_ENOMEM;
        current_module = each->module;
        request->misuse = NULL;
        request->is_in_head_hook = true;
        error = each->interceptor->head(current_handle.handle, each->state);
        request->is_in_head_hook = false;
        if (error)
            request_log(request, LEVEL_ERROR, "the head hook of module \"%s\" returned %s%s%s",
                        each->module->descriptor->name, module_result(error).text,
                        request->misuse ? ": " : "", request->misuse ? request->misuse : "");
        current_module = caller;
    }
    return error;
}

void interceptors_finalize(struct eg_request *request) {
    const struct site *site = request->site;
    const struct host_config *host = request->host ? request->host : &site->config->hosts[0];

    if (!request->response.is_finalized && !request->skips_hooks)
        run_head_hooks(request, site_interceptors_at(site, request->location ? request->location
                                                                             : host->locations));
}

/* ---- The body ---- */

static int choose_encoding(struct eg_request *request, long long size, struct encoding **encoding) {
    int error = 0;
    *encoding = NULL;
    for (const struct interception *each = request->interception; each && !error && !*encoding;
         each = each->next)
        if (each->interceptor->encoder)
            error = encoding_begin(request, each, size, encoding);
    return error;
}

void interceptors_complete(struct eg_request *request) {
    if (request->response.is_streamed || request->give_up)
        return;
    struct encoding *encoding = NULL;
    int error = run_head_hooks(request, request->interception);
    if (!error)
        error = choose_encoding(request, (long long)request->response.body_size, &encoding);
    struct refusal refusal = encoding ? encoding_take_body(request, encoding)
                                      : (struct refusal){.status = error ? 500 : 0};
    if (refusal.status)
        response_refuse(request, refusal);
}

int interceptors_begin_stream(struct eg_request *request, struct encoding **encoding) {
    int error = run_head_hooks(request, request->interception);
    if (!error)
        error = choose_encoding(request, -1, encoding);
    if (error)
        request->response = (struct response){0};
    return error;
}
