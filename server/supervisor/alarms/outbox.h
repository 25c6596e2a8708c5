/* The notices that wait for one notifier, and when it may next be tried. It has no clock. */
#pragma once

#include "ipc/json.h"

enum {
    MAX_WAITING_NOTICES = 100
};

/* What an attempt shows of its notices. The last two are for one notice that has been refused. */
enum notice_form {
    FORM_WHOLE,
    FORM_TITLE,
    FORM_SUBSTITUTE, /* only that a notice has been dropped */
};

struct outbox {
    json_t *waiting; /* oldest first */
    json_t *sending; /* those of the attempt under way, or NULL */
    int64_t added;   /* so far */
    int64_t unreported_drops,
        drops_in_attempt;   /* of the dropped; the second are in the attempt under way */
    int64_t sent, failed;   /* messages */
    int64_t dropped;        /* notices */
    int64_t ended_ms;       /* when the last attempt did; 0 before the first */
    int64_t pause_ms;       /* from then until a retry; 0 unless that has failed */
    int64_t extra_requests; /* that it has made; each lengthens the gap that the rate demands */
    int64_t not_before_ms;  /* by the other side's Retry-After */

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

/* Shares the notice. The oldest makes way for it if need be. */
void outbox_add(struct outbox *outbox, json_t *notice);
size_t outbox_size(const struct outbox *outbox);

/* Whether the rate limit allows an attempt now; and whether one with its notices is due. */
bool outbox_may_send(const struct outbox *outbox, int64_t per_minute, int64_t now_ms);
bool outbox_is_due(const struct outbox *outbox, int64_t per_minute, int64_t now_ms);

/* Begins an attempt, and gives its notices. Two attempts have the same `serial` only if they have
 * the same notices. */
json_t *outbox_begin(struct outbox *outbox, uint64_t *serial);
/* Ends it; or counts a trial message, if none has begun. */
void outbox_end(struct outbox *outbox, struct attempt attempt, int64_t now_ms);

/* For a line that may have been mended: all that waits is tried whole, with no pause of ours. */
void outbox_reset_backoff(struct outbox *outbox);
