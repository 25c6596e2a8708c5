/* Checks the framing of a chunked body strictly, ahead of http-parser, which decodes the body but
 * neither checks nor shows the bytes between the chunks. */
#pragma once

#include "http/status_codes.h"

#include <stddef.h>
#include <stdint.h>

/* Starts as all zero. */
struct chunk_scan {
    uint64_t left; /* of this chunk's data */
    int state, after_line;
    uint32_t run;    /* digits in this size, or bytes in this trailer line */
    uint32_t extras; /* bytes of extensions and trailers so far */
};

/* Cuts `*size` down to the bytes that belong to this body, or that come before a refusal. */
struct refusal chunk_scan(struct chunk_scan *scan, const char *data, size_t *size);

/* What is still to come of a chunk whose size line has ended well; otherwise 0. */
uint64_t chunk_scan_announced(const struct chunk_scan *scan);
