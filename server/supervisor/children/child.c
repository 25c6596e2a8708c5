/* Starts a generation, notes what it says, and tells it what to do. */
#include "supervisor/children/child.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/must.h"
#include "base/text.h"
#include "ipc/protocol.h"
#include "supervisor/alarms/alarms.h"
#include "supervisor/children/failures.h"
#include "supervisor/spawn/spawn.h"
#include "supervisor/status/queries.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

enum {
    MAX_UNREAD_BYTES = 16 << 20,
    GRACE_MS = 3000, /* past a generation's own deadline, for its fini and stop */
    MAX_EPITAPH_BYTES = 1500,
};

/* It may go to a chat room, so a request's query is left out. A stack's lines are indented. */
static void add_to_epitaph(struct child *child, const char *line) {
    if (child->epitaph.size >= MAX_EPITAPH_BYTES)
        return;
    buffer_append(&child->epitaph, line, line[0] == ' ' ? strlen(line) : strcspn(line, "?"));
    buffer_append(&child->epitaph, "\n", 1);
}

void child_explain(struct child *child, const char *format, ...) {
    char memory[2048];
    struct text line = TEXT_IN(memory);
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&line, format, arguments);
    va_end(arguments);
    add_to_epitaph(child, text_end(&line));
    if (child->has_served)
        log_core(LEVEL_CRIT, "%s", text_end(&line));
    else
        diag_add(&child->cause, NOWHERE, "%s", text_end(&line));
}

/* ---- Telling ---- */

void child_kill(struct child *child) {
    if (!child->ended)
        uv_process_kill(&child->process, SIGKILL);
    child->killed = true;
}

void child_kill_within(struct child *child, int64_t duration_ms) {
    int64_t at_ms = clock_ms() + duration_ms;
    child->kill_at_ms = child->kill_at_ms ? earlier(child->kill_at_ms, at_ms) : at_ms;
}

static void dismiss(struct child *child, json_t *message, int64_t timeout_ms) {
    channel_send(&child->channel, message);
    if (child->stage < CHILD_JOINING) {
        child_kill(child);
        return;
    }
    if (child->stage < CHILD_RETIRING) {
        child->stage = CHILD_RETIRING;
        child->stage_ms = clock_ms();
    }
    if (timeout_ms > 0)
        child_kill_within(child, timeout_ms + GRACE_MS);
}

void child_serve(struct child *child, json_t *settings) {
    struct supervisor *supervisor = child->supervisor;
    child->stage = CHILD_JOINING;
    child->stage_ms = clock_ms();
    child->number = ++supervisor->last_number;
    child->last_answer = supervisor->last_inquiry;
    if (supervisor->leaving)
        child_leave(child);
    channel_send(&child->channel,
                 json_pack("{s:s, s:i, s:I, s:o}", "type", "serve", "number", child->number,
                           "connections", (json_int_t)supervisor->last_connections, "settings",
                           settings));
}

void child_tune(struct child *child, json_t *settings) {
    channel_send(&child->channel, json_pack("{s:s, s:o}", "type", "tune", "settings", settings));
}

void child_leave(struct child *child) {
    channel_send(&child->channel, message_new("leave"));
}

void child_retire(struct child *child, bool empty_backlogs) {
    dismiss(child, json_pack("{s:s, s:b}", "type", "retire", "empty_backlogs", empty_backlogs),
            child->snapshot->config.lifecycle.graceful_timeout_ms);
}

void child_stop(struct child *child, bool at_once) {
    dismiss(child, message_new(at_once ? "cut" : "stop"),
            at_once ? 1 : child->snapshot->config.lifecycle.graceful_timeout_ms);
}

/* ---- Hearing ---- */

static void reach(struct child *child, enum child_stage stage) {
    if (child->stage < CHILD_RETIRING && stage >= CHILD_RETIRING) {
        faults_explain_retreat(child);
        child->stage_ms = clock_ms();
    }
    if (child->stage < stage)
        child->stage = stage;
}

static void on_message(struct channel *channel, json_t *message) {
    struct child *child = container_of(channel, struct child, channel);
    const char *text = json_text_at(message, "text");
    if (message_is(message, "alive")) {
        child->silent_ms = 0;
        child->connections = json_integer_at(message, "connections");
        if (child == child->supervisor->serving)
            child->supervisor->last_connections = child->connections;
    } else if (message_is(message, "load-sample")) {
        watch_take_load_sample(child, message);
    } else if (message_is(message, "overview")) {
        /* One that asks again before it has read the answer is broken. */
        if (child->channel.output.size < MAX_UNREAD_BYTES)
            inquiry_for_overview(child);
    } else if (message_is(message, "step")) {
        snprintf(child->step, sizeof child->step, "%s", text);
    } else if (message_is(message, "ready")) {
        faults_read(child);
        snapshot_learn(child->snapshot, message);
        reach(child, CHILD_READY);
    } else if (message_is(message, "failed")) {
        child->failed = true;
        diag_add_lines(&child->cause, text);
        child_kill_within(child, GRACE_MS);
    } else if (message_is(message, "serving") && !child->failed) {
        child->has_served = true;
        reach(child, CHILD_SERVING);
    } else if (message_is(message, "retired")) {
        reach(child, CHILD_DRAINING);
    } else if (message_is(message, "drained")) {
        reach(child, CHILD_CLOSING);
    } else if (message_is(message, "signalled")) {
        snprintf(child->signalled, sizeof child->signalled, "%s", text);
    } else if (message_is(message, "stuck")) {
        inquiry_about_stuck(child, json_object_get(message, "requests"));
    } else if (message_is(message, "answer")) {
        inquiry_take_answer(child, message);
    }
    child->supervisor->review(child->supervisor);
}

static void on_exit_of_process(uv_process_t *process, int64_t status, int signal_number) {
    struct child *child = container_of(process, struct child, process);
    channel_drain(&child->channel);
    faults_read(child);
    child->ended = true;
    faults_explain_exit(child, (int)status, signal_number);
    child->supervisor->review(child->supervisor);
}

static void on_fault(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    struct child *child = poll->data;
    channel_drain(&child->channel);
    faults_read(child);
    child->supervisor->review(child->supervisor);
}

/* ---- Starting and freeing ---- */

/* Those that only the child needs are closed again afterwards. */
struct slots {
    int *fds;
    bool *temporary;
    size_t count;
    int error;
};

static void add_shared(struct slots *slots, const int *fds, size_t count) {
    memcpy(slots->fds + slots->count, fds, count * sizeof *fds);
    slots->count += count;
}

static void add_temporary(struct slots *slots, int fd) {
    if (fd < 0 && !slots->error)
        slots->error = -errno;
    slots->temporary[slots->count] = fd >= 0;
    slots->fds[slots->count++] = fd;
}

/* Returns the child's end, or -1 with errno set. */
static int open_fault_socket(struct child *child) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    child->fault_socket = ends[0];
    child->faults = must(malloc(sizeof *child->faults));
    int error = uv_poll_init(&child->supervisor->uv, child->faults, ends[0]);
    if (error) {
        free(child->faults);
        child->faults = NULL;
        close(ends[0]);
        close(ends[1]);
        errno = -error;
        return -1;
    }
    child->faults->data = child;
    uv_poll_start(child->faults, UV_READABLE, on_fault);
    return ends[1];
}

static int start_process(struct child *child, const struct descriptors *descriptors) {
    const struct snapshot *snapshot = child->snapshot;
    size_t most = SLOT_LISTS + descriptors->log_count + snapshot->config.module_count +
                  descriptors->listener_count;
    struct slots slots = {must(calloc(most, sizeof(int))), must(calloc(most, sizeof(bool))), 0, 0};
    add_temporary(&slots, open_fault_socket(child));
    add_shared(&slots, child->supervisor->relay, 2);
    add_shared(&slots, &child->supervisor->timetable, 1);
    add_shared(&slots, &child->supervisor->tickets, 1);
    add_temporary(&slots, open(snapshot->document_file, O_RDONLY | O_CLOEXEC));
    add_temporary(&slots, credentials_share(&snapshot->credentials));
    add_shared(&slots, descriptors->logs, descriptors->log_count);
    for (size_t i = 0; i < snapshot->config.module_count; i++)
        add_temporary(&slots, open(snapshot->copies[i], O_RDONLY | O_CLOEXEC));
    add_shared(&slots, descriptors->listeners, descriptors->listener_count);

    struct arena arena = {0};
    const char *listeners = must(
        arena_format(&arena, LISTENERS_MARK "%s%s", descriptors_listener_kinds(descriptors, &arena),
                     snapshot == child->supervisor->current ? REPEAT_MARK : ""));
    struct spawn spawn = {.flag = GENERATION_FLAG,
                          .argument = listeners,
                          .error_log = descriptors->error_log,
                          .slots = slots.fds,
                          .slot_count = slots.count,
                          .config = &child->snapshot->config,
                          .own_lines = child->snapshot->config.collectors,
                          .own_line_count = child->snapshot->config.collector_count,
                          .on_exit = on_exit_of_process};
    if (!slots.error)
        slots.error = spawn_self(&child->supervisor->uv, &child->process, &child->channel, &spawn);
    for (size_t i = 0; i < slots.count; i++)
        if (slots.temporary[i])
            close(slots.fds[i]);
    free(slots.fds);
    free(slots.temporary);
    arena_release(&arena);
    return slots.error;
}

struct child *child_spawn(struct supervisor *supervisor, struct snapshot *snapshot,
                          const struct descriptors *descriptors, struct diagnostics *diag) {
    struct child *child = must(malloc(sizeof *child));
    *child = (struct child){.supervisor = supervisor,
                            .snapshot = snapshot_keep(snapshot),
                            .channel = {.on_message = on_message, .closed = true},
                            .stage_ms = clock_ms(),
                            .step = "its own start"};
    list_append(&supervisor->children, &child->link);
    int error = start_process(child, descriptors);
    if (!error)
        return child;
    diag_add(diag, NOWHERE, "cannot start a generation from %s: %s", snapshot->folder,
             strerror(-error));
    child_free(child);
    return NULL;
}

static void free_handle(uv_handle_t *handle) {
    free(handle);
}

void child_free(struct child *child) {
    list_remove(&child->link);
    snapshot_release(child->snapshot);
    diag_free(&child->cause);
    buffer_free(&child->epitaph);
    json_decref(child->load_sample);
    if (child->faults) {
        uv_close((uv_handle_t *)child->faults, free_handle);
        close(child->fault_socket);
    }
    spawn_close(&child->process, &child->channel, child);
}
