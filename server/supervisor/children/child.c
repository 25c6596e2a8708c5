/* Tells a generation what to do, and records the stage that this puts it in. */
#include "supervisor/children/child.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "supervisor/spawn/spawn.h"

#include <stdlib.h>

enum {
    MAX_CRASH_SUMMARY_BYTES = 1500
};

/* The summary may go to a chat room, so a request's query string is left out. Indented lines are
 * stack frames, and stay whole. */
static void add_to_crash_summary(struct child *child, const char *line) {
    if (child->crash_summary.size >= MAX_CRASH_SUMMARY_BYTES)
        return;
    buffer_append(&child->crash_summary, line, line[0] == ' ' ? strlen(line) : strcspn(line, "?"));
    buffer_append(&child->crash_summary, "\n", 1);
}

void child_explain(struct child *child, const char *format, ...) {
    char memory[2048];
    struct text line = TEXT_IN(memory);
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&line, format, arguments);
    va_end(arguments);
    add_to_crash_summary(child, text_end(&line));
    if (child->has_served)
        log_core(LEVEL_CRIT, "%s", text_end(&line));
    else
        diag_add(&child->cause, NOWHERE, "%s", text_end(&line));
}

void child_kill(struct child *child) {
    if (!child->ended)
        uv_process_kill(&child->process, SIGKILL);
    child->killed = true;
}

void child_kill_within(struct child *child, int64_t duration_ms) {
    int64_t at_ms = clock_ms() + duration_ms;
    child->kill_at_ms = child->kill_at_ms ? earlier(child->kill_at_ms, at_ms) : at_ms;
}

static void tell_to_drain(struct child *child, json_t *message, int64_t timeout_ms) {
    channel_send(&child->channel, message);
    if (child->stage < CHILD_ACTIVATING) {
        child_kill(child);
        return;
    }
    if (child->stage < CHILD_RETIRING) {
        child->stage = CHILD_RETIRING;
        child->stage_ms = clock_ms();
    }
    if (timeout_ms > 0)
        child_kill_within(child, timeout_ms + EXIT_GRACE_MS);
}

void child_serve(struct child *child, json_t *settings) {
    struct supervisor *supervisor = child->supervisor;
    child->stage = CHILD_ACTIVATING;
    child->stage_ms = clock_ms();
    child->number = ++supervisor->last_number;
    child->last_answer_id = supervisor->last_query_id;
    if (supervisor->stop_requested)
        child_announce_stop(child);
    channel_send(&child->channel,
                 json_pack("{s:s, s:i, s:I, s:o}", "type", "serve", "number", child->number,
                           "connections", (json_int_t)supervisor->last_connections, "settings",
                           settings));
}

void child_send_settings(struct child *child, json_t *settings) {
    channel_send(&child->channel,
                 json_pack("{s:s, s:o}", "type", "settings", "settings", settings));
}

void child_announce_stop(struct child *child) {
    channel_send(&child->channel, message_new("announce-stop"));
}

void child_retire(struct child *child, bool empty_backlogs) {
    tell_to_drain(child,
                  json_pack("{s:s, s:b}", "type", "retire", "empty_backlogs", empty_backlogs),
                  child->snapshot->config.lifecycle.graceful_timeout_ms);
}

void child_stop(struct child *child, bool at_once) {
    tell_to_drain(child, message_new(at_once ? "stop-now" : "stop"),
                  at_once ? 1 : child->snapshot->config.lifecycle.graceful_timeout_ms);
}

void child_promote(struct child *child, bool empty_backlogs) {
    struct supervisor *supervisor = child->supervisor;
    if (supervisor->serving)
        child_retire(supervisor->serving, empty_backlogs);
    if (supervisor->replacement && supervisor->replacement != child)
        child_retire(supervisor->replacement, empty_backlogs);
    supervisor->serving = child;
    supervisor->replacement = NULL;
    supervisor->respawn_has_failed = false;
}

static void free_handle(uv_handle_t *handle) {
    free(handle);
}

void child_free(struct child *child) {
    list_remove(&child->link);
    snapshot_release(child->snapshot);
    diag_free(&child->cause);
    buffer_free(&child->crash_summary);
    json_decref(child->load_sample);
    if (child->fault_poll) {
        uv_close((uv_handle_t *)child->fault_poll, free_handle);
        close(child->fault_socket);
    }
    spawn_close(&child->process, &child->channel, child);
}
