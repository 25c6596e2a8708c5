/* Tells a child what to do, and records the stage that this puts it in. */
#include "supervisor/children/child.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "ipc/protocol.h"
#include "supervisor/spawn/spawn.h"

#include <stdlib.h>

enum {
    MAX_CRASH_SUMMARY_BYTES = 1500
};

struct child_name child_name(const struct child *child) {
    struct child_name name;
    if (child->number)
        snprintf(name.text, sizeof name.text, "generation %u (pid %d)", child->number,
                 child->process.pid);
    else
        snprintf(name.text, sizeof name.text, "the %s%s (pid %d)", child->has_served ? "" : "new ",
                 child->is_front ? "front" : "generation", child->process.pid);
    return name;
}

struct child *find_generation(const struct supervisor *supervisor, unsigned number) {
    list_each (link, &supervisor->children) {
        if (number && child_of(link)->number == number && !child_of(link)->ended)
            return child_of(link);
    }
    return NULL;
}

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

uint64_t child_command(struct child *child, json_t *message, struct ipc_files *files) {
    if (files)
        ipc_send_files(&child->ipc, message, files);
    else
        ipc_send(&child->ipc, message);
    return ++child->commands_sent;
}

static void note_failed_reopen(struct child *child, const char *why) {
    child->reopen_has_failed = true;
    log_core(LEVEL_ERROR, "%s keeps its old logs: %.*s", child_name(child).text,
             (int)strcspn(why, "\n"), why);
}

void child_reopen(struct child *child, struct ipc_files *files) {
    if (files->has_lost_one)
        note_failed_reopen(child, "the supervisor has no file descriptors left; raise their limit");
    else
        child->reopen_command = child_command(child, message_new("reopen"), files);
    ipc_files_close(files);
}

void child_take_done(struct child *child, const char *refusal) {
    if (++child->commands_done == child->slow_command)
        child->silent_ms = 0;
    if (child->commands_done == child->reopen_command && *refusal)
        note_failed_reopen(child, refusal);
}

static void tell_to_drain(struct child *child, json_t *message, int64_t timeout_ms) {
    ipc_send(&child->ipc, message);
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
    ipc_send(&child->ipc, json_pack("{s:s, s:i, s:o}", "type", "serve", "number", child->number,
                                    "settings", settings));
}

void child_send_settings(struct child *child, json_t *settings) {
    ipc_send(&child->ipc, json_pack("{s:s, s:o}", "type", "settings", "settings", settings));
}

void child_announce_stop(struct child *child) {
    ipc_send(&child->ipc, message_new("announce-stop"));
}

void child_retire(struct child *child) {
    tell_to_drain(child, message_new("retire"),
                  child->snapshot->config.lifecycle.graceful_timeout_ms);
}

void child_stop(struct child *child, bool at_once) {
    if (child->is_paced && child_is_healthy(child))
        child->kill_at_ms = 0; /* the stop's deadline replaces the one that was being put off */
    child->is_paced = false;
    child->is_stopped = true;
    child->is_cut |= at_once;
    tell_to_drain(child, message_new(at_once ? "stop-now" : "stop"),
                  at_once ? 1 : child->snapshot->config.lifecycle.graceful_timeout_ms);
}

void child_note_pace(struct child *child, bool is_paced) {
    int64_t least_ms = clock_ms() + (int64_t)LAST_SAMPLE_S * 1000 + EXIT_GRACE_MS;
    child->is_paced =
        is_paced && child->stage == CHILD_RETIRING && !child->is_stopped && !child->failed;
    if (child->is_paced && child->kill_at_ms && child->kill_at_ms < least_ms)
        child->kill_at_ms = least_ms;
}

void child_promote(struct child *child) {
    struct supervisor *supervisor = child->supervisor;
    if (supervisor->replacement && supervisor->replacement != child)
        child_retire(supervisor->replacement);
    supervisor->serving = child;
    supervisor->replacement = NULL;
    supervisor->generation_backoff.has_failed = false;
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
    spawn_close(&child->process, &child->ipc, child);
}
