/* The header lines of a request or a response, in order. The strings belong to the arena. */
#pragma once

#include "base/arena.h"
#include "eagerd.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct header {
    const char *name, *value; /* each ends with a NUL */
    uint32_t name_size, value_size;
};

struct headers {
    struct header *lines;
    size_t count;
};

static inline bool header_is(const struct header *header, const char *name) {
    return header->name_size == strlen(name) && (header->name[0] | 0x20) == (name[0] | 0x20) &&
           (memcmp(header->name, name, strlen(name)) == 0 || /* the usual case, and quicker */
            eg_strncasecmp(header->name, name, header->name_size) == 0);
}

/* Such a header is the protocol's to write. */
static inline bool header_frames_message(const struct header *header) {
    return header_is(header, "Content-Length") || header_is(header, "Transfer-Encoding") ||
           header_is(header, "Connection") || header_is(header, "Keep-Alive") ||
           header_is(header, "Trailer") || header_is(header, "Upgrade");
}

/* The value of the line at `index` among those of that name, or NULL. */
const char *headers_find(const struct headers *headers, const char *name, size_t index);

/* Like headers_find, for lines that no longer change. It starts from the line that was last found,
 * so reading all lines of one name takes one pass. `*mark` is 0 at first; threads may share it. */
const char *headers_find_near(const struct headers *headers, const char *name, size_t index,
                              _Atomic uint64_t *mark);

/* Points the header to copies of its strings. False when memory runs out. */
static inline bool header_copy(struct header *header, struct arena *arena) {
    char *name = arena_alloc(arena, (size_t)header->name_size + header->value_size + 2);
    if (!name)
        return false;
    char *value = name + header->name_size + 1;
    *(char *)mempcpy(name, header->name, header->name_size) = '\0';
    *(char *)mempcpy(value, header->value, header->value_size) = '\0';
    header->name = name;
    header->value = value;
    return true;
}

/* Borrows the strings. False when memory runs out. */
bool headers_add(struct headers *headers, struct arena *arena, struct header header);

/* Removes the lines of that name from among the first `count`. */
void headers_remove(struct headers *headers, const char *name, size_t count);
