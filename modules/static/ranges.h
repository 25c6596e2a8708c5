/* The Range header (RFC 9110, 14). */
#pragma once

#include <eagerd.h>

enum {
    MAX_RANGES = 200 /* in one header, as httpd's MaxRanges is by default */
};

struct range {
    long long offset, size;
};

/* In the order of the request. No two overlap. */
struct ranges {
    size_t count;
    struct range items[MAX_RANGES];
};

/* Fills in `ranges`, and returns the status: 206, or 416 if no range is in the file. It returns
 * 200, with the whole file, if `header` is NULL or malformed or has too many ranges. */
int choose_ranges(const char *header, long long file_size, struct ranges *ranges);

/* Sets a 206 of the type multipart/byteranges, whose parts have `type`. */
int send_multipart(eg_request *req, const char *type, const eg_file *file,
                   const struct ranges *ranges);
