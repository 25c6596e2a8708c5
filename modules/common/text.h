/* Building text in memory, and cutting it between characters. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct memstream {
    FILE *out;
    char *text;
    size_t size, capacity;
};

static inline ssize_t memstream_write(void *context, const char *data, size_t size) {
    struct memstream *memory = context;
    if (memory->size + size >= memory->capacity) {
        size_t capacity = 2 * memory->size + size + 1;
        char *text = realloc(memory->text, capacity);
        if (!text)
            return 0;
        memory->text = text;
        memory->capacity = capacity;
    }
    memcpy(memory->text + memory->size, data, size);
    memory->size += size;
    memory->text[memory->size] = '\0';
    return (ssize_t)size;
}

/* Like open_memstream, for which neither ferror nor fclose reports that memory has run out. */
static inline bool memstream_open(struct memstream *memory) {
    *memory = (struct memstream){0};
    memory->out = fopencookie(memory, "w", (cookie_io_functions_t){.write = memstream_write});
    return memory->out != NULL;
}

/* All that was written, for the caller to free. NULL if memory ran out. */
static inline char *memstream_close(struct memstream *memory) {
    bool failed = ferror(memory->out);
    if (fclose(memory->out) == 0 && !failed)
        return memory->text ? memory->text : strdup("");
    free(memory->text);
    return NULL;
}

/* The size of the longest prefix of `text` that has whole characters and at most `max_bytes`. */
static inline size_t utf8_prefix(const char *text, size_t max_bytes) {
    size_t size = strnlen(text, max_bytes);
    while (size > 0 && (text[size] & 0xC0) == 0x80)
        size--;
    return size;
}
