/* The heads of a request and of a response, whatever protocol carries them. */
#pragma once

#include "http/headers.h"

enum {
    MAX_ADOPTED_ID_BYTES = 64,
    REQUEST_ID_BYTES = MAX_ADOPTED_ID_BYTES + 1,
};

/* A protocol fills it in. A string is NULL in a request that was refused before it was known. */
struct request_head {
    struct arena *arena; /* which has the strings */
    const char *method, *target, *protocol;
    const char *path;  /* decoded and normalised, or "*" */
    const char *query; /* in `target`, after the '?'; NULL if there is none */
    size_t path_size;
    struct headers headers;
    uint64_t declared_size; /* Content-Length, or 0 */
    bool extension_method, is_1_0;
    bool keep_alive; /* in HTTP/1, the client allows another request */
    bool expects_continue;
};

struct response_head {
    int status;
    struct headers headers;
    size_t header_bytes; /* what they take in HTTP/1 */
    uint64_t body_size;  /* unless it is streamed */
    bool is_streamed;
    bool is_finalized; /* the head hooks have run, so a protocol adds no Server or X-Request-Id */
    const char *request_id;
};

/* `method` may be NULL. */
static inline bool has_response_body(const char *method, int status) {
    return status != 204 && status != 205 && status != 304 &&
           !(method && strcmp(method, "HEAD") == 0);
}

/* Whether the response gets a Content-Length, and its value. */
static inline bool response_has_length(const struct response_head *response) {
    return response->status != 204 && response->status != 304 &&
           (!response->is_streamed || response->status == 205);
}

static inline uint64_t response_length(const struct response_head *response) {
    return response->status == 205 ? 0 : response->body_size;
}
