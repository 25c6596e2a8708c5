/* Opens a regular file by a path that cannot lead out of its root. Any thread; it may block. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

struct rooted_path {
    const char *root, *path;
    /* "ROOT/PATH"; or NULL if that is too long, or could leave the root even with no link. */
    char *joined;
};

/* Returns the size of `joined` with its NUL, which is in `memory`; or 0. */
size_t rooted_path_join(struct rooted_path *name, char *memory, size_t capacity);

/* Opens the file for reading, and fills in `status`. Returns the descriptor, or EG_ENOROOT or
 * EG_ENOFILE with errno as eg_find_file describes it. */
int open_regular_below(const struct rooted_path *name, struct statx *status);
