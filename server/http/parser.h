/* Wraps http-parser. Only parser.c includes that library, which is archived and may be replaced by
 * llhttp. The parser gets only bytes that head_scan or chunk_scan has passed. */
#pragma once

#include "http/heads.h"
#include "http/status_codes.h"

/* One request's parser. It starts as all zero. */
struct parser {
    uint64_t library[4];
    struct request_head *request;
    struct refusal refusal;
    /* Gets the decoded body. Set both before parser_read_body. */
    void (*on_body)(void *context, const char *data, size_t size);
    void *context;

    bool has_started, head_read, complete;
    bool chunked;
};

/* Call this once, before any thread parses. */
void parser_prepare(void);

/* Takes a whole head that the scan has passed, in the request's arena, and cuts it into the
 * request's strings in place. */
struct refusal parser_read_head(struct parser *parser, struct request_head *request, char *head,
                                size_t method_size);

/* `*size` must not be 0, and becomes the number of bytes that belong to this request. */
struct refusal parser_read_body(struct parser *parser, const char *data, size_t *size);

bool parser_knows_method(const char *method, size_t size);
