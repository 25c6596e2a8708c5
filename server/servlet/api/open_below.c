/* eg_open_below. The kernel confines the look-up to the folder in the same call that opens the
 * file, so no rename or new link can come between a check and its use. */
#include "eagerd.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    TRIES = 16
};

static int open_confined(int folder, const char *path, int flags) {
    struct open_how how = {.flags = (unsigned)flags | O_CLOEXEC,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS};
    int fd, tries = 0;
    do /* EAGAIN: something was renamed while a link with ".." was followed */
        fd = (int)syscall(SYS_openat2, folder, *path ? path : ".", &how, sizeof how);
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
