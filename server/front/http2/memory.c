/* nghttp2 takes and frees several small blocks for each stream, and a batch of streams overflows
 * malloc's own cache of seven for each size. So each loop keeps more of them. */
#include "front/http2/memory.h"

#include "base/must.h"

#include <malloc.h>

enum {
    STEP_BYTES = 16,
    SIZES = 32,
    KEPT_PER_SIZE = 128,
};

/* The blocks in a list have at least its index times STEP_BYTES. */
static _Thread_local struct spares {
    void *first; /* each begins with a pointer to the next */
    size_t count;
} spares[SIZES];

static void *allocate(size_t size, void *context) {
    (void)context;
    size_t index = size / STEP_BYTES + 1;
    if (index >= SIZES || memory_is_checked)
        return malloc(size);

    void *block = spares[index].first;
    if (!block)
        return malloc(index * STEP_BYTES);
    spares[index] = (struct spares){*(void **)block, spares[index].count - 1};
    return block;
}

static void release(void *block, void *context) {
    (void)context;
    size_t index = block && !memory_is_checked ? malloc_usable_size(block) / STEP_BYTES : 0;
    if (index == 0 || index >= SIZES || spares[index].count == KEPT_PER_SIZE) {
        free(block);
        return;
    }
    *(void **)block = spares[index].first;
    spares[index] = (struct spares){block, spares[index].count + 1};
}

static void *allocate_zeroed(size_t count, size_t size, void *context) {
    (void)context;
    return calloc(count, size);
}

/* nghttp2 1.52 frees a response twice if the queue of streams with data cannot grow. */
static void *reallocate(void *old, size_t size, void *context) {
    (void)context;
    return realloc_retrying(old, size);
}

const nghttp2_mem HTTP2_MEMORY = {NULL, allocate, release, allocate_zeroed, reallocate};
