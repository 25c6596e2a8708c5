/* eg_open_below. The kernel confines the look-up to the folder in the same call that opens the
 * file, so no rename or new link can come between a check and its use. */
#include "servlet/files/open_below.h"

#include "eagerd.h"
#include "servlet/files/version.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    TRIES = 16,
    /* Without O_NONBLOCK, a FIFO or another process's lease would block the open. */
    FOR_READING = O_RDONLY | O_NONBLOCK | O_NOCTTY,
};

static int open_resolving(int folder, const char *path, int flags, unsigned resolve) {
    struct open_how how = {.flags = (unsigned)flags | O_CLOEXEC, .resolve = resolve};
    return (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
}

static int open_confined(int folder, const char *path, int flags) {
    int fd, tries = 0;
    do /* EAGAIN: something was renamed while a link with ".." was followed */
        fd = open_resolving(folder, *path ? path : ".", flags,
                            RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS);
    while (fd < 0 && errno == EAGAIN && ++tries < TRIES);
    return fd;
}

/* The part of an absolute path that is below the root, or NULL. */
static const char *part_below(const char *root, const char *path) {
    size_t size = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(path, root, size) != 0 || (path[size] && path[size] != '/'))
        return NULL;
    return path + size + (path[size] == '/');
}

static bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* Replaces the links in `path` by where they lead. Each segment must stay inside the root, or a
 * link to the root's parent would give every file a second URL. Returns 0 or an errno. */
static int resolve_inside(const char *root, const char *path, char resolved[PATH_MAX]) {
    char next[PATH_MAX];
    snprintf(resolved, PATH_MAX, "%s", root);
    for (size_t size; *path; path += size + (path[size] == '/')) {
        size = strcspn(path, "/");
        if (snprintf(next, sizeof next, "%s/%.*s", resolved, (int)size, path) >= (int)sizeof next)
            return ENAMETOOLONG;
        /* For ENOENT and EACCES, glibc leaves in `resolved` how far it has got. If that is outside
         * the root, the error must not tell what exists there. */
        resolved[0] = '\0';
        int error = realpath(next, resolved) ? 0 : errno;
        if (!part_below(root, resolved))
            return EXDEV;
        if (error)
            return error;
        if (path[size] == '/' && !is_folder(resolved))
            return ENOTDIR;
    }
    return 0;
}

/* The kernel refuses every link that is absolute or leaves the folder on its way. Such links are
 * resolved here, and the resulting path is opened under the same confinement. */
static int open_through_links(int folder, const char *path, int flags) {
    char name[32], root[PATH_MAX], resolved[PATH_MAX];
    snprintf(name, sizeof name, "/proc/self/fd/%d", folder);
    int error = realpath(name, root) ? resolve_inside(root, path, resolved) : EXDEV;
    if (!error)
        return open_confined(folder, part_below(root, resolved), flags);
    errno = error;
    return -1;
}

int eg_open_below(int folder, const char *path, int flags) {
    int fd = open_confined(folder, path, flags);
    return fd < 0 && errno == EXDEV && *path != '/' ? open_through_links(folder, path, flags) : fd;
}

/* ---- A regular file below a root that is given by its path ---- */

size_t rooted_path_join(struct rooted_path *name, char *memory, size_t capacity) {
    size_t size = strlen(name->root) + strlen(name->path) + sizeof "/";
    if (size > capacity || name->path[0] == '/' || strstr(name->path, ".."))
        return 0;
    stpcpy(stpcpy(stpcpy(memory, name->root), "/"), name->path);
    name->joined = memory;
    return size;
}

/* Returns the descriptor if it is a regular file. Else closes it, and returns -1 with errno. */
static int keep_regular(int fd, struct statx *status) {
    if (fd < 0)
        return -1;
    int error = !file_status(fd, status) ? errno : S_ISDIR(status->stx_mode) ? EISDIR : ENXIO;
    if (error == ENXIO && S_ISREG(status->stx_mode))
        return fd;
    close(fd);
    errno = error;
    return -1;
}

static int open_in_root(int root, const char *path, struct statx *status) {
    int fd = eg_open_below(root, path, FOR_READING), error = errno;
    if (fd >= 0 || error == ENOENT)
        return keep_regular(fd, status);
    /* The path may not be a regular file at all, such as a folder without read permission. */
    int found = keep_regular(eg_open_below(root, path, O_PATH), status);
    if (found >= 0) {
        close(found);
        errno = error;
    }
    return -1;
}

int open_regular_below(const struct rooted_path *name, struct statx *status) {
    /* With no link and no "..", a path cannot leave the root, so the root need not be opened. */
    if (name->joined) {
        int fd = open_resolving(AT_FDCWD, name->joined, FOR_READING, RESOLVE_NO_SYMLINKS);
        if (fd >= 0)
            return keep_regular(fd, status) < 0 ? EG_ENOFILE : fd;
        if (errno == ENOENT)
            return access(name->root, F_OK) == 0 ? EG_ENOFILE : EG_ENOROOT;
    }

    int root = open(name->root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return EG_ENOROOT;
    int fd = open_in_root(root, name->path, status), error = errno;
    close(root);
    errno = error;
    return fd < 0 ? EG_ENOFILE : fd;
}
