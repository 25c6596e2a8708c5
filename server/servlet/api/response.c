/* The eg_ functions that set and read a response. */
#include "servlet/api/response.h"

#include "base/chars.h"
#include "servlet/api/escape.h"

enum {
    MAX_HEADER_BYTES = 65536
};

static const char NULL_BODY[] = "the response's body is NULL";
const char PLAIN_TEXT[] = "text/plain; charset=utf-8";

static size_t wire_size(size_t name_size, size_t value_size) {
    return name_size + value_size + strlen(": \r\n");
}

static struct header header_of(const char *name, const char *value) {
    return (struct header){name, value, (uint32_t)strnlen(name, MAX_HEADER_BYTES),
                           (uint32_t)strnlen(value, MAX_HEADER_BYTES)};
}

static bool add_line(struct eg_request *request, struct header header) {
    if (!headers_add(&request->response.headers, &request->arena, header))
        return false;
    request->response.header_bytes += wire_size(header.name_size, header.value_size);
    return true;
}

bool response_add_header(struct eg_request *request, const char *name, const char *value) {
    return add_line(request,
                    (struct header){name, value, (uint32_t)strlen(name), (uint32_t)strlen(value)});
}

static const char *header_problem(const struct header *header) {
    if (header->name_size == 0 || token_length(header->name, header->name_size) < header->name_size)
        return "a header's name is not a token";
    if (length_before_control(header->value, header->value_size) < header->value_size)
        return "a header's value has a control character";
    return header_frames_message(header) ? "a header that frames the message is the server's to set"
                                         : NULL;
}

static size_t bytes_named(const struct headers *headers, const char *name) {
    size_t bytes = 0;
    for (size_t i = 0; i < headers->count; i++)
        if (header_is(&headers->lines[i], name))
            bytes += wire_size(headers->lines[i].name_size, headers->lines[i].value_size);
    return bytes;
}

/* Not an error in a filter, which may set a header on every response, streamed or not. */
static int too_late_for_headers(struct eg_request *request) {
    return request->may_replace
               ? 0
               : request_misused(request, EG_ESTATE, "the headers have left with eg_stream");
}

static bool is_too_late_to_answer(const struct eg_request *request) {
    return request->give_up && !request->is_in_head_hook;
}

/* A failure changes nothing. */
static int put_header(struct eg_request *request, const char *name, const char *value,
                      bool replace) {
    struct response *response = &request->response;
    if (!name || !value)
        return request_misused(request, EG_EINVAL, "a header's name or value is NULL");
    struct header header = header_of(name, value);
    const char *problem = header_problem(&header);
    if (problem)
        return request_misused(request, EG_EINVAL, problem);
    if (is_too_late_to_answer(request))
        return EG_ECLOSED;
    if (response->is_streamed)
        return too_late_for_headers(request);
    size_t freed = replace ? bytes_named(&response->headers, name) : 0;
    if (response->header_bytes - freed + wire_size(header.name_size, header.value_size) >
        MAX_HEADER_BYTES)
        return request_misused(request, EG_ELIMIT, "the headers would pass 64 KiB");
    if (!header_copy(&header, &request->arena) || !add_line(request, header))
        return EG_ENOMEM;
    if (freed)
        headers_remove(&response->headers, header.name, response->headers.count - 1);
    response->header_bytes -= freed;
    return 0;
}

int eg_set_header(eg_request *req, const char *name, const char *value) {
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    if (value || !name)
        return put_header(req, name, value, true);
    if (is_too_late_to_answer(req))
        return EG_ECLOSED;
    if (req->response.is_streamed)
        return too_late_for_headers(req);
    req->response.header_bytes -= bytes_named(&req->response.headers, name);
    headers_remove(&req->response.headers, name, req->response.headers.count);
    return 0;
}

int eg_add_header(eg_request *req, const char *name, const char *value) {
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    return put_header(req, name, value, false);
}

int response_may_set(struct eg_request *request, int status) {
    if (status < 200 || status > 599)
        return request_misused(request, EG_EINVAL, "a status must be from 200 to 599");
    if (request->give_up)
        return EG_ECLOSED;
    if (request->provider_location)
        return request_misused(request, EG_ESTATE, "a provider answers only through eg_error");
    if (request->is_arriving || request->is_in_head_hook)
        return request_misused(request, EG_ESTATE, "an interceptor cannot set a response");
    if (request->response.is_streamed)
        return request_misused(request, EG_ESTATE, "the response has begun to stream");
    if (request->response.status && (!request->may_replace || request->guard))
        return request_misused(request, EG_ESTATE, "a response was set already");
    return 0;
}

int response_set(struct eg_request *request, int status, const char *content_type, const char *body,
                 size_t size) {
    struct response *response = &request->response;
    int error = body ? 0 : EG_ENOMEM;
    if (error)
        return error;
    if (content_type != PLAIN_TEXT || response->status)
        error = content_type ? eg_set_header(request, "Content-Type", content_type) : 0;
    else if (!headers_find(&response->headers, "Content-Type", 0))
        error = response_add_header(request, "Content-Type", PLAIN_TEXT) ? 0 : EG_ENOMEM;
    if (error)
        return error;
    if (response->status == 206 && status != 206) /* a filter replaces a part with a whole */
        eg_set_header(request, "Content-Range", NULL);
    /* A filter cannot see a file's bytes, so what it sends instead does not have their coding. */
    if (response->file && response->file->coding &&
        response->file->coding == headers_find(&response->headers, "Content-Encoding", 0))
        eg_set_header(request, "Content-Encoding", NULL);
    request->may_replace &= request->guard != NULL;
    response->status = status;
    response->body = body;
    response->body_size = size;
    response->file = NULL;
    response->document = NULL;
    response->is_custom = true;
    return 0;
}

const char *response_copy_body(struct eg_request *request, const void *data, size_t size) {
    return size <= LARGE_BODY_BYTES ? arena_copy(&request->arena, data, size)
                                    : large_body_add(&request->large_bodies, &request->site->bodies,
                                                     &request->arena, request->channel, data, size);
}

int eg_send(eg_request *req, int status, const char *content_type, const void *data, size_t size) {
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    int error = data || size == 0 ? response_may_set(req, status)
                                  : request_misused(req, EG_EINVAL, NULL_BODY);
    return error
               ? error
               : response_set(req, status, content_type, response_copy_body(req, data, size), size);
}

int eg_text(eg_request *req, int status, const char *text) {
    RESOLVE(req, EG_ECLOSED);
    return text ? eg_send(req, status, PLAIN_TEXT, text, strlen(text))
                : request_misused(req, EG_EINVAL, NULL_BODY);
}

int eg_textf(eg_request *req, int status, const char *format, ...) {
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    int error = format ? response_may_set(req, status) : request_misused(req, EG_EINVAL, NULL_BODY);
    if (error)
        return error;
    max_align_t memory[32];
    struct arena scratch = {0};
    arena_init(&scratch, memory, sizeof memory);

    va_list arguments;
    va_start(arguments, format);
    size_t size = 0;
    const char *text = arena_vformat(&scratch, &size, format, arguments);
    va_end(arguments);

    const char *body = text ? response_copy_body(req, text, size) : NULL;
    arena_release(&scratch);
    return response_set(req, status, PLAIN_TEXT, body, size);
}

int eg_redirect(eg_request *req, int status, const char *location) {
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    bool redirects = (status >= 301 && status <= 303) || status == 307 || status == 308;
    if (!redirects || !location || !*location)
        return request_misused(
            req, EG_EINVAL,
            "eg_redirect needs a status of 301, 302, 303, 307 or 308, and a location");
    /* A browser reads a backslash as a slash, so "/\host" would leave the site. */
    const char *escaped = escape_percent(&req->arena, location, "\"<>\\^`{|}");
    if (!escaped)
        return EG_ENOMEM;
    /* The status is set first, so that an existing response gains no Location. */
    int error = eg_send(req, status, NULL, NULL, 0);
    if (error)
        return error;
    error = eg_set_header(req, "Location", escaped);
    if (error)
        req->response.status = 0;
    req->response.is_custom = false;
    return error;
}

int eg_response(eg_request *req, const void **data, size_t *size) {
    if (data)
        *data = NULL;
    if (size)
        *size = 0;
    RESOLVE(req, 0);
    GUARD(req);
    const struct response *response = &req->response;
    bool is_held = response->status && !response->file && !response->is_streamed &&
                   (response->body || response->body_size == 0);
    if (data && is_held)
        *data = response->body ? response->body : "";
    if (size && is_held)
        *size = response->body_size;
    return response->status;
}

int eg_response_is_stock(eg_request *req) {
    RESOLVE(req, 0);
    GUARD(req);
    return req->response.status >= 300 && !req->response.is_custom;
}

const char *eg_response_header(eg_request *req, const char *name) {
    RESOLVE(req, NULL);
    return eg_response_header_at(req, name, 0);
}

const char *eg_response_header_at(eg_request *req, const char *name, size_t index) {
    RESOLVE(req, NULL);
    GUARD(req);
    return name ? headers_find(&req->response.headers, name, index) : NULL;
}

int eg_error(eg_request *req, int status, const char *format, ...) {
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    if (status < 400 || status > 599 || !format)
        return request_misused(req, EG_EINVAL,
                               "eg_error needs a status from 400 to 599, and a cause");
    va_list arguments;
    va_start(arguments, format);
    const char *cause = arena_vformat(&req->arena, NULL, format, arguments);
    va_end(arguments);
    if (cause)
        req->error = (struct refusal){status, cause};
    return cause ? EG_EREPLY : EG_ENOMEM;
}
