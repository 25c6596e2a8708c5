/* Checks the framing of a chunked body strictly, ahead of http-parser, which decodes the body but
 * neither checks nor shows the bytes between the chunks. */
#pragma once

#include "config/config.h"
#include "servlet/message/status_codes.h"

/* Set `room` and `past_room`, and leave the rest zero. */
struct chunk_scan {
    uint64_t room;            /* how much more data the body may have */
    struct refusal past_room; /* the answer to a body that has more */
    uint64_t left;            /* of this chunk's data */
    int state, after_line;
    uint32_t run;    /* digits in this size, or bytes in this trailer line */
    uint32_t extras; /* bytes of extensions and trailers so far */
};

/* Cuts `*size` down to the bytes that belong to this body, or that come before a refusal. */
struct refusal chunk_scan(struct chunk_scan *scan, const char *data, size_t *size);
