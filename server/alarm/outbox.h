/* The notices that wait for one notifier, and when it may next be tried. It has no clock. */
#pragma once

#include "ipc/json.h"

enum {
    MAX_WAITING_NOTICES = 100
};

struct outbox {
    json_t *waiting;      /* oldest first */
    json_t *leaving;      /* those of the attempt under way, or NULL */
    int64_t added;        /* so far */
    int64_t untold, told; /* of the dropped; the second are in the attempt under way */
    int64_t sent, failed; /* messages */
    int64_t dropped;      /* notices */
    int64_t ended_ms;     /* when the last attempt did; 0 before the first */
    int64_t pause_ms;     /* from then until a retry; 0 unless that has failed */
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
void outbox_end(struct outbox *outbox, bool is_delivered, int64_t now_ms);
