/* Small helpers on paths and descriptors. Those that return int give 0 or -errno. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <sys/types.h>

/* Returns `path` if it is absolute, else `base`/`path`. Exits when memory runs out. */
char *path_resolve(struct arena *arena, const char *base, const char *path);

/* False if either is missing. */
bool is_same_file(const char *a, const char *b);

/* Like mkdir -p; `mode` is for the last folder alone. */
int make_folders(const char *path, mode_t mode);
int make_parent_folders(const char *path);

/* Creates a file without a name in that folder, tracked by private_fds.h. A descriptor, or -errno.
 */
int open_nameless(const char *folder, const char *prefix);

/* Blocks until all is written. `written`, if not NULL, gets the bytes written, also after an
 * error. */
int write_all(int fd, const void *data, size_t size, size_t *written);
