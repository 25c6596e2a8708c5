/* Reloads, rollbacks and renewals. Each starts a generation, waits until it serves, and retires the
 * one before. They are carried out one at a time, in the order they came. */
#pragma once

#include "supervisor/control/client.h"

enum deploy_kind {
    DEPLOY_RELOAD,   /* from the files as they are now */
    DEPLOY_ROLLBACK, /* from the previous snapshot */
    DEPLOY_REOPEN,   /* from the current snapshot, with the logs opened anew */
};

/* `client` is NULL for a signal; the outcome is logged in any case. */
void deploy_queue_add(struct supervisor *supervisor, enum deploy_kind kind, struct client *client);

/* The start itself, which takes the snapshot and the descriptors. `done` gets NULL or the cause. */
void deploy_queue_add_first(struct supervisor *supervisor, struct snapshot *snapshot,
                            struct descriptors descriptors,
                            void (*done)(struct supervisor *supervisor,
                                         const struct diagnostics *cause));

void deploy_queue_review(struct supervisor *supervisor);

/* Whether another thread is reading the supervisor's descriptors. */
bool deploy_queue_is_preparing(const struct supervisor *supervisor);
