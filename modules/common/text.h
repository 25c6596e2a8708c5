/* Building text in memory, and cutting it between characters. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct memory {
    FILE *out;
    char *text;
    size_t size;
};

static inline bool memory_open(struct memory *memory) {
    memory->text = NULL;
    memory->out = open_memstream(&memory->text, &memory->size);
    return memory->out != NULL;
}

/* All that was written, for the caller to free. NULL if memory ran out. */
static inline char *memory_close(struct memory *memory) {
    bool failed = ferror(memory->out);
    if (fclose(memory->out) == 0 && !failed)
        return memory->text;
    free(memory->text);
    return NULL;
}

/* The size of the longest start of `text` that has whole characters and at most `max_bytes`. */
static inline size_t utf8_prefix(const char *text, size_t max_bytes) {
    size_t size = strnlen(text, max_bytes);
    while (size > 0 && (text[size] & 0xC0) == 0x80)
        size--;
    return size;
}
