/* A queue of bytes on the heap: append at the end, consume from the front. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* All zero is an empty buffer, which holds no memory. */
struct buffer {
    char *data; /* the first byte not consumed; a NUL follows the last */
    size_t size;
    size_t consumed, capacity;
};

/* False when memory runs out; the buffer is then unchanged. */
bool buffer_append(struct buffer *buffer, const void *data, size_t size);
/* The same, but even a thread that waits for memory does not: for use under a lock. */
bool buffer_append_at_once(struct buffer *buffer, const void *data, size_t size);
/* For bytes that the server cannot do without: a lack of memory is treated as by `must`. */
void buffer_must_append(struct buffer *buffer, const void *data, size_t size);
void buffer_must_append_string(struct buffer *buffer, const char *string);
/* Frees the memory once nothing is left. */
void buffer_consume(struct buffer *buffer, size_t size);
void buffer_free(struct buffer *buffer);

/* A stream that appends, or NULL. In place of open_memstream, where neither ferror nor fclose tells
 * that memory has run out. */
FILE *buffer_open(struct buffer *buffer);
/* False if any of what was written is missing. */
bool buffer_close(FILE *stream);

/* Each appends all up to the end of the file. Returns 0 or -errno; -EFBIG past `limit` bytes. */
int buffer_read(struct buffer *buffer, int fd, size_t limit);
int buffer_read_file(struct buffer *buffer, const char *path, size_t limit);
