/* The queue of notices for one notifier, with its rate limit and its retries. It reads no clock. */
#pragma once

#include "ipc/json.h"

enum {
    MAX_WAITING_NOTICES = 100
};

/* How much of each notice an attempt sends. The last two are for a single notice that has been
 * refused. */
enum notice_form {
    FORM_WHOLE,
    FORM_TITLE,
    FORM_SUBSTITUTE, /* only that a notice has been dropped */
};

struct outbox {
    json_t *waiting;          /* oldest first */
    json_t *sending;          /* the notices of the attempt under way, or NULL */
    int64_t added;            /* notices, so far */
    int64_t unreported_drops; /* dropped notices that the receiver has not heard of */
    int64_t drops_in_attempt; /* how many of them the attempt under way mentions */
    int64_t sent, failed;     /* messages */
    int64_t dropped;          /* notices */
    int64_t ended_ms;         /* when the last attempt ended; 0 before the first */
    int64_t pause_ms;         /* from then until a retry; 0 unless that attempt failed */
    int64_t extra_requests;   /* of that attempt; each counts toward the rate limit */
    int64_t not_before_ms;    /* by the other side's Retry-After */

    /* The search for the notice that the other side refuses. */
    size_t max_notices; /* in the next attempt; 0 for all */
    enum notice_form form;
    int64_t refused_at; /* `added` when even a substitute was last refused, or 0 */
};

struct attempt {
    bool is_delivered;
    bool is_refused; /* perhaps for its content */
    int64_t extra_requests, retry_after_ms;
};

void outbox_init(struct outbox *outbox);
void outbox_free(struct outbox *outbox);

/* Adds a reference to the notice. A full queue drops its oldest. */
void outbox_add(struct outbox *outbox, json_t *notice);
size_t outbox_size(const struct outbox *outbox);

/* Whether the rate limit allows an attempt now; and whether, in addition, notices wait and no
 * backoff holds them. */
bool outbox_may_send(const struct outbox *outbox, int64_t per_minute, int64_t now_ms);
bool outbox_is_due(const struct outbox *outbox, int64_t per_minute, int64_t now_ms);

/* Begins an attempt, and gives its notices. Two attempts have the same `serial` only if they have
 * the same notices. */
json_t *outbox_begin(struct outbox *outbox, uint64_t *serial);
/* Ends the attempt. Without an outbox_begin before it, it counts a test message. */
void outbox_end(struct outbox *outbox, struct attempt attempt, int64_t now_ms);

/* For a Notify line that may have been corrected: all waiting notices are tried whole and without
 * backoff. A Retry-After still holds. */
void outbox_reset_backoff(struct outbox *outbox);
