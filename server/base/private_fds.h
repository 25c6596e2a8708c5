/* The descriptors that are the server's own, which a process that a module forks must not keep.
 * Close-on-exec does not tell them apart, since modules set that too. Any thread. */
#pragma once

/* A fork waits between these two calls. Put them around the call that opens a descriptor and its
 * private_fd_add, so that no child gets one that is not yet known. They leave errno alone. */
void private_fds_begin(void);
void private_fds_end(void);

/* Each does nothing for a negative number. */
void private_fd_add(int fd);
/* For one that was found open before any module was loaded. It may be a library's, which closes it
 * unnoticed, so a child closes it only if it is still the same file. */
void private_fd_add_found(int fd);
void private_fd_remove(int fd); /* just before a library closes it */

/* The only way to close one that has been added. It closes any other too. */
void private_fd_close(int fd);

/* For pthread_atfork. In the child, they are all closed and forgotten. */
void private_fds_before_fork(void);
void private_fds_in_parent(void);
void private_fds_in_child(void);
