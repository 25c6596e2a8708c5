/* Converts between HTTP/2 fields and a request. HTTP/1's limits apply, counted as if the request
 * had come that way. */
#include "front/http2/fields.h"

#include "base/chars.h"
#include "http/over_limit.h"
#include "http/server_headers.h"

#include <stdlib.h>

/* ---- The request ---- */

/* nghttp2 admits names only in lower case. */
static inline bool is_named(const struct header *field, const char *name) {
    return field->name_size == strlen(name) && memcmp(field->name, name, strlen(name)) == 0;
}

static struct refusal add_pseudo_header(struct http2_head *head, struct request_head *request,
                                        struct header field, const struct config *limits) {
    const char **slot = is_named(&field, ":method")      ? &request->method
                        : is_named(&field, ":path")      ? &request->target
                        : is_named(&field, ":authority") ? &head->authority
                                                         : NULL;
    if (slot == &request->target &&
        field.value_size + strlen("GET  HTTP/1.1") > (size_t)limits->limits.line)
        return line_too_long(request->arena, limits);
    if (slot != &request->target && field.value_size > limits->limits.field_size)
        return field_too_long(request->arena, limits);
    return !slot || (*slot = arena_copy(request->arena, field.value, field.value_size))
               ? ACCEPTED
               : OUT_OF_MEMORY;
}

static struct refusal borrow_line(struct request_head *request, struct header field) {
    return headers_add(&request->headers, request->arena, field) ? ACCEPTED : OUT_OF_MEMORY;
}

static struct refusal add_line(struct request_head *request, struct header field) {
    return header_copy(&field, request->arena) ? borrow_line(request, field) : OUT_OF_MEMORY;
}

static struct refusal add_header(struct http2_head *head, struct request_head *request,
                                 struct header field, const struct config *limits) {
    struct buffer *cookies = is_named(&field, "cookie") ? &head->cookies : NULL;
    size_t earlier = cookies && cookies->size ? cookies->size + strlen("; ") : 0;
    if (field.name_size + strlen(": ") + earlier + field.value_size >
        (size_t)limits->limits.field_size)
        return field_too_long(request->arena, limits);
    if (cookies)
        return buffer_append(cookies, "; ", earlier ? 2 : 0) &&
                       buffer_append(cookies, field.value, field.value_size)
                   ? ACCEPTED
                   : OUT_OF_MEMORY;
    int64_t lines = (int64_t)request->headers.count + (head->authority != NULL);
    return limits->limits.fields > 0 && lines >= limits->limits.fields
               ? too_many_fields(request->arena, limits)
               : add_line(request, field);
}

/* RFC 9113 forbids blanks around a value, but HTTP/2 clients pass on any that their callers wrote.
 * The blanks are dropped, as in HTTP/1. */
static struct header trimmed(struct header field) {
    for (; field.value_size > 0 && is_blank(field.value[0]); field.value_size--)
        field.value++;
    while (field.value_size > 0 && is_blank(field.value[field.value_size - 1]))
        field.value_size--;
    return field;
}

bool http2_add_field(struct http2_head *head, struct request_head *request, struct header field,
                     const struct config *limits) {
    head->bytes += field.name_size + field.value_size + strlen(": \r\n");
    if (head->refusal.status)
        return head->bytes <= 2 * head_limit(limits);
    if (head->bytes > head_limit(limits))
        head->refusal = head_too_long(request->arena, head_limit(limits));
    else if (field.name[0] == ':')
        head->refusal = add_pseudo_header(head, request, field, limits);
    else
        head->refusal = add_header(head, request, trimmed(field), limits);
    return true;
}

/* Adds Host and Cookie, so that a handler finds the same headers as in HTTP/1. */
static struct refusal add_usual_lines(struct http2_head *head, struct request_head *request) {
    const char *host = headers_find(&request->headers, "Host", 0), *authority = head->authority;
    struct refusal refusal = ACCEPTED;
    if (host && authority && eg_strcasecmp(host, authority) != 0)
        return bad_request("Host and :authority differ");
    if (!host && authority)
        refusal = borrow_line(request,
                              (struct header){"host", authority, 4, (uint32_t)strlen(authority)});
    if (!refusal.status && head->cookies.size > 0)
        refusal = add_line(request, (struct header){"cookie", head->cookies.data, 6,
                                                    (uint32_t)head->cookies.size});
    return refusal;
}

struct refusal http2_read_head(struct http2_head *head, struct request_head *request) {
    /* A refused request needs its Host too. */
    struct refusal refusal = add_usual_lines(head, request);
    refusal = head->refusal.status ? head->refusal : refusal;
    buffer_free(&head->cookies);
    request->protocol = "HTTP/2.0";
    if (!request->method) { /* :method came after the refused field */
        request->target = NULL;
        return refusal.status ? refusal : bad_request("the request has no method");
    }
    if (refusal.status)
        return refusal;
    if (!request->target) /* CONNECT */
        request->target = head->authority;
    else if (!is_one_of(request->target[0], "/*"))
        return bad_request("the target is not a path");
    const char *length = headers_find(&request->headers, "Content-Length", 0);
    request->extension_method = !parser_knows_method(request->method, strlen(request->method));
    request->declared_size = length ? strtoull(length, NULL, 10) : 0;
    return request_check_head(request, false);
}

/* ---- The response ---- */

enum {
    /* Each so many responses, a request id goes into HPACK's table. No id recurs, but the others
     * can then refer to its name. */
    INDEXED_ID_PERIOD = 1024,
};

static void add_field(struct http2_fields *fields, struct header field, uint8_t flags) {
    fields->items[fields->count++] = (nghttp2_nv){(uint8_t *)field.name, (uint8_t *)field.value,
                                                  field.name_size, field.value_size, flags};
}

/* `name` is a literal in lower case. Values are copied, since a reset frees the arena even while
 * the frame is queued. */
static inline void add_own_field(struct http2_fields *fields, const char *name, const char *value,
                                 size_t value_size, uint8_t flags) {
    add_field(fields, (struct header){name, value, (uint32_t)strlen(name), (uint32_t)value_size},
              flags | NGHTTP2_NV_FLAG_NO_COPY_NAME);
}

static inline void add_number(struct http2_fields *fields, const char *name, struct text digits,
                              uint64_t number) {
    text_number(&digits, number);
    add_own_field(fields, name, digits.data, digits.size, NGHTTP2_NV_FLAG_NONE);
}

static uint8_t flags_of_id(const struct http2_encoder *encoder) {
    return encoder->responses % INDEXED_ID_PERIOD == 1 ? NGHTTP2_NV_FLAG_NONE
                                                       : NGHTTP2_NV_FLAG_NO_INDEX;
}

/* A date goes into HPACK's table only once it recurs, or a client that polls would fill that. */
static void add_date(struct http2_fields *fields, struct http2_encoder *encoder) {
    const char *date = calendar_http_date();
    bool recurs = memcmp(encoder->date, date, HTTP_DATE_BYTES) == 0;
    memcpy(encoder->date, date, HTTP_DATE_BYTES);
    add_own_field(fields, "date", encoder->date, HTTP_DATE_BYTES,
                  recurs ? NGHTTP2_NV_FLAG_NONE : NGHTTP2_NV_FLAG_NO_INDEX);
}

struct http2_fields http2_encode(struct http2_encoder *encoder,
                                 const struct response_head *response, struct arena *arena) {
    struct {
        char status[4], length[24];
        nghttp2_nv items[];
    } *own = arena_alloc(arena, sizeof *own + (response->headers.count + 5) * sizeof(nghttp2_nv));
    struct http2_fields fields = {.items = own ? own->items : NULL};
    if (!own)
        return fields;

    add_number(&fields, ":status", TEXT_IN(own->status), (uint64_t)response->status);
    struct server_headers lines = server_headers_for(response);
    for (size_t i = 0; i < response->headers.count; i++) {
        const struct header *header = &response->headers.lines[i];
        server_headers_note(&lines, header);
        /* A client must refuse these two. eg_set_header keeps out the other hop-by-hop headers.
         * nghttp2 puts the name in lower case. */
        if (!header_is(header, "TE") && !header_is(header, "Proxy-Connection"))
            add_field(&fields, trimmed(*header),
                      header_is(header, "X-Request-Id") ? flags_of_id(encoder)
                                                        : NGHTTP2_NV_FLAG_NONE);
    }
    if (lines.date)
        add_date(&fields, encoder);
    if (lines.server)
        add_own_field(&fields, "server", SERVER_TOKEN, strlen(SERVER_TOKEN),
                      NGHTTP2_NV_FLAG_NO_COPY_VALUE);
    if (lines.request_id)
        add_own_field(&fields, "x-request-id", response->request_id, strlen(response->request_id),
                      flags_of_id(encoder));
    if (response_has_length(response))
        add_number(&fields, "content-length", TEXT_IN(own->length), response_length(response));
    encoder->responses++;
    return fields;
}
