/* Parses one HTTP/1 request and encodes its response, as bytes. It knows no socket. */
#pragma once

#include "http/chunk_scan.h"
#include "http/head_scan.h"
#include "http/parser.h"

#include <sys/uio.h>

/* Starts as all zero. */
struct http1 {
    struct head_scan head;
    struct chunk_scan chunks;
    struct parser parser;
    bool is_1_0;
    bool keep_alive; /* whether another request may follow */
    bool expects_continue;
};

/* `data` holds the request from its start on each call. Once `head.complete` is set, the request is
 * filled in, and the first `head.scanned` bytes are used up. */
struct refusal http1_read_head(struct http1 *message, struct eg_request *request, const char *data,
                               size_t size, const struct config *limits);

/* The last step of http1_read_head, once the request's strings and headers are known. */
struct refusal http1_check_head(struct http1 *message, struct eg_request *request);

/* Limits the body to `limit` bytes, where 0 is no limit. */
struct refusal http1_limit_body(struct http1 *message, int64_t limit);

/* `*size` must not be 0, and becomes the number of bytes used. `parser.complete` marks the end. */
struct refusal http1_read_body(struct http1 *message, const char *data, size_t *size);

/* Appends bytes that parse as the same request. Its body is either whole and in memory, or wholly
 * unread, as on a streamed route, and then left out. False when memory runs out. */
bool http1_restore(const struct http1 *message, const struct eg_request *request,
                   struct buffer *bytes);

/* A response in two pieces, both in the request's arena. A file's bytes are to follow them. */
struct http1_output {
    struct iovec pieces[2];
    size_t head_size;
};

#define HTTP1_CONTINUE "HTTP/1.1 100 Continue\r\n\r\n"

/* A streamed body that is not chunked ends when the connection closes. */
bool http1_is_chunked(const struct http1 *message, const struct response *response);

/* Encodes the request's response. False when memory runs out. */
bool http1_encode(const struct http1 *message, struct eg_request *request,
                  struct http1_output *output);
