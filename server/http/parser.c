/* Feeds http-parser. A parser serves one request and is then dropped. That also declines an
 * Upgrade, since the next request's parser knows nothing of it. */
#include "http/parser.h"

#include "base/chars.h"
#include "base/list.h"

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

static int on_head_end(http_parser *library) {
    struct parser *parser = library->data;
    parser->head_read = true;
    parser->chunked = library->flags & F_CHUNKED;
    parser->request->declared_size =
        library->content_length == ULLONG_MAX ? 0 : library->content_length;
    return 0;
}

static int on_body(http_parser *library, const char *at, size_t size) {
    struct parser *parser = library->data;
    parser->on_body(parser->context, at, size);
    return 0;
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
    static const http_parser_settings callbacks = {
        .on_headers_complete = on_head_end, .on_body = on_body, .on_message_complete = on_end};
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

/* After a refusal the library gets no more lines, and the rest of the head is only cut up. */
static void feed_line(struct parser *parser, const char *line, size_t size) {
    size_t fed = size;
    if (!parser->refusal.status)
        parser->refusal = feed(parser, line, &fed);
    if (!parser->refusal.status && fed != size)
        parser->refusal = bad_request("the head is malformed");
}

static void cut_request_line(struct request_head *request, char *line, char *end,
                             size_t method_size) {
    char *protocol = end - strlen("HTTP/1.1");
    request->extension_method = !parser_knows_method(line, method_size);
    line[method_size] = protocol[-1] = *end = '\0';
    request->method = line;
    request->target = line + method_size + 1;
    request->protocol = protocol;
}

/* The library refuses a method that it does not know, so it is given POST instead. */
static void start_library(struct parser *parser) {
    const struct request_head *request = parser->request;
    const char *pieces[] = {request->extension_method ? "POST" : request->method,
                            " ",
                            request->target,
                            " ",
                            request->protocol,
                            "\r\n"};
    http_parser_init(library_of(parser), HTTP_REQUEST);
    parser->has_started = true;
    for (size_t i = 0; i < array_length(pieces); i++)
        feed_line(parser, pieces[i], strlen(pieces[i]));
}

/* head_scan has checked each line's form more strictly than the library would. So the library gets
 * only what it has to understand: a target that is not a path, and the framing of a body. */
static void read_field_line(struct parser *parser, char *line, char *end) {
    char *colon = rawmemchr(line, ':'), *value = colon + 1;
    struct header header = {.name = line, .name_size = (uint32_t)(colon - line)};
    if (header_is(&header, "Content-Length") || header_is(&header, "Transfer-Encoding")) {
        if (!parser->has_started)
            start_library(parser);
        feed_line(parser, line, (size_t)(end + 2 - line));
    }
    while (is_blank(*value))
        value++;
    while (end > value && is_blank(end[-1]))
        end--;
    *colon = *end = '\0';
    header.value = value;
    header.value_size = (uint32_t)(end - value);
    if (!headers_add(&parser->request->headers, parser->request->arena, header))
        parser->refusal = OUT_OF_MEMORY;
}

struct refusal parser_read_head(struct parser *parser, struct request_head *request, char *head,
                                size_t method_size) {
    parser->request = request;
    char *end = rawmemchr(head, '\r');
    cut_request_line(request, head, end, method_size);
    if (request->target[0] != '/')
        start_library(parser);
    for (char *line; (line = end + 2)[0] != '\r';) {
        end = rawmemchr(line, '\r');
        read_field_line(parser, line, end);
    }
    if (parser->has_started)
        feed_line(parser, "\r\n", 2);
    else
        parser->head_read = parser->complete = true;
    return parser->refusal.status || parser->head_read ? parser->refusal
                                                       : bad_request("the head is malformed");
}

struct refusal parser_read_body(struct parser *parser, const char *data, size_t *size) {
    /* To the library, no bytes mean the end of the stream. */
    assert(*size > 0 && !parser->complete);
    return feed(parser, data, size);
}
