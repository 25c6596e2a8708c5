/* Creates and removes socket files. Others may be able to write to the folder, so a file is changed
 * through a descriptor and never by its path, which could have become a link to something else. */
#include "os/socket_file.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

struct socket_file {
    _Atomic int references; /* a reload is prepared on a thread of its own */
    int handle;             /* O_PATH; it also keeps the inode's number from being used again */
    struct stat created;
    struct sockaddr_un address;
};

/* Returns 0 if no socket is bound to the file, or else an errno. The probe is a datagram socket:
 * the owner of a stream socket never notices it, and it also finds a socket that does not listen
 * yet. */
static int check_stale(const struct sockaddr_un *address) {
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return errno;
    int error = connect(probe, (const struct sockaddr *)address, sizeof *address) == 0 ? 0 : errno;
    close(probe);
    if (error == ECONNREFUSED || error == ENOENT)
        return 0;
    return error == 0 || error == EPROTOTYPE || error == EPERM ? EADDRINUSE : error;
}

/* These return 0 or an errno; ENOTSOCK if another kind of file is there. */

static int clear_path(const struct sockaddr_un *address) {
    struct stat status;
    if (lstat(address->sun_path, &status) != 0)
        return errno == ENOENT ? -make_parent_folders(address->sun_path) : errno;
    int error = S_ISSOCK(status.st_mode) ? check_stale(address) : ENOTSOCK;
    if (!error && unlink(address->sun_path) != 0 && errno != ENOENT)
        error = errno;
    return error;
}

static int create(struct socket_file *file, int fd) {
    int error = clear_path(&file->address);
    if (error)
        return error;
    /* The file starts with the socket's own mode, so nobody connects before socket_file_set_access.
     */
    if (fchmod(fd, 0600) != 0 ||
        bind(fd, (const struct sockaddr *)&file->address, sizeof file->address) != 0)
        return errno;
    file->handle = open(file->address.sun_path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (file->handle < 0 || fstat(file->handle, &file->created) != 0) {
        error = errno;
        unlink(file->address.sun_path);
        return error;
    }
    return S_ISSOCK(file->created.st_mode) && file->created.st_nlink == 1 ? 0 : ENOTSOCK;
}

static void discard(struct socket_file *file) {
    if (file->handle >= 0)
        close(file->handle);
    free(file);
}

static const char *explain(int error) {
    if (error == ENOTSOCK)
        return "a file that is not a socket is there; remove it, or choose another path";
    return error == EADDRINUSE ? "another program listens there" : strerror(error);
}

struct socket_file *socket_file_bind(int fd, const struct listen_config *wanted,
                                     struct diagnostics *diag) {
    struct socket_file *file = malloc(sizeof *file);
    if (!file) {
        diag_add(diag, wanted->written.pos, "cannot listen on unix:%s: %s", wanted->path,
                 strerror(ENOMEM));
        return NULL;
    }
    *file = (struct socket_file){.references = 1, .handle = -1, .address.sun_family = AF_UNIX};
    snprintf(file->address.sun_path, sizeof file->address.sun_path, "%s", wanted->path);
    int error = create(file, fd);
    if (!error)
        return file;
    diag_add(diag, wanted->written.pos, "cannot listen on unix:%s: %s", wanted->path,
             explain(error));
    discard(file);
    return NULL;
}

bool socket_file_set_access(const struct socket_file *file, const struct config *config,
                            struct diagnostics *diag) {
    const struct socket_access *access = &config->listen.socket_access;
    gid_t gid = access->gid == UNSET ? file->created.st_gid : (gid_t)access->gid;
    struct stat status;
    if ((fstat(file->handle, &status) != 0 || status.st_gid != gid) &&
        fchownat(file->handle, "", (uid_t)-1, gid, AT_EMPTY_PATH) != 0)
        return diag_add(diag, access->group.pos, "cannot give %s to group %u: %s%s",
                        file->address.sun_path, gid, strerror(errno),
                        errno == EPERM ? "; that takes root, or a member of the group" : "");
    char link[32]; /* fchmod refuses O_PATH */
    snprintf(link, sizeof link, "/proc/self/fd/%d", file->handle);
    return chmod(link, access->mode) == 0 ||
           diag_add(diag, access->written_mode.pos, "cannot set the mode of %s: %s",
                    file->address.sun_path, strerror(errno));
}

bool socket_file_is_in_place(const struct socket_file *file) {
    struct stat status;
    return lstat(file->address.sun_path, &status) == 0 && status.st_dev == file->created.st_dev &&
           status.st_ino == file->created.st_ino;
}

struct socket_file *socket_file_keep(struct socket_file *file) {
    if (file)
        file->references++;
    return file;
}

void socket_file_release(struct socket_file *file) {
    if (!file || --file->references > 0)
        return;
    if (socket_file_is_in_place(file))
        unlink(file->address.sun_path);
    discard(file);
}
