/* A growing byte queue. */
#include "base/buffer.h"

#include "base/must.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *allocation(const struct buffer *buffer) {
    return buffer->data ? buffer->data - buffer->consumed : NULL;
}

static bool reserve(struct buffer *buffer, size_t extra) {
    size_t needed = buffer->size + extra + 1;
    if (buffer->data && buffer->consumed + needed <= buffer->capacity)
        return true;
    size_t capacity = needed > buffer->size * 2 ? needed : buffer->size * 2;
    char *data = malloc(capacity);
    if (!data)
        return false;
    if (buffer->data)
        memcpy(data, buffer->data, buffer->size);
    free(allocation(buffer));
    *buffer = (struct buffer){.data = data, .size = buffer->size, .capacity = capacity};
    return true;
}

bool buffer_append_at_once(struct buffer *buffer, const void *data, size_t size) {
    if (size == 0)
        return true;
    if (!reserve(buffer, size))
        return false;
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
    return true;
}

bool buffer_append(struct buffer *buffer, const void *data, size_t size) {
    for (int tries = 0; !buffer_append_at_once(buffer, data, size); tries++)
        if (!await_memory(tries))
            return false;
    return true;
}

void buffer_must_append(struct buffer *buffer, const void *data, size_t size) {
    if (!buffer_append(buffer, data, size))
        out_of_memory();
}

void buffer_must_append_string(struct buffer *buffer, const char *string) {
    buffer_must_append(buffer, string, strlen(string));
}

void buffer_consume(struct buffer *buffer, size_t size) {
    if (size == buffer->size) {
        buffer_free(buffer);
        return;
    }
    buffer->data += size;
    buffer->size -= size;
    buffer->consumed += size;
}

void buffer_free(struct buffer *buffer) {
    free(allocation(buffer));
    *buffer = (struct buffer){0};
}

static ssize_t take_written(void *buffer, const char *data, size_t size) {
    return buffer_append(buffer, data, size) ? (ssize_t)size : 0;
}

FILE *buffer_open(struct buffer *buffer) {
    return fopencookie(buffer, "w", (cookie_io_functions_t){.write = take_written});
}

bool buffer_close(FILE *stream) {
    bool has_failed = ferror(stream);
    return fclose(stream) == 0 && !has_failed;
}

int buffer_read(struct buffer *buffer, int fd, size_t limit) {
    int result = 0;
    char piece[16384];
    for (ssize_t got; result == 0 && (got = read(fd, piece, sizeof piece)) != 0;) {
        if (got < 0)
            result = errno == EINTR ? 0 : -errno;
        else if (buffer->size + (size_t)got > limit)
            result = -EFBIG;
        else if (!buffer_append(buffer, piece, (size_t)got))
            result = -ENOMEM;
    }
    return result;
}

int buffer_read_file(struct buffer *buffer, const char *path, size_t limit) {
    /* Opened without blocking, so that a FIFO with no writer reads as empty and does not hang. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return -errno;
    fcntl(fd, F_SETFL, 0);
    int result = buffer_read(buffer, fd, limit);
    close(fd);
    return result;
}
