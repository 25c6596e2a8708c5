/* Reloads, rollbacks and renewals. Each starts a generation, waits until it serves, and retires the
 * one before. They are carried out one at a time, in the order they came. */
#pragma once

#include "supervisor/control/client.h"

enum order_kind {
    ORDER_RELOAD,   /* from the files as they are now */
    ORDER_ROLLBACK, /* from the previous snapshot */
    ORDER_REOPEN,   /* from the current snapshot, with the logs opened anew */
};

/* `client` is NULL for a signal; the outcome is logged in any case. */
void orders_add(struct supervisor *supervisor, enum order_kind kind, struct client *client);

/* The start itself, which takes the snapshot and the descriptors. `done` gets NULL or the cause. */
void orders_add_first(struct supervisor *supervisor, struct snapshot *snapshot,
                      struct descriptors descriptors,
                      void (*done)(struct supervisor *supervisor, const struct diagnostics *cause));

void orders_review(struct supervisor *supervisor);

/* Whether another thread is reading the supervisor's descriptors. */
bool orders_are_preparing(const struct supervisor *supervisor);
