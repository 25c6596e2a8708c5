/* A memory pool, as in nginx or APR: allocations are all freed at once. Not thread-safe. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

/* True under AddressSanitizer or valgrind's memcheck, which can check only malloc's blocks. Each
 * allocation is then its own block, and callers should not cache memory. Constant once main
 * runs. */
extern bool memory_is_checked;

/* A zeroed struct is an empty arena. */
struct arena {
    char *next;
    size_t left;
    struct arena_block *blocks;
};

/* Starts with the caller's memory, which must be aligned like malloc's. */
void arena_init(struct arena *arena, void *memory, size_t size);
void arena_release(struct arena *arena);

/* The slow path of arena_alloc. */
void *arena_alloc_in_new_block(struct arena *arena, size_t size);

/* Never 0, so that each piece has an address of its own. */
static inline size_t arena_round(size_t size) {
    return ((size - (size > 0)) | (_Alignof(max_align_t) - 1)) + 1;
}

/* Each returns NULL when memory runs out. */
static inline void *arena_alloc(struct arena *arena, size_t size) {
    size_t rounded = arena_round(size);
    if (rounded > arena->left || rounded < size)
        return arena_alloc_in_new_block(arena, size);
    arena->next += rounded;
    arena->left -= rounded;
    return arena->next - rounded;
}
void *arena_zalloc(struct arena *arena, size_t size);
char *arena_copy(struct arena *arena, const void *data, size_t size); /* adds a NUL */
char *arena_string(struct arena *arena, const char *text);
char *arena_vformat(struct arena *arena, size_t *length, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));
char *arena_format(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Makes room for one more item in an array of `count` items, and returns the array, which may have
 * moved. Only this function may allocate the array. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t item_size);
