/* eagerxs's error messages, and reading and replacing whole files. */
#pragma once

#include "base/buffer.h"

#include <sys/stat.h>

/* Prints a line on standard error. Always returns false, for `return xs_fail(...)`. */
bool xs_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Reads up to 1 GiB. `content` needs freeing either way. */
bool xs_read(struct buffer *content, const char *path);

/* Replaces the file atomically. The new file gets the mode and owner of `like`, in which -1 means
 * the caller's own user or group. */
bool xs_replace(const char *path, const struct buffer *content, const struct stat *like);
