/* Paces and retries the attempts. They are evenly spaced, from the end of one to the start of the
 * next. So however late a message arrives, the receiver never sees more than its limit in a minute,
 * and no burst is followed by a long wait.
 *
 * A message that is refused for its content is halved until one notice is left. That notice is
 * tried with its title alone, and then replaced with a substitute. If even the substitute is
 * refused, the content was not the cause: nothing is dropped, and the usual retries go on until
 * another notice comes. */
#include "supervisor/alarms/outbox.h"

#include "base/clock.h"
#include "supervisor/alarms/wording.h"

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
    json_decref(outbox->sending);
}

static void trim(struct outbox *outbox) {
    while (json_array_size(outbox->waiting) > MAX_WAITING_NOTICES) {
        json_array_remove(outbox->waiting, 0);
        outbox->dropped++;
        outbox->unreported_drops++;
        if (!outbox->sending) /* else `form` belongs to the attempt under way */
            outbox->form = FORM_WHOLE;
    }
}

void outbox_add(struct outbox *outbox, json_t *notice) {
    json_array_append(outbox->waiting, notice);
    outbox->added++;
    trim(outbox);
}

size_t outbox_size(const struct outbox *outbox) {
    return json_array_size(outbox->waiting) + json_array_size(outbox->sending);
}

bool outbox_may_send(const struct outbox *outbox, int64_t per_minute, int64_t now_ms) {
    return !outbox->ended_ms ||
           (now_ms - outbox->ended_ms - 1) * per_minute >= 60000 * (1 + outbox->extra_requests);
}

bool outbox_is_due(const struct outbox *outbox, int64_t per_minute, int64_t now_ms) {
    return json_array_size(outbox->waiting) > 0 && outbox_may_send(outbox, per_minute, now_ms) &&
           now_ms - outbox->ended_ms >= outbox->pause_ms && now_ms >= outbox->not_before_ms;
}

static json_t *in_form(json_t *notice, enum notice_form form) {
    if (form == FORM_WHOLE)
        return json_incref(notice);
    if (form == FORM_SUBSTITUTE)
        return wording_plain_notice("dropped", "a notice was refused for its content",
                                    "The error log has it.");
    json_t *title = json_copy(notice);
    json_object_set_new(title, "text", json_string("Its text was refused. The error log has it."));
    return title;
}

json_t *outbox_begin(struct outbox *outbox, uint64_t *serial) {
    json_t *notices = json_array(), *notice;
    outbox->sending = json_array();
    while ((notice = json_array_get(outbox->waiting, 0)) &&
           (!outbox->max_notices || json_array_size(notices) < outbox->max_notices)) {
        json_array_append_new(notices, in_form(notice, outbox->form));
        json_array_append(outbox->sending, notice);
        json_array_remove(outbox->waiting, 0);
    }
    uint64_t last = (uint64_t)outbox->added - json_array_size(outbox->waiting);
    *serial = last << 16 | json_array_size(notices) << 8 | outbox->form;
    outbox->drops_in_attempt = outbox->unreported_drops;
    if (outbox->drops_in_attempt == 0)
        return notices;
    char subject[64];
    snprintf(subject, sizeof subject, "earlier notices dropped: %" PRId64,
             outbox->drops_in_attempt);
    json_array_insert_new(
        notices, 0,
        wording_plain_notice("dropped", subject,
                             "More came than could be delivered. The error log has them."));
    return notices;
}

static void end_search(struct outbox *outbox) {
    outbox->max_notices = 0;
    outbox->form = FORM_WHOLE;
}

void outbox_reset_backoff(struct outbox *outbox) {
    outbox->pause_ms = outbox->refused_at = 0;
    if (!outbox->sending)
        end_search(outbox);
}

/* After a message with `count` notices has been refused. False if there is no smaller message to
 * try. */
static bool narrow_search(struct outbox *outbox, size_t count) {
    if (outbox->refused_at == outbox->added)
        return false;
    if (outbox->form == FORM_SUBSTITUTE) {
        outbox->refused_at = outbox->added;
        end_search(outbox);
        return false;
    }
    outbox->max_notices = (count + 1) / 2;
    outbox->form += count == 1;
    return true;
}

static void put_back(struct outbox *outbox, json_t *sending, bool is_refused) {
    if (is_refused && narrow_search(outbox, json_array_size(sending)))
        outbox->pause_ms = 0;
    else
        outbox->pause_ms =
            outbox->pause_ms ? earlier(outbox->pause_ms * 2, MAX_PAUSE_MS) : FIRST_PAUSE_MS;
    json_array_extend(sending, outbox->waiting);
    json_decref(outbox->waiting);
    outbox->waiting = sending;
    trim(outbox);
}

void outbox_end(struct outbox *outbox, struct attempt attempt, int64_t now_ms) {
    json_t *sending = outbox->sending;
    outbox->sending = NULL;
    outbox->ended_ms = now_ms;
    outbox->extra_requests = attempt.extra_requests;
    outbox->sent += attempt.is_delivered;
    outbox->failed += !attempt.is_delivered;
    if (attempt.is_delivered) {
        outbox->unreported_drops -= sending ? outbox->drops_in_attempt : 0;
        outbox->dropped += sending && outbox->form == FORM_SUBSTITUTE;
        outbox->not_before_ms = 0;
        outbox_reset_backoff(outbox);
        json_decref(sending);
        return;
    }
    if (attempt.retry_after_ms > 0)
        outbox->not_before_ms = now_ms + attempt.retry_after_ms;
    if (sending)
        put_back(outbox, sending, attempt.is_refused);
}
