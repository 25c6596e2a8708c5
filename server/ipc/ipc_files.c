/* Grows and closes a list of descriptors. */
#include "ipc/ipc_files.h"

#include "base/must.h"
#include "base/private_fds.h"

#include <fcntl.h>
#include <stdlib.h>

void ipc_files_add(struct ipc_files *files, int fd) {
    files->each = must(realloc(files->each, (files->count + 1) * sizeof fd));
    files->each[files->count++] = fd < 0 ? -1 : fd;
    files->has_lost_one |= fd < 0;
}

void ipc_files_add_copies(struct ipc_files *files, const int *fds, size_t count) {
    for (size_t i = 0; i < count; i++)
        ipc_files_add(files, fcntl(fds[i], F_DUPFD_CLOEXEC, 0));
}

void ipc_files_close(struct ipc_files *files) {
    for (size_t i = 0; i < files->count; i++)
        if (files->each[i] >= 0)
            private_fd_close(files->each[i]);
    free(files->each);
    *files = (struct ipc_files){0};
}
