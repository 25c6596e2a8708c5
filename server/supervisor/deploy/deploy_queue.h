/* The deploy queue: reloads, rollbacks and reopens. Each starts a generation, waits until it
 * serves, and retires the old generation. They run one at a time, in order of arrival. */
#pragma once

#include "supervisor/control/client.h"

enum deploy_kind {
    DEPLOY_RELOAD,   /* from the files as they are now */
    DEPLOY_ROLLBACK, /* from the previous snapshot */
    DEPLOY_REOPEN,   /* from the current snapshot, with the logs opened anew */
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
