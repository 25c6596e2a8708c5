/* Headers are a flat array, searched from the front: there are few, and their number is limited. */
#include "http/headers.h"

#include <stdatomic.h>

const char *headers_find(const struct headers *headers, const char *name, size_t index) {
    for (size_t i = 0; i < headers->count; i++)
        if (header_is(&headers->lines[i], name) && index-- == 0)
            return headers->lines[i].value;
    return NULL;
}

/* The mark holds a line's position, and the number of earlier lines with the same name. */
const char *headers_find_near(const struct headers *headers, const char *name, size_t index,
                              _Atomic uint64_t *mark) {
    uint64_t last = atomic_load_explicit(mark, memory_order_relaxed);
    size_t at = last >> 32, before = (uint32_t)last;
    if (at >= headers->count || !header_is(&headers->lines[at], name))
        at = before = 0;
    while (before > index)
        before -= header_is(&headers->lines[--at], name);
    for (; at < headers->count; at++) {
        if (header_is(&headers->lines[at], name) && before++ == index) {
            atomic_store_explicit(mark, (uint64_t)at << 32 | index, memory_order_relaxed);
            return headers->lines[at].value;
        }
    }
    return NULL;
}

bool headers_add(struct headers *headers, struct arena *arena, struct header header) {
    struct header *lines = arena_grow(arena, headers->lines, headers->count, sizeof header);
    if (!lines)
        return false;
    headers->lines = lines;
    lines[headers->count++] = header;
    return true;
}

void headers_remove(struct headers *headers, const char *name, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < headers->count; i++)
        if (i >= count || !header_is(&headers->lines[i], name))
            headers->lines[kept++] = headers->lines[i];
    headers->count = kept;
}
