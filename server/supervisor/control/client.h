/* A connection to the control socket. It makes one request and gets one answer. */
#pragma once

#include "ipc/ipc_socket.h"
#include "supervisor/state.h"

struct client {
    struct supervisor *supervisor;
    struct list link;
    struct ipc_socket ipc;
    enum {
        CLIENT_CONNECTED,
        CLIENT_WAITING, /* for its answer; it is not freed in this stage, even if it hangs up */
        CLIENT_ANSWERED,
    } stage;
    bool awaits_stop;
    json_t *alarm_test; /* the results so far, or NULL */
    int64_t stage_ms, progress_ms;
    char progress[640];
};

static inline struct client *client_of(struct list *link) {
    return container_of(link, struct client, link);
}

/* These three do nothing for a NULL client. After client_answer or client_fail, the caller must not
 * use the client again. */

/* Takes `result`. */
void client_answer(struct client *client, json_t *result);
void client_fail(struct client *client, const char *cause);
/* Tells eagerctl what the command is waiting for, at most once a second and not in the first. */
void client_progress(struct client *client, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void client_free(struct client *client);
