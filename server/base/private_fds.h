/* Tracks the server's own descriptors, so that a process forked by a module can close them.
 * Close-on-exec does not identify them, since modules set that flag too. Any thread. */
#pragma once

/* These two calls hold off any fork. Put them around opening a descriptor and its private_fd_add,
 * so that no child inherits an untracked descriptor. They leave errno alone. */
void private_fds_begin(void);
void private_fds_end(void);

/* Each does nothing for a negative number. */
void private_fd_add(int fd);
/* Tracks a descriptor that was already open before any module was loaded. A library may own it and
 * close it unnoticed, so a child closes it only if it is still the same file. */
void private_fd_add_found(int fd);
void private_fd_remove(int fd); /* just before a library closes it */

/* Closes any descriptor. A tracked descriptor must be closed this way. */
void private_fd_close(int fd);

/* For pthread_atfork. In the child, all tracked descriptors are closed and forgotten. */
void private_fds_before_fork(void);
void private_fds_in_parent(void);
void private_fds_in_child(void);
