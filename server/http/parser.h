/* http-parser, behind the only file that includes it: the library is archived, and llhttp may take
 * its place. It is given only bytes that head_scan or chunk_scan has passed. */
#pragma once

#include "base/buffer.h"
#include "servlet/request/request.h"

/* One request's parser. All zero is the start. It may be copied between two calls. */
struct parser {
    uint64_t library[4];
    struct eg_request *request;
    struct refusal refusal;
    bool keeps_body;     /* in the request; if false, it is read and dropped */
    struct buffer *sink; /* takes it instead, unless NULL */

    bool head_read, complete;
    bool chunked;
    uint64_t declared_size; /* Content-Length, or 0 */
};

/* Once, before any thread parses. */
void parser_prepare(void);

/* Takes a whole head that the scan has passed, in the request's arena, and cuts it into the
 * request's strings in place. */
struct refusal parser_read_head(struct parser *parser, struct eg_request *request, char *head,
                                size_t method_size);

/* Cuts `*size`, which is not 0, down to the bytes that belong to this request. */
struct refusal parser_read_body(struct parser *parser, const char *data, size_t *size);

/* The parts that HTTP/2 needs too. */
bool parser_knows_method(const char *method, size_t size);
struct refusal parser_store_body(struct parser *parser, const char *data, size_t size);
