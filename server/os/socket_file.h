/* The file of a `Listen unix:PATH`. Each set of descriptors that has the socket holds a reference,
 * so the file lasts through reloads and goes with the last config that names it. */
#pragma once

#include "config/config.h"

struct socket_file;

/* Binds the socket, replacing a stale file if need be. NULL with diagnostics on failure. */
struct socket_file *socket_file_bind(int fd, const struct listen_config *wanted,
                                     struct diagnostics *diag);

/* Gives the file the config's mode and group. */
bool socket_file_set_access(const struct socket_file *file, const struct config *config,
                            struct diagnostics *diag);

/* False once somebody has removed or replaced the file. */
bool socket_file_is_in_place(const struct socket_file *file);

/* Both do nothing for NULL. The last release removes the file, if it is still in place. */
struct socket_file *socket_file_keep(struct socket_file *file);
void socket_file_release(struct socket_file *file);
