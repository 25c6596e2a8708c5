/* Checks the raw bytes of a request's head strictly, as they arrive. Debian's http-parser is built
 * lenient, and much of what it lets through leaves no trace in its callbacks. */
#pragma once

#include "config/config.h"
#include "http/status_codes.h"

/* The most bytes of a head. At least a request line and two header lines of the largest size
 * fit. */
size_t head_limit(const struct config *limits);

/* Starts as all zero. */
struct head_scan {
    size_t scanned, line_start;
    size_t method_size;
    int64_t fields;
    bool complete; /* then `scanned` is the size of the head */
};

/* `data` holds the head from its start on each call, but only the new bytes are scanned. The result
 * is the same however the bytes were split. A refusal's cause may be allocated in `arena`. */
struct refusal head_scan(struct head_scan *scan, const char *data, size_t size,
                         const struct config *limits, struct arena *arena);
