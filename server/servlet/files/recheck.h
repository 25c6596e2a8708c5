/* Checks for each request that a cached file's path still names the version that was copied. Any
 * thread; all may block. */
#pragma once

#include "servlet/files/version.h"

/* What makes the next check of one file cheaper. Threads share it. */
struct recheck_hints {
    _Atomic int fd;          /* that was held for the file; it may be closed, or another's by now */
    _Atomic uint64_t folder; /* a hash of a version of its folder, in which its name led to it */
    _Atomic unsigned period; /* in which it was last checked; or 0 */
};

#define NO_RECHECK_HINTS ((struct recheck_hints){.fd = -1})

/* Whether `path` names that version, with no symbolic link from the offset `below` on. The folders
 * count as they were at some moment after `since_us`. It may also be false for a deep path, which
 * is cheaper to open. `path` is changed meanwhile. */
bool recheck_file(const struct file_version *version, struct recheck_hints *hints, char *path,
                  size_t below, int64_t since_us);

/* Closes the descriptors that recheck_file holds, once a second. Call it often. */
void recheck_tick(void);
