/* A bump allocator over a chain of malloc'ed blocks. */
#include "base/arena.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_BYTES = 8192
};

struct arena_block {
    struct arena_block *next;
    void *checked_piece; /* or NULL */
    max_align_t memory[];
};

bool memory_is_checked;

/* Looked for at run time, since a module can bring AddressSanitizer to an ordinary server. */
extern void address_sanitizer(void) __asm__("__asan_init")
    __attribute__((weak, visibility("default")));

__attribute__((constructor)) static void detect_memory_checker(void) {
    const char *preloaded = getenv("LD_PRELOAD");
    memory_is_checked = address_sanitizer || (preloaded && strstr(preloaded, "vgpreload_memcheck"));
}

void arena_init(struct arena *arena, void *memory, size_t size) {
    *arena = (struct arena){.next = memory, .left = size};
}

void arena_release(struct arena *arena) {
    struct arena_block *block = arena->blocks;
    *arena = (struct arena){0};
    while (block) {
        struct arena_block *next = block->next;
        free(block->checked_piece);
        free(block);
        block = next;
    }
}

static void *add_block(struct arena *arena, size_t size) {
    struct arena_block *block = malloc(sizeof *block + size);
    if (!block)
        return NULL;
    *block = (struct arena_block){.next = arena->blocks};
    arena->blocks = block;
    return block->memory;
}

/* Allocated apart from its header, so that the checker sees an overrun at either end. */
static void *add_checked_piece(struct arena *arena, size_t size) {
    if (!add_block(arena, 0))
        return NULL;
    return arena->blocks->checked_piece = malloc(size ? size : 1);
}

void *arena_alloc_in_new_block(struct arena *arena, size_t size) {
    if (size > SIZE_MAX / 2)
        return NULL;
    if (memory_is_checked)
        return add_checked_piece(arena, size);

    /* A large piece gets a block to itself, so the rest of the current one stays in use. */
    size_t rounded = arena_round(size);
    if (rounded > BLOCK_BYTES / 4)
        return add_block(arena, rounded);

    char *memory = add_block(arena, BLOCK_BYTES);
    if (!memory)
        return NULL;
    arena->next = memory + rounded;
    arena->left = BLOCK_BYTES - rounded;
    return memory;
}

void *arena_zalloc(struct arena *arena, size_t size) {
    void *piece = arena_alloc(arena, size);
    return piece ? memset(piece, 0, size) : NULL;
}

char *arena_copy(struct arena *arena, const void *data, size_t size) {
    char *copy = size < SIZE_MAX ? arena_alloc(arena, size + 1) : NULL;
    if (!copy)
        return NULL;
    if (size)
        memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

char *arena_string(struct arena *arena, const char *text) {
    return arena_copy(arena, text, strlen(text));
}

char *arena_vformat(struct arena *arena, size_t *length, const char *format, va_list arguments) {
    char small[256];
    va_list again;
    va_copy(again, arguments);
    int needed = vsnprintf(small, sizeof small, format, arguments);
    char *text = needed < 0 ? NULL : arena_alloc(arena, (size_t)needed + 1);
    if (text && (size_t)needed < sizeof small)
        memcpy(text, small, (size_t)needed + 1);
    else if (text)
        vsnprintf(text, (size_t)needed + 1, format, again);
    va_end(again);
    if (text && length)
        *length = (size_t)needed;
    return text;
}

char *arena_format(struct arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vformat(arena, NULL, format, arguments);
    va_end(arguments);
    return text;
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t item_size) {
    /* The capacity is implied: 4, then each power of two. */
    if (count > 0 && (count < 4 || (count & (count - 1)) != 0))
        return items;
    void *larger = arena_alloc(arena, (count ? count * 2 : 4) * item_size);
    if (larger && count)
        memcpy(larger, items, count * item_size);
    return larger;
}
