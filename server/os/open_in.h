/* An openat that ThreadSanitizer understands. */
#pragma once

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

/* GCC's ThreadSanitizer sees neither openat nor the way libuv closes. It would take a descriptor
 * for the pipe that last had its number, and report a race with that. It does see open. */
static inline int open_in(int folder, const char *path, int flags, mode_t mode) {
#ifdef __SANITIZE_THREAD__
    char whole[PATH_MAX];
    snprintf(whole, sizeof whole, "/proc/self/fd/%d/%s", folder, path);
    return open(folder == AT_FDCWD || path[0] == '/' ? path : whole, flags, mode);
#else
    return openat(folder, path, flags, mode);
#endif
}
