/* Implements resolving paths, creating folders and writing a whole buffer. */
#include "base/files.h"

#include "base/must.h"
#include "base/private_fds.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

char *path_resolve(struct arena *arena, const char *base, const char *path) {
    if (path[0] == '/')
        return must(arena_string(arena, path));
    while (strncmp(path, "./", 2) == 0)
        path += 2;
    if (strcmp(path, ".") == 0)
        return must(arena_string(arena, base));
    return must(arena_format(arena, "%s/%s", strcmp(base, "/") == 0 ? "" : base, path));
}

bool is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

int make_parent_folders(const char *path) {
    char prefix[PATH_MAX];
    if (snprintf(prefix, sizeof prefix, "%s", path) >= (int)sizeof prefix)
        return -ENAMETOOLONG;
    for (char *slash = strchr(prefix + 1, '/'); slash && slash[1]; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(prefix, 0755) != 0 && errno != EEXIST)
            return -errno;
        *slash = '/';
    }
    return 0;
}

int make_folders(const char *path, mode_t mode) {
    int error = make_parent_folders(path);
    if (error)
        return error;
    return mkdir(path, mode) == 0 || errno == EEXIST ? 0 : -errno;
}

int write_all(int fd, const void *data, size_t size, size_t *written) {
    size_t done = 0;
    int error = 0;
    while (done < size && !error) {
        ssize_t count = write(fd, (const char *)data + done, size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN) /* an inherited descriptor may be non-blocking */
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            error = -errno;
    }
    if (written)
        *written = done;
    return error;
}

int open_nameless(const char *folder, const char *prefix) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s-XXXXXX", folder, prefix) >= (int)sizeof path)
        return -ENAMETOOLONG;
    private_fds_begin();
    int fd = mkostemp(path, O_CLOEXEC);
    private_fd_add(fd);
    private_fds_end();
    if (fd < 0)
        return -errno;
    unlink(path);
    return fd;
}
