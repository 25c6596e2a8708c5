/* Reads one HTTP/2 request and encodes its response, as header fields. nghttp2 has checked the
 * fields' form and the pseudo-headers. The rest of a request's state is kept in a struct http1. */
#pragma once

#include "http/http1.h"

#include <nghttp2/nghttp2.h>

/* Starts as all zero. */
struct http2_head {
    struct refusal refusal; /* the first; later fields are only counted */
    size_t bytes;
    const char *authority;
    struct buffer cookies; /* joined, as RFC 9113 asks in section 8.2.3 */
    bool complete;
};

/* False if the head is so far past its limit that the rest is not worth reading. */
bool http2_add_field(struct http2_head *head, struct eg_request *request, struct header field,
                     const struct config *limits);

/* Once the head is complete. `has_ended` says that no body follows. */
struct refusal http2_read_head(struct http2_head *head, struct http1 *message,
                               struct eg_request *request, bool has_ended);

struct refusal http2_read_body(struct http1 *message, const char *data, size_t size);

/* A response's head, in the request's arena. */
struct http2_fields {
    nghttp2_nv *items;
    size_t count;
    bool has_body;
};

/* `output` gets the body alone. False when memory runs out. */
bool http2_encode(struct eg_request *request, struct http2_fields *fields,
                  struct http1_output *output);
