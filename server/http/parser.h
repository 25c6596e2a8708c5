/* Wraps http-parser. Only parser.c includes that library, which is archived and may be replaced by
 * llhttp. The parser gets only bytes that head_scan or chunk_scan has passed. */
#pragma once

#include "base/buffer.h"
#include "servlet/request/request.h"

/* One request's parser. It starts as all zero, and may be copied between two calls. */
struct parser {
    uint64_t library[4];
    struct eg_request *request;
    struct refusal refusal;
    bool keeps_body;       /* in the request; if false, the body is read and dropped */
    struct buffer *writer; /* if not NULL, the body goes here instead */

    bool head_read, complete;
    bool chunked;
    uint64_t declared_size; /* Content-Length, or 0 */
};

/* Call this once, before any thread parses. */
void parser_prepare(void);

/* Takes a whole head that the scan has passed, in the request's arena, and cuts it into the
 * request's strings in place. */
struct refusal parser_read_head(struct parser *parser, struct eg_request *request, char *head,
                                size_t method_size);

/* `*size` must not be 0, and becomes the number of bytes that belong to this request. */
struct refusal parser_read_body(struct parser *parser, const char *data, size_t *size);

/* The parts that HTTP/2 needs too. */
bool parser_knows_method(const char *method, size_t size);
struct refusal parser_store_body(struct parser *parser, const char *data, size_t size);
