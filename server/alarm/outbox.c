/* Attempts are evenly apart, from the end of one to the start of the next. So however late one
 * arrives, no minute at the other side has more than its limit, and no burst is followed by a long
 * wait. */
#include "alarm/outbox.h"

#include "alarm/wording.h"
#include "base/clock.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    FIRST_PAUSE_MS = 1000,
    MAX_PAUSE_MS = 60000,
};

void outbox_init(struct outbox *outbox) {
    *outbox = (struct outbox){.waiting = json_array()};
}

void outbox_free(struct outbox *outbox) {
    json_decref(outbox->waiting);
    json_decref(outbox->leaving);
}

static void trim(struct outbox *outbox) {
    while (json_array_size(outbox->waiting) > MAX_WAITING_NOTICES) {
        json_array_remove(outbox->waiting, 0);
        outbox->dropped++;
        outbox->untold++;
    }
}

void outbox_add(struct outbox *outbox, json_t *notice) {
    json_array_append(outbox->waiting, notice);
    outbox->added++;
    trim(outbox);
}

size_t outbox_size(const struct outbox *outbox) {
    return json_array_size(outbox->waiting) + json_array_size(outbox->leaving);
}

bool outbox_may_send(const struct outbox *outbox, int64_t per_minute, int64_t now_ms) {
    return !outbox->ended_ms || (now_ms - outbox->ended_ms - 1) * per_minute >= 60000;
}

bool outbox_is_due(const struct outbox *outbox, int64_t per_minute, int64_t now_ms) {
    return json_array_size(outbox->waiting) > 0 && outbox_may_send(outbox, per_minute, now_ms) &&
           now_ms - outbox->ended_ms >= outbox->pause_ms;
}

json_t *outbox_begin(struct outbox *outbox, uint64_t *serial) {
    json_t *notices = json_copy(outbox->waiting);
    outbox->leaving = outbox->waiting;
    outbox->waiting = json_array();
    outbox->told = outbox->untold;
    *serial = (uint64_t)outbox->added;
    if (outbox->told == 0)
        return notices;
    char subject[64];
    snprintf(subject, sizeof subject, "earlier notices dropped: %" PRId64, outbox->told);
    json_array_insert_new(
        notices, 0,
        wording_plain_notice("dropped", subject,
                             "More came than could be delivered. The error log has them."));
    return notices;
}

void outbox_end(struct outbox *outbox, bool is_delivered, int64_t now_ms) {
    json_t *leaving = outbox->leaving;
    outbox->leaving = NULL;
    outbox->ended_ms = now_ms;
    outbox->sent += is_delivered;
    outbox->failed += !is_delivered;
    if (is_delivered) {
        outbox->pause_ms = 0;
        outbox->untold -= leaving ? outbox->told : 0;
        json_decref(leaving);
    } else if (leaving) {
        outbox->pause_ms =
            outbox->pause_ms ? earlier(outbox->pause_ms * 2, MAX_PAUSE_MS) : FIRST_PAUSE_MS;
        json_array_extend(leaving, outbox->waiting);
        json_decref(outbox->waiting);
        outbox->waiting = leaving;
        trim(outbox);
    }
}
