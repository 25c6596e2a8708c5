/* Implements xs_fail, and replaces a file by renaming a temporary file over it. */
#include "base/files.h"
#include "cli/xs/eagerxs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool xs_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("eagerxs: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return false;
}

bool xs_read(struct buffer *content, const char *path) {
    int error = buffer_read_file(content, path, 1 << 30);
    return !error || xs_fail("cannot read %s: %s", path, strerror(-error));
}

bool xs_replace(const char *path, const struct buffer *content, const struct stat *like) {
    struct buffer temporary = {0};
    buffer_must_append_string(&temporary, path);
    buffer_must_append_string(&temporary, ".XXXXXX");
    int fd = mkostemp(temporary.data, O_CLOEXEC);
    int error = fd < 0 ? -errno : write_all(fd, content->data, content->size, NULL);
    if (!error &&
        (fchown(fd, like->st_uid, like->st_gid) != 0 || fchmod(fd, like->st_mode & ALLPERMS) != 0 ||
         fsync(fd) != 0 || rename(temporary.data, path) != 0))
        error = -errno;
    if (fd >= 0)
        close(fd);
    if (fd >= 0 && error)
        unlink(temporary.data);
    buffer_free(&temporary);
    return !error || xs_fail("cannot write %s: %s", path, strerror(-error));
}
