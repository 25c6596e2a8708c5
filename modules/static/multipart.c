/* Builds the response with only the parts' headers in memory; the server sends the file's bytes. */
#include "multipart.h"

#include <sys/random.h>
#include <unistd.h>

/* The boundary is random, so that no file can contain it on purpose. NULL on failure. */
static const char *new_boundary(eg_request *req) {
    unsigned long long bits[2];
    return getrandom(bits, sizeof bits, 0) == sizeof bits
               ? eg_format(req, "%016llx%016llx", bits[0], bits[1])
               : NULL;
}

int send_multipart(eg_request *req, const char *type, int fd, long long file_size,
                   const struct ranges *ranges) {
    const char *boundary = new_boundary(req);
    const char *whole_type =
        boundary ? eg_format(req, "multipart/byteranges; boundary=%s", boundary) : NULL;
    const char *end = whole_type ? eg_format(req, "\r\n--%s--\r\n", boundary) : NULL;
    if (!end) {
        close(fd);
        return EG_ENOMEM;
    }
    int error = eg_send_file(req, 206, whole_type, fd, 0, 0);
    for (size_t i = 0; !error && i < ranges->count; i++) {
        struct range range = ranges->items[i];
        const char *head = eg_format(
            req, "%s--%s\r\nContent-Type: %s\r\nContent-Range: bytes %lld-%lld/%lld\r\n\r\n",
            i > 0 ? "\r\n" : "", boundary, type, range.offset, range.offset + range.size - 1,
            file_size);
        error = head ? eg_append_file_range(req, head, range.offset, range.size) : EG_ENOMEM;
    }
    return error ? error : eg_append_file_range(req, end, 0, 0);
}
