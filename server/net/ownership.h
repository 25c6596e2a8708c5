/* Who may touch a connection: its loop, or the thread that it is lent to. This is the only place
 * where that changes; docs/internals/architecture.md draws it.
 *
 *   HELD      The loop has it.
 *   LENT      A task has it. When the task is done it gives it back without a word.
 *   RECALLED  A task has it, and it comes back through the loop's mailbox.
 *
 * Only the loop closes a connection, and only a HELD one, so a worker's descriptor stays valid. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

enum owner {
    OWNER_HELD,
    OWNER_LENT,
    OWNER_RECALLED,
};

typedef _Atomic enum owner ownership;

/* ---- The loop's side ---- */

/* If true, all that the last borrower wrote is visible, and it stays true until the loop lends. */
static inline bool ownership_is_held(ownership *word) {
    return atomic_load_explicit(word, memory_order_acquire) == OWNER_HELD;
}

/* The executor's lock publishes this, together with the task. */
static inline void ownership_lend(ownership *word) {
    atomic_store_explicit(word, OWNER_LENT, memory_order_relaxed);
}

/* Asks for the connection to come back through the mailbox. False if it is HELD again already. */
static inline bool ownership_recall(ownership *word) {
    enum owner seen = OWNER_LENT;
    return atomic_compare_exchange_strong(word, &seen, OWNER_RECALLED) || seen == OWNER_RECALLED;
}

/* Call this on taking the connection from the mailbox, whose lock has published the borrower's
 * writes. */
static inline void ownership_receive(ownership *word) {
    atomic_store_explicit(word, OWNER_HELD, memory_order_relaxed);
}

/* ---- The borrower's side ---- */

/* If true, the loop owns the connection again and may close it at once. If false, post it to the
 * mailbox. A borrower that leaves work for the loop skips this call and posts. */
static inline bool ownership_give_back(ownership *word) {
    enum owner seen = OWNER_LENT;
    return atomic_compare_exchange_strong(word, &seen, OWNER_HELD);
}
