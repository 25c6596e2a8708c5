/* The control socket's protocol. Unlike the other IPC sockets, it may join two releases, since an
 * upgrade replaces eagerctl while the server runs.
 *
 * A request is a line {"type", "protocol", ...}; a missing "protocol" means 1. Its answer is any
 * number of {"type": "waiting", "text"}, then {"type": "result", "body", "protocol"} or {"type":
 * "error", "text", "protocol"}. These forms and the request {"type": "stop", "now"} never change,
 * so that any release can stop any other, or refuse it with a readable error. */
#pragma once

/* Raise it when an older server would misread a request, or an older command a result. */
enum {
    CONTROL_PROTOCOL = 1
};
