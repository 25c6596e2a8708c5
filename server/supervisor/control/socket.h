/* The control socket in RuntimeDir, which only the server's own user and root may use. */
#pragma once

#include "supervisor/control/client.h"

struct control {
    /* Set this before control_open. The callee must see that the client gets an answer. */
    void (*on_request)(struct client *client, json_t *request);

    struct supervisor *supervisor; /* NULL unless it is open */
    uv_poll_t poll;
    int fd;
};

bool control_open(struct control *control, struct supervisor *supervisor, struct diagnostics *diag);

/* Frees the clients that are done, or have stalled. */
void control_review(struct control *control);

/* Removes the socket. The clients stay. */
void control_close(struct control *control);
