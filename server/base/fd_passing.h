/* Passes descriptors over a Unix socket, one with each call. Neither function blocks. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Sends one space, with a copy of `fd`. False with errno set on failure. */
bool send_with_fd(int socket, int fd);

enum {
    NO_FD = -1,
    LOST_FD = -2, /* one was sent, but this process had no room for it */
};

/* Like recv. `*fd` is the descriptor that came with the bytes, which private_fds.h now tracks. */
ssize_t receive_with_fd(int socket, void *data, size_t size, int *fd);
