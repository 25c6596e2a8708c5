/* Parses and answers Range. Overlapping ranges are merged, so no response has more bytes than the
 * file. */
#include "ranges.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

/* -1 if no digit comes next. One too large to hold is LLONG_MAX. */
static long long take_number(const char **at) {
    if (**at < '0' || **at > '9')
        return -1;
    char *end;
    long long number = strtoll(*at, &end, 10);
    *at = end;
    return number;
}

/* False if it is malformed. One that is outside the file has a size of 0 or less. */
static bool take_range(const char **at, long long file_size, struct range *range) {
    long long first = take_number(at);
    if (**at != '-')
        return false;
    ++*at;
    long long last = take_number(at);
    if (first < 0) {
        range->size = last < file_size ? last : file_size;
        range->offset = file_size - (last < 0 ? 0 : range->size);
    } else {
        range->offset = first;
        range->size = (last >= 0 && last < file_size ? last + 1 : file_size) - first;
    }
    *at += strspn(*at, " \t");
    return (last < 0 ? first >= 0 : last >= first) && (!**at || **at == ',');
}

/* Widens `range` to cover `other` too, if they overlap. */
static bool absorb(struct range *range, struct range other) {
    long long end = range->offset + range->size, other_end = other.offset + other.size;
    if (end <= other.offset || other_end <= range->offset)
        return false;
    range->offset = range->offset < other.offset ? range->offset : other.offset;
    range->size = (end > other_end ? end : other_end) - range->offset;
    return true;
}

/* The new range takes the place of the first that it overlaps, or else comes last. */
static void add_range(struct ranges *ranges, struct range range) {
    struct range *slot = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        if (!absorb(&range, ranges->items[i]))
            ranges->items[kept++] = ranges->items[i];
        else if (!slot)
            slot = &ranges->items[kept++];
    }
    *(slot ? slot : &ranges->items[kept++]) = range;
    ranges->count = kept;
}

/* False if the header is to be ignored. */
static bool read_ranges(const char *at, long long file_size, struct ranges *ranges) {
    size_t listed = 0;
    for (struct range range; *(at += strspn(at, ", \t"));) {
        if (++listed > MAX_RANGES || !take_range(&at, file_size, &range))
            return false;
        if (range.size > 0)
            add_range(ranges, range);
    }
    return listed > 0;
}

int choose_ranges(const char *header, long long file_size, struct ranges *ranges) {
    ranges->count = 0;
    if (header && file_size > 0 && eg_strncasecmp(header, "bytes=", 6) == 0 &&
        read_ranges(header + 6, file_size, ranges))
        return ranges->count > 0 ? 206 : 416;
    ranges->items[0] = (struct range){0, file_size};
    ranges->count = 1;
    return 200;
}

/* ---- Several ranges in one response (RFC 9110, 14.6) ---- */

/* The boundary is random, so that no file can contain it on purpose. NULL on failure. */
static const char *new_boundary(eg_request *req) {
    unsigned long long bits[2];
    return getrandom(bits, sizeof bits, 0) == sizeof bits
               ? eg_format(req, "%016llx%016llx", bits[0], bits[1])
               : NULL;
}

/* Only the parts' headers are in memory; the server sends the file's bytes. */
int send_multipart(eg_request *req, const char *type, const eg_file *file,
                   const struct ranges *ranges) {
    const char *boundary = new_boundary(req);
    const char *whole_type =
        boundary ? eg_format(req, "multipart/byteranges; boundary=%s", boundary) : NULL;
    const char *end = whole_type ? eg_format(req, "\r\n--%s--\r\n", boundary) : NULL;
    int error = end ? eg_send_found_file(req, 206, whole_type, file, 0, 0) : EG_ENOMEM;
    for (size_t i = 0; !error && i < ranges->count; i++) {
        struct range range = ranges->items[i];
        const char *head = eg_format(
            req, "%s--%s\r\nContent-Type: %s\r\nContent-Range: bytes %lld-%lld/%lld\r\n\r\n",
            i > 0 ? "\r\n" : "", boundary, type, range.offset, range.offset + range.size - 1,
            file->size);
        error = head ? eg_append_file_range(req, head, range.offset, range.size) : EG_ENOMEM;
    }
    return error ? error : eg_append_file_range(req, end, 0, 0);
}
