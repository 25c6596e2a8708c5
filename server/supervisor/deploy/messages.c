/* Records what each message says in the child, or passes it to the part that it concerns. */
#include "supervisor/deploy/messages.h"

#include "base/clock.h"
#include "supervisor/alarms/alarms.h"
#include "supervisor/children/failures.h"
#include "supervisor/status/queries.h"

enum {
    MAX_UNREAD_BYTES = 16 << 20,
    MAX_LISTED_BYTES = 256 << 10, /* of the requests in a load sample */
};

static void take_load_sample(struct child *child, json_t *sample) {
    /* The requests are passed on to other generations, and an oversized message ends a channel. */
    if (json_dumpb(json_object_get(sample, "requests"), NULL, 0, JSON_COMPACT) > MAX_LISTED_BYTES)
        json_object_del(sample, "requests");
    json_decref(child->load_sample);
    child->load_sample = json_incref(sample);
    alarms_note_load_sample(child->supervisor->alarms, sample);
}

static void advance_stage(struct child *child, enum child_stage stage) {
    if (child->stage < CHILD_RETIRING && stage >= CHILD_RETIRING) {
        failures_explain_early_drain(child);
        child->stage_ms = clock_ms();
    }
    if (child->stage < stage)
        child->stage = stage;
}

void on_generation_message(struct channel *channel, json_t *message) {
    struct child *child = container_of(channel, struct child, channel);
    const char *text = json_text_at(message, "text");
    if (message_is(message, "alive")) {
        child->silent_ms = 0;
        child->connections = json_integer_at(message, "connections");
        if (child == child->supervisor->serving)
            child->supervisor->last_connections = child->connections;
    } else if (message_is(message, "load-sample")) {
        take_load_sample(child, message);
    } else if (message_is(message, "overview")) {
        /* A generation that keeps asking without reading the answers is broken. */
        if (child->channel.output.size < MAX_UNREAD_BYTES)
            query_overview(child);
    } else if (message_is(message, "step")) {
        snprintf(child->step, sizeof child->step, "%s", text);
    } else if (message_is(message, "ready")) {
        failures_read_faults(child);
        snapshot_take_ready(child->snapshot, message);
        advance_stage(child, CHILD_READY);
    } else if (message_is(message, "failed")) {
        child->failed = true;
        diag_add_lines(&child->cause, text);
        child_kill_within(child, EXIT_GRACE_MS);
    } else if (message_is(message, "serving") && !child->failed) {
        child->has_served = true;
        advance_stage(child, CHILD_SERVING);
    } else if (message_is(message, "retired")) {
        advance_stage(child, CHILD_DRAINING);
    } else if (message_is(message, "drained")) {
        advance_stage(child, CHILD_CLOSING);
    } else if (message_is(message, "signalled")) {
        snprintf(child->signalled, sizeof child->signalled, "%s", text);
    } else if (message_is(message, "stuck")) {
        query_stuck_stacks(child, json_object_get(message, "requests"));
    } else if (message_is(message, "answer")) {
        queries_take_answer(child, message);
    }
    child->supervisor->review(child->supervisor);
}
