/* The functions of eagerd.h that read a request, and its memory. */
#include "servlet/request/request.h"

#include "base/clock.h"
#include "base/percent.h"
#include "servlet/async/async.h"
#include "servlet/loader/mount.h"
#include "servlet/pipeline/handler.h"
#include "servlet/pipeline/interceptors.h"
#include "servlet/request/current_request.h"

#include <limits.h>
#include <stdlib.h>

enum {
    /* More parameters are sorted. A route's never are, so threads may share them as they come. */
    FEW_PARAMETERS = MAX_ROUTE_SEGMENTS
};

struct cleanup {
    void (*function)(void *data);
    void *data;
    struct eg_mount *mount; /* of the filter or the handler that added it */
    struct cleanup *next;
};

_Atomic int64_t request_last_call_us = INT64_MAX;

/* ---- Parameters ---- */

static bool add_parameter(struct eg_request *request, struct parameters *parameters,
                          struct parameter parameter) {
    struct parameter *items =
        arena_grow(&request->arena, parameters->items, parameters->count, sizeof parameter);
    if (!items || !parameter.value)
        return false;
    parameters->items = items;
    items[parameters->count++] = parameter;
    return true;
}

static bool decode_path(struct eg_request *request) {
    const char *rest = mount_path_below(request->mount, request->path);
    for (size_t i = 0; i < request->route->segment_count; i++) {
        const struct segment *segment = &request->route->segments[i];
        rest += *rest == '/';
        size_t size = segment->kind == SEGMENT_REST ? strlen(rest) : strcspn(rest, "/");
        if (segment->kind != SEGMENT_LITERAL &&
            !add_parameter(
                request, &request->path_parameters,
                (struct parameter){segment->text, arena_copy(&request->arena, rest, size)}))
            return false;
        rest += size;
    }
    return true;
}

static const char *decode_form_text(char *text) {
    for (char *plus = text; (plus = strchr(plus, '+'));)
        *plus = ' ';
    percent_decode(text);
    return text;
}

bool request_decode_pairs(struct eg_request *request, const char *text,
                          struct parameters *parameters) {
    char *rest = arena_string(&request->arena, text);
    if (!rest)
        return false;
    for (char *value; (value = strsep(&rest, "&"));) {
        if (!*value)
            continue;
        const char *name = decode_form_text(strsep(&value, "="));
        if (!add_parameter(request, parameters,
                           (struct parameter){name, value ? decode_form_text(value) : ""}))
            return false;
    }
    return true;
}

struct numbered_parameter {
    struct parameter parameter;
    size_t number;
};

static int by_name_and_number(const void *left, const void *right) {
    const struct numbered_parameter *a = left, *b = right;
    int order = strcmp(a->parameter.name, b->parameter.name);
    return order ? order : (a->number > b->number) - (a->number < b->number);
}

/* Else a handler that reads each of many values would take their number squared. False when memory
 * runs out. */
static bool sort_if_many(struct parameters *parameters) {
    if (parameters->count <= FEW_PARAMETERS || parameters->is_sorted)
        return true;
    struct numbered_parameter *all = malloc(parameters->count * sizeof *all);
    if (!all)
        return false;
    for (size_t i = 0; i < parameters->count; i++)
        all[i] = (struct numbered_parameter){parameters->items[i], i};
    qsort(all, parameters->count, sizeof *all, by_name_and_number);
    for (size_t i = 0; i < parameters->count; i++)
        parameters->items[i] = all[i].parameter;
    free(all);
    parameters->is_sorted = true;
    return true;
}

/* The query is sorted here, since it is read without the request's guard. */
bool request_decode_parameters(struct eg_request *request) {
    struct parameters *query = &request->query_parameters;
    if (!decode_path(request))
        return false;
    if (!request->query ||
        (request_decode_pairs(request, request->query, query) && sort_if_many(query)))
        return true;
    *query = (struct parameters){0};
    return false;
}

static const char *find_sorted(const struct parameters *parameters, const char *name,
                               size_t index) {
    size_t first = 0;
    for (size_t end = parameters->count; first < end;) {
        size_t middle = (first + end) / 2;
        if (strcmp(parameters->items[middle].name, name) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    if (index >= parameters->count - first)
        return NULL;
    const struct parameter *found = &parameters->items[first + index];
    return strcmp(found->name, name) == 0 ? found->value : NULL;
}

const char *parameters_find(struct parameters *parameters, const char *name, size_t index) {
    if (name && sort_if_many(parameters) && parameters->is_sorted)
        return find_sorted(parameters, name, index);
    for (size_t i = 0; name && i < parameters->count; i++)
        if (strcmp(parameters->items[i].name, name) == 0 && index-- == 0)
            return parameters->items[i].value;
    return NULL;
}

const char *eg_path_param(eg_request *req, const char *name) {
    RESOLVE(req, NULL);
    return parameters_find(&req->path_parameters, name, 0);
}

const char *eg_query(eg_request *req, const char *name) {
    RESOLVE(req, NULL);
    return parameters_find(&req->query_parameters, name, 0);
}

const char *eg_query_at(eg_request *req, const char *name, size_t index) {
    RESOLVE(req, NULL);
    return parameters_find(&req->query_parameters, name, index);
}

/* ---- The rest of the request ---- */

const char *eg_method(eg_request *req) {
    RESOLVE(req, "");
    return req->method ? req->method : "";
}

const char *eg_path(eg_request *req) {
    RESOLVE(req, "");
    return req->path ? req->path : "";
}

const char *eg_target(eg_request *req) {
    RESOLVE(req, "");
    return req->target ? req->target : "";
}

const char *eg_scheme(eg_request *req) {
    RESOLVE(req, "");
    return req->is_secure ? "https" : "http";
}

const char *eg_protocol(eg_request *req) {
    RESOLVE(req, "");
    return req->protocol ? req->protocol : "";
}

const char *eg_peer(eg_request *req) {
    RESOLVE(req, "");
    GUARD(req);
    char *text = request_peer_text(req);
    return text[0] ? text : address_host(&req->peer, text);
}

const char *eg_user(eg_request *req) {
    RESOLVE(req, NULL);
    return req->original ? req->original->user : NULL;
}

int eg_set_user(eg_request *req, const char *name) {
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    if (!name)
        return EG_EINVAL;
    const char *copy = arena_string(&req->arena, name);
    if (copy)
        req->user = copy;
    return copy ? 0 : EG_ENOMEM;
}

const char *eg_header(eg_request *req, const char *name) {
    RESOLVE(req, NULL);
    return name ? headers_find(&req->headers, name, 0) : NULL;
}

const char *eg_header_at(eg_request *req, const char *name, size_t index) {
    RESOLVE(req, NULL);
    return name ? headers_find_near(&req->headers, name, index, &req->header_mark) : NULL;
}

int eg_body(eg_request *req, const void **data, size_t *size) {
    if (!data || !size)
        return EG_EINVAL;
    *data = "";
    *size = 0;
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    if (request_has_streamed_body(req) || req->provider_precedes_body) {
        return request_misused(req, EG_ESTATE,
                               req->provider_precedes_body
                                   ? "a provider of eg_ask_before_body cannot read the body"
                                   : "the body of a streamed route is read by eg_read alone");
    }
    const void *contents = body_contents(&req->body);
    *data = contents ? contents : "";
    *size = contents ? req->body.size : 0;
    return contents ? 0 : EG_EIO;
}

long long eg_body_limit(eg_request *req) {
    RESOLVE(req, 0);
    return req->location ? req->location->limits.body : 0;
}

int eg_should_give_up(eg_request *req) {
    RESOLVE(req, 1);
    return eg_time_left_ms(req) == 0;
}

int eg_time_left_ms(eg_request *req) {
    RESOLVE(req, 0);
    if (!req)
        return ambient_time_left_ms();
    int64_t deadline_us = req->suspended_until_us;
    if (!deadline_us)
        deadline_us = executor_run_deadline_us(req->executor, &req->task);
    deadline_us = earlier(deadline_us, request_last_call_us);
    int64_t left_us = deadline_us - clock_us();
    if (left_us <= 0 || req->give_up)
        return 0;
    return (int)earlier((left_us - 1) / 1000 + 1, INT_MAX);
}

/* Where the caller's mount is kept. Filters still return while other threads have the request. */
static struct eg_mount **callers_mount(struct eg_request *request) {
    return request->guard && request != current_request ? &request->async->mount
                                                        : &request->stage_mount;
}

void *eg_state(eg_request *req) {
    RESOLVE(req, NULL);
    if (!req)
        return ambient_state();
    GUARD(req);
    if (req->provider_location)
        return interceptors_state(req->site, req->provider_location, req->stage_mount->module);
    return (*callers_mount(req))->state;
}

/* ---- Memory ---- */

void *eg_alloc(eg_request *req, size_t size) {
    RESOLVE(req, NULL);
    GUARD(req);
    return arena_zalloc(&req->arena, size);
}

char *eg_format(eg_request *req, const char *format, ...) {
    RESOLVE(req, NULL);
    GUARD(req);
    va_list arguments;
    va_start(arguments, format);
    char *text = format ? arena_vformat(&req->arena, NULL, format, arguments) : NULL;
    va_end(arguments);
    return text;
}

int eg_add_cleanup(eg_request *req, void (*cleanup)(void *data), void *data) {
    PIN(req);
    if (is_handle(req) && cleanup)
        cleanup(data);
    if (is_handle(req))
        return EG_ECLOSED;
    GUARD(req);
    if (!cleanup)
        return EG_EINVAL;
    struct cleanup *entry = arena_alloc(&req->arena, sizeof *entry);
    if (!entry) {
        cleanup(data);
        return EG_ENOMEM;
    }
    *entry = (struct cleanup){cleanup, data, *callers_mount(req), req->cleanups};
    req->cleanups = entry;
    return 0;
}

void request_run_cleanups(struct eg_request *request, const struct cleanup *earlier) {
    for (const struct cleanup *entry; (entry = request->cleanups) != earlier;) {
        request->cleanups = entry->next;
        *callers_mount(request) = entry->mount;
        current_module = entry->mount->module;
        entry->function(entry->data);
    }
}

const char *request_server_name(const struct eg_request *request,
                                char memory[MAX_HOST_NAME_BYTES + 1]) {
    /* Without a path it was refused, maybe for that very header. */
    const char *asked = request->path ? headers_find(&request->headers, "Host", 0) : NULL;
    return asked && host_name_tidy(memory, asked, strlen(asked)) ? memory
                                                                 : request->host->canonical_name;
}

unsigned request_server_port(const struct eg_request *request) {
    return request->host->port ? request->host->port : request->host_key.port;
}
