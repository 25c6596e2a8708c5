/* The server's side of systemd's protocols. Unless systemd has started it, all this does nothing.
 */
#pragma once

#include "base/diagnostics.h"

#include <uv.h>

/* Reads what systemd has left in the environment. Call it before any fork, since that is meant for
 * one pid. Returns how many sockets were passed, from FIRST_PASSED_SOCKET on; or -1 after a report.
 */
int systemd_attach(struct diagnostics *diag);

enum {
    FIRST_PASSED_SOCKET = 3
};

/* It only moves down this list, but back from SERVICE_RELOADING. */
enum service_state {
    SERVICE_STARTING,
    SERVICE_READY,
    SERVICE_RELOADING,
    SERVICE_STOPPING,
};

/* Sends whichever of the two has changed. The line is for `systemctl status`. */
void systemd_tell(enum service_state state, const char *line);

/* Feeds the watchdog for as long as that loop runs. The timer is closed with the loop's handles. */
void systemd_feed_watchdog(uv_loop_t *loop);

/* Whether that NAME=VALUE is one of the protocols', and so for this process alone. */
bool systemd_owns_variable(const char *entry);
