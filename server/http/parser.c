/* A parser serves one request and is then dropped. That is also what declines an Upgrade: the next
 * request's parser has never heard of it. */
#include "http/parser.h"

#include "base/chars.h"

#include <assert.h>
#include <http_parser.h>
#include <limits.h>

static_assert(sizeof(http_parser) <= sizeof(((struct parser *)0)->library), "room for the parser");

void parser_prepare(void) {
    http_parser_set_max_header_size(INT32_MAX); /* the scans enforce the configured limits */
}

static http_parser *library_of(struct parser *parser) {
    return (http_parser *)(void *)parser->library;
}

/* The head is fed in one piece, so each of its tokens comes in one call. */
static int on_field(http_parser *library, const char *at, size_t size) {
    struct parser *parser = library->data;
    struct eg_request *request = parser->request;
    if (parser->head_read) /* a trailer */
        return 0;
    if (!headers_add(&request->headers, &request->arena,
                     (struct header){at, "", (uint32_t)size, 0}))
        parser->refusal = OUT_OF_MEMORY;
    return parser->refusal.status;
}

static int on_value(http_parser *library, const char *at, size_t size) {
    struct parser *parser = library->data;
    while (size > 0 && is_blank(at[size - 1]))
        size--;
    if (parser->head_read || size == 0)
        return 0;
    struct header *header = &parser->request->headers.lines[parser->request->headers.count - 1];
    header->value = at;
    header->value_size = (uint32_t)size;
    return 0;
}

static int on_head_end(http_parser *library) {
    struct parser *parser = library->data;
    parser->head_read = true;
    parser->chunked = library->flags & F_CHUNKED;
    parser->declared_size = library->content_length == ULLONG_MAX ? 0 : library->content_length;
    return 0;
}

struct refusal parser_store_body(struct parser *parser, const char *data, size_t size) {
    if (parser->sink)
        return buffer_append(parser->sink, data, size) ? ACCEPTED : OUT_OF_MEMORY;
    return parser->keeps_body && size > 0
               ? body_append(&parser->request->body, &parser->request->arena, data, size)
               : ACCEPTED;
}

static int on_body(http_parser *library, const char *at, size_t size) {
    struct parser *parser = library->data;
    parser->refusal = parser_store_body(parser, at, size);
    return parser->refusal.status;
}

static int on_end(http_parser *library) {
    struct parser *parser = library->data;
    parser->complete = true;
    http_parser_pause(library, 1); /* stops exactly at the end of the message */
    return 0;
}

static const char *cause_of(enum http_errno error) {
    switch (error) {
    case HPE_INVALID_CONTENT_LENGTH:
        return "Content-Length is not one plain number";
    case HPE_UNEXPECTED_CONTENT_LENGTH:
        return "Content-Length is repeated, or stands beside Transfer-Encoding";
    case HPE_INVALID_TRANSFER_ENCODING:
        return "Transfer-Encoding does not end with chunked";
    default:
        return http_errno_description(error);
    }
}

static struct refusal feed(struct parser *parser, const char *data, size_t *size) {
    static const http_parser_settings callbacks = {.on_header_field = on_field,
                                                   .on_header_value = on_value,
                                                   .on_headers_complete = on_head_end,
                                                   .on_body = on_body,
                                                   .on_message_complete = on_end};
    http_parser *library = library_of(parser);
    library->data = parser;
    *size = http_parser_execute(library, &callbacks, data, *size);
    enum http_errno error = HTTP_PARSER_ERRNO(library);
    if (error == HPE_OK || error == HPE_PAUSED || parser->refusal.status)
        return parser->refusal;
    return bad_request(cause_of(error));
}

bool parser_knows_method(const char *method, size_t size) {
#define NAME_OF(number, name, text) #text,
    static const char *const known[] = {HTTP_METHOD_MAP(NAME_OF)};
    for (size_t i = 0; i < array_length(known); i++)
        if (known[i][0] == method[0] && strncmp(known[i], method, size) == 0 && !known[i][size])
            return true;
    return false;
}

/* Only now, since the parser needed the bytes that the NULs replace. */
static void end_strings(struct eg_request *request, char *head, size_t size, size_t method_size) {
    char *line_end = memchr(head, '\r', size), *protocol = line_end - strlen("HTTP/1.1");
    head[method_size] = protocol[-1] = *line_end = '\0';
    request->method = head;
    request->target = head + method_size + 1;
    request->protocol = protocol;
    for (size_t i = 0; i < request->headers.count; i++) {
        const struct header *header = &request->headers.lines[i];
        head[header->name - head + header->name_size] = '\0';
        if (header->value_size > 0)
            head[header->value - head + header->value_size] = '\0';
    }
}

struct refusal parser_read_head(struct parser *parser, struct eg_request *request, char *head,
                                size_t size, size_t method_size) {
    http_parser_init(library_of(parser), HTTP_REQUEST);
    parser->request = request;

    /* The parser refuses a method outside its list, so it is told another. */
    request->extension_method = !parser_knows_method(head, method_size);
    size_t skipped = request->extension_method ? method_size : 0, fed = size - skipped;
    if (request->extension_method)
        feed(parser, "POST", &(size_t){strlen("POST")});
    struct refusal refusal = feed(parser, head + skipped, &fed);
    end_strings(request, head, size, method_size);
    if (!refusal.status && (!parser->head_read || fed != size - skipped))
        return bad_request("the head is malformed");
    return refusal;
}

struct refusal parser_read_body(struct parser *parser, const char *data, size_t *size) {
    /* To the library, no bytes mean the end of the stream. */
    assert(*size > 0 && !parser->complete);
    return feed(parser, data, size);
}
