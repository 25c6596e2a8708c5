/* A list of descriptors that travel with a message on an IPC socket. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* All zero is an empty list. It owns the descriptors; to keep one, put -1 in its place. */
struct ipc_files {
    int *each;
    size_t count;
    bool has_lost_one; /* the process had no room for it; -1 stands in its place */
};

/* Takes `fd`. A negative one counts as lost. */
void ipc_files_add(struct ipc_files *files, int fd);
void ipc_files_add_copies(struct ipc_files *files, const int *fds, size_t count);

/* Closes the first `count` of them and frees the list. */
void ipc_files_close(struct ipc_files *files);
