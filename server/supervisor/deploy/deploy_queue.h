/* The deploy queue: reloads, rollbacks and renewals. Each has the front load a config, starts a
 * generation, switches the front to both, and retires the old generation. They run one at a time,
 * in order of arrival. A reopen waits in the same queue, since it changes the descriptors. */
#pragma once

#include "supervisor/control/client.h"

enum deploy_kind {
    DEPLOY_RELOAD,   /* from the files as they are now */
    DEPLOY_ROLLBACK, /* from the previous snapshot */
    DEPLOY_RENEW,    /* from the current snapshot */
    DEPLOY_REOPEN,   /* only opens the logs anew */
};

/* `client` is NULL for a signal; the outcome is logged in any case. */
void deploy_queue_add(struct supervisor *supervisor, enum deploy_kind kind, struct client *client);

/* `cause` is NULL for a success. */
typedef void start_callback(struct supervisor *supervisor, const struct diagnostics *cause);

/* Queues the server's first generation. Takes the snapshot and the descriptors. */
void deploy_queue_add_first(struct supervisor *supervisor, struct snapshot *snapshot,
                            struct descriptors descriptors, start_callback *done);

void deploy_queue_review(struct supervisor *supervisor);

/* Whether the preparer thread is running. It reads the supervisor's descriptors and current
 * snapshot, so neither may be freed. */
bool deploy_queue_is_preparing(const struct supervisor *supervisor);
