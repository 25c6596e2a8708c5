/* The sockets that Listen asks for. */
#pragma once

#include "os/socket_file.h"

/* Sets SO_REUSEPORT, for listening beside sockets of ours that are about to close, as when
 * 127.0.0.1:80 becomes *:80. Otherwise it is off, since it would let a second server take the port
 * unnoticed. */
void listener_allow_overlap(int fd, bool allowed);

/* Logs where the server serves. */
void listeners_announce(const struct config *config);

/* A non-blocking, listening descriptor; or -1 with diagnostics. With `overlaps` the socket is only
 * bound, since it would take connections from the older socket as soon as it listened. */
int listener_open(const struct listen_config *wanted, int64_t backlog, bool overlaps,
                  struct diagnostics *diag);

/* The same for a Unix socket. Also sets `*file`. */
int listener_open_unix(const struct listen_config *wanted, const struct config *config,
                       struct socket_file **file, struct diagnostics *diag);
