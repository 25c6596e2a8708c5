/* Opens regular files below the root, without blocking on a FIFO or a device found there. */
#include "files.h"

#include <eagerd.h>

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int open_root(const char *path) {
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static int open_below(int root, const char *path, int flags) {
    int fd = eg_open_below(root, path, flags);
    return fd < 0 ? -errno : fd;
}

/* Returns the descriptor if it is a regular file; else closes it and returns -errno. */
static int keep_regular(int fd, struct stat *status) {
    if (fd < 0)
        return fd;
    int error = fstat(fd, status) != 0 ? errno : S_ISDIR(status->st_mode) ? EISDIR : ENXIO;
    if (error == ENXIO && S_ISREG(status->st_mode))
        return fd;
    close(fd);
    return -error;
}

int open_file(int root, const char *path, struct stat *status) {
    /* Without O_NONBLOCK, a FIFO or another process's lease would block the open. */
    int fd = open_below(root, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0 || fd == -ENOENT)
        return keep_regular(fd, status);
    /* The path may not be a regular file at all, such as a folder without read permission. */
    int found = keep_regular(open_below(root, path, O_PATH), status);
    if (found < 0)
        return found;
    close(found);
    return fd;
}
