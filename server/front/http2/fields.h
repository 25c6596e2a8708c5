/* Reads one HTTP/2 request and encodes its response, as header fields. nghttp2 has checked the
 * fields' form and the pseudo-headers. */
#pragma once

#include "base/buffer.h"
#include "base/calendar.h"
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
bool http2_add_field(struct http2_head *head, struct request_head *request, struct header field,
                     const struct config *limits);

/* Once the head is complete. */
struct refusal http2_read_head(struct http2_head *head, struct request_head *request);

struct http2_fields {
    nghttp2_nv *items; /* NULL when memory has run out */
    size_t count;
};

/* What a connection has sent, which decides what is worth a place in HPACK's table. Starts as all
 * zero. */
struct http2_encoder {
    uint32_t responses;
    char date[HTTP_DATE_BYTES];
};

/* Encodes a response's head in the arena. Submit it before the encoder's next. */
struct http2_fields http2_encode(struct http2_encoder *encoder,
                                 const struct response_head *response, struct arena *arena);
