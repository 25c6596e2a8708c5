/* The allocator that nghttp2 gets. */
#pragma once

#include "base/sparse.h"

#include <nghttp2/nghttp2.h>

/* What nghttp2 allocates as it creates a session: a buffer for frames, and tables. Nearly all of
 * that stays zero. Call sparse_use before any call of nghttp2 that may follow a sparse_sweep. */
struct http2_memory {
    struct sparse pages;
    size_t left; /* of the pages, while the session is created */
};

/* Creates a server's session, or gives NULL. `memory` starts as all zero, and must not move. */
nghttp2_session *http2_library_new(struct http2_memory *memory,
                                   const nghttp2_session_callbacks *callbacks, void *context,
                                   const nghttp2_option *options);
/* Also after a failure of http2_library_new. */
void http2_library_free(struct http2_memory *memory, nghttp2_session *library);

/* Frees the blocks that this thread keeps for reuse. */
void http2_free_spares(void);
