/* The server's side of systemd's protocols. Unless systemd has started the server, these functions
 * do nothing. */
#pragma once

#include "base/diagnostics.h"

#include <uv.h>

/* Reads systemd's environment variables. Call it before any fork, since they are meant for one pid.
 * Returns how many sockets were passed, from FIRST_PASSED_SOCKET on; or -1 with diagnostics. */
int systemd_attach(struct diagnostics *diag);

enum {
    FIRST_PASSED_SOCKET = 3
};

/* The state only moves down this list, except that it returns from SERVICE_RELOADING. */
enum service_state {
    SERVICE_STARTING,
    SERVICE_READY,
    SERVICE_RELOADING,
    SERVICE_STOPPING,
};

/* Sends the state and the line, if either has changed. The line is for `systemctl status`. */
void systemd_tell(enum service_state state, const char *line);

/* Feeds the watchdog for as long as that loop runs. The timer is closed with the loop's handles. */
void systemd_feed_watchdog(uv_loop_t *loop);

/* Whether that NAME=VALUE belongs to systemd's protocols, and so must not be passed to children. */
bool systemd_owns_variable(const char *entry);
