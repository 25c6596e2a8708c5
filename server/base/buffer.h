/* A queue of bytes on the heap: append at the end, consume from the front. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* A zeroed struct is an empty buffer, which holds no memory. */
struct buffer {
    char *data; /* the first byte not consumed; a NUL follows the last */
    size_t size;
    size_t consumed, capacity;
};

/* False when memory runs out; the buffer is then unchanged. */
bool buffer_append(struct buffer *buffer, const void *data, size_t size);
/* Like buffer_append, but never waits for memory (see must.h), so it is safe under a lock. */
bool buffer_append_at_once(struct buffer *buffer, const void *data, size_t size);
/* Like buffer_append, but cannot fail: a lack of memory is handled as in `must`. */
void buffer_must_append(struct buffer *buffer, const void *data, size_t size);
void buffer_must_append_string(struct buffer *buffer, const char *string);
/* Frees the memory once nothing is left. */
void buffer_consume(struct buffer *buffer, size_t size);
void buffer_free(struct buffer *buffer);

/* Opens a stream that appends to the buffer; NULL on failure. Use it instead of open_memstream, for
 * which neither ferror nor fclose reports that memory has run out. */
FILE *buffer_open(struct buffer *buffer);
/* Closes that stream. False if any write to it failed. */
bool buffer_close(FILE *stream);

/* Each appends the rest of the file, and returns 0 or -errno; -EFBIG past `limit` bytes. */
int buffer_read(struct buffer *buffer, int fd, size_t limit);
int buffer_read_file(struct buffer *buffer, const char *path, size_t limit);
