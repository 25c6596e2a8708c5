/* A session's first blocks come from its pages, as far as they go. Later nghttp2 takes and frees
 * several small blocks for each stream, and a batch of streams overflows malloc's own cache of
 * seven for each size. So each loop keeps more of them. */
#include "front/http2/memory.h"

#include "base/must.h"

#include <malloc.h>
#include <sys/param.h>

enum {
    PAGES_BYTES = 28 << 10, /* nghttp2 1.52 needs 25K */
    STEP_BYTES = 16,
    SIZES = 32,
    KEPT_PER_SIZE = 128,
};

/* The blocks in a list have at least its index times STEP_BYTES. */
static _Thread_local struct spares {
    void *first; /* each begins with a pointer to the next */
    size_t count;
} spares[SIZES];

/* How far the pages go on from that block; 0 if it is not in them. */
static size_t bytes_in_pages(const struct http2_memory *memory, const void *block) {
    uintptr_t offset = (uintptr_t)block - (uintptr_t)memory->pages.memory;
    return offset < memory->pages.size ? memory->pages.size - offset : 0;
}

static void *allocate(size_t size, void *context) {
    struct http2_memory *memory = context;
    if (size < memory->left) {
        char *block = memory->pages.memory + memory->pages.size - memory->left;
        memory->left -= arena_round(size);
        return block;
    }

    size_t index = size / STEP_BYTES + 1;
    if (index >= SIZES || memory_is_checked)
        return malloc(size);

    void *spare = spares[index].first;
    if (!spare)
        return malloc(index * STEP_BYTES);
    spares[index] = (struct spares){*(void **)spare, spares[index].count - 1};
    return spare;
}

static void release(void *block, void *context) {
    if (!block || bytes_in_pages(context, block) > 0)
        return;
    size_t index = !memory_is_checked ? malloc_usable_size(block) / STEP_BYTES : 0;
    if (index == 0 || index >= SIZES || spares[index].count == KEPT_PER_SIZE) {
        free(block);
        return;
    }
    *(void **)block = spares[index].first;
    spares[index] = (struct spares){block, spares[index].count + 1};
}

void http2_free_spares(void) {
    for (size_t i = 0; i < SIZES; i++) {
        for (void *block; (block = spares[i].first); spares[i].count--) {
            spares[i].first = *(void **)block;
            free(block);
        }
    }
}

static void *allocate_zeroed(size_t count, size_t size, void *context) {
    size_t bytes;
    void *block = __builtin_mul_overflow(count, size, &bytes) ? NULL : allocate(bytes, context);
    return block ? memset(block, 0, bytes) : NULL;
}

/* It waits for memory: nghttp2 1.52 frees a response twice if the queue of streams with data cannot
 * grow. */
static void *reallocate(void *old, size_t size, void *context) {
    const struct http2_memory *memory = context;
    if (!old && size < memory->left)
        return allocate(size, context);
    size_t readable = old ? bytes_in_pages(memory, old) : 0;
    void *block = realloc_retrying(readable > 0 ? NULL : old, size);
    return block && readable > 0 ? memcpy(block, old, MIN(size, readable)) : block;
}

nghttp2_session *http2_library_new(struct http2_memory *memory,
                                   const nghttp2_session_callbacks *callbacks, void *context,
                                   const nghttp2_option *options) {
    nghttp2_mem functions = {memory, allocate, release, allocate_zeroed, reallocate};
    nghttp2_session *library;
    if (sparse_allocate(&memory->pages, PAGES_BYTES))
        memory->left = memory->pages.size;
    int error = nghttp2_session_server_new3(&library, callbacks, context, options, &functions);
    memory->left = 0;
    return error ? NULL : library;
}

void http2_library_free(struct http2_memory *memory, nghttp2_session *library) {
    sparse_use(&memory->pages);
    nghttp2_session_del(library);
    free(memory->pages.memory);
}
