/* A request's body as the front has collected it: in memory, in an area, or in a file that has no
 * name. */
#pragma once

#include "base/fork_copies.h"
#include "servlet/bodies/store.h"

/* Used by one thread at a time. All zero is a body that has yet to come. */
struct body {
    bool is_whole, is_spooled;
    int fd; /* if it is spooled */
    uint64_t size;
    const char *data;           /* followed by a NUL; of a spooled body, NULL until it is mapped */
    struct fork_copy for_forks; /* listed if it is in the front's area */
};

/* Followed by a NUL. NULL on failure, whose cause is logged. */
const void *body_contents(struct body *body);

/* Both release the file, if there is one. body_close may block, and body_discard does not. */
void body_close(struct body *body);
void body_discard(struct body *body, struct body_store *store);
