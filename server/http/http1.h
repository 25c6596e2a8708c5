/* Parses one HTTP/1 request and encodes its response, as bytes. It knows no socket. */
#pragma once

#include "base/text.h"
#include "http/chunk_scan.h"
#include "http/head_scan.h"
#include "http/parser.h"

/* Starts as all zero. */
struct http1 {
    struct head_scan head;
    struct chunk_scan chunks;
    struct parser parser;
};

/* `data` holds the request from its start on each call. Once `head.complete` is set, the request is
 * filled in, and the first `head.scanned` bytes are used up. */
struct refusal http1_read_head(struct http1 *message, struct request_head *request,
                               const char *data, size_t size, const struct config *limits);

/* The last step of reading a head in any protocol, once its strings and headers are known. */
struct refusal request_check_head(struct request_head *request, bool is_chunked);

/* `*size` must not be 0, and becomes the number of bytes used. `parser.complete` marks the end. */
struct refusal http1_read_body(struct http1 *message, const char *data, size_t *size);

#define HTTP1_CONTINUE "HTTP/1.1 100 Continue\r\n\r\n"

/* A streamed body that is not chunked ends when the connection closes. */
bool http1_is_chunked(const struct request_head *request, const struct response_head *response);

/* Encodes a response's head in the request's arena. Its `data` is NULL when memory runs out. */
struct text http1_encode(const struct request_head *request, const struct response_head *response,
                         bool keeps_alive);
