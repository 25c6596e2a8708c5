/* Hands a new generation its descriptors, and listens for its messages, its faults and its exit. */
#include "supervisor/deploy/launch.h"

#include "base/clock.h"
#include "base/must.h"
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
    MAX_LISTED_BYTES = 256 << 10, /* of the requests in a load sample */
};

static void take_load_sample(struct child *child, json_t *sample) {
    /* The requests are passed on to other generations, and an oversized message ends an IPC socket.
     */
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

/* Records what a message says in the child, or passes it to the part that it concerns.
 * docs/internals/architecture.md lists the messages. */
static void on_generation_message(struct ipc_socket *ipc, json_t *message) {
    struct child *child = container_of(ipc, struct child, ipc);
    const char *text = json_text_at(message, "text");
    if (message_is(message, "alive")) {
        child->silent_ms = 0;
        child_note_pace(child, json_true_at(message, "is_paced"));
    } else if (message_is(message, "done")) {
        child_take_done(child, text);
    } else if (message_is(message, "load-sample")) {
        take_load_sample(child, message);
    } else if (message_is(message, "overview")) {
        /* A generation that keeps asking without reading the answers is broken. */
        if (child->ipc.output.size < MAX_UNREAD_BYTES)
            query_overview(child);
    } else if (message_is(message, "step")) {
        snprintf(child->step, sizeof child->step, "%s", text);
    } else if (message_is(message, "ready")) {
        failures_read_faults(child);
        snapshot_take_ready(child->snapshot, message);
        if (child->stage == CHILD_LOADING)
            child->lane_count = (uint32_t)json_integer_at(message, "lanes");
        advance_stage(child, CHILD_READY);
    } else if (message_is(message, "failed")) {
        child->failed = true;
        diag_add_lines(&child->cause, text);
        child_kill_within(child, EXIT_GRACE_MS);
    } else if (message_is(message, "serving") && !child->failed) {
        child->has_served = true;
        advance_stage(child, CHILD_SERVING);
    } else if (message_is(message, "retiring")) {
        advance_stage(child, CHILD_RETIRING);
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

static void on_exit_of_process(uv_process_t *process, int64_t status, int signal_number) {
    struct child *child = container_of(process, struct child, process);
    ipc_drain(&child->ipc);
    failures_read_faults(child);
    child->ended = true;
    failures_explain_exit(child, (int)status, signal_number);
    child->supervisor->review(child->supervisor);
}

static void on_fault(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    struct child *child = poll->data;
    ipc_drain(&child->ipc);
    failures_read_faults(child);
    child->supervisor->review(child->supervisor);
}

/* The descriptors that the child inherits, in order. A temporary one is opened for the child alone,
 * and closed here after the spawn. */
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
    child->fault_poll = must(malloc(sizeof *child->fault_poll));
    int error = uv_poll_init(&child->supervisor->uv, child->fault_poll, ends[0]);
    if (error) {
        free(child->fault_poll);
        child->fault_poll = NULL;
        close(ends[0]);
        close(ends[1]);
        errno = -error;
        return -1;
    }
    child->fault_poll->data = child;
    uv_poll_start(child->fault_poll, UV_READABLE, on_fault);
    return ends[1];
}

static int start_process(struct child *child, const struct descriptors *descriptors) {
    const struct snapshot *snapshot = child->snapshot;
    size_t most = SLOT_LISTS + descriptors->log_count + snapshot->config.module_count;
    size_t access_logs = snapshot->config.logs.access_file_count;
    struct slots slots = {must(calloc(most, sizeof(int))), must(calloc(most, sizeof(bool))), 0, 0};
    add_temporary(&slots, open_fault_socket(child));
    add_shared(&slots, &child->supervisor->timetable, 1);
    add_temporary(&slots, open(snapshot->document_file, O_RDONLY | O_CLOEXEC));
    add_shared(&slots, descriptors->logs + access_logs, descriptors->log_count - access_logs);
    for (size_t i = 0; i < snapshot->config.module_count; i++)
        add_temporary(&slots, open(snapshot->copies[i], O_RDONLY | O_CLOEXEC));

    struct spawn spawn = {.flag = GENERATION_FLAG,
                          .argument =
                              snapshot == child->supervisor->current ? REPEAT_MARK : NEW_MARK,
                          .error_log = descriptors->error_log,
                          .slots = slots.fds,
                          .slot_count = slots.count,
                          .config = &child->snapshot->config,
                          .own_lines = child->snapshot->config.collectors,
                          .own_line_count = child->snapshot->config.collector_count,
                          .on_exit = on_exit_of_process};
    if (!slots.error)
        slots.error = spawn_self(&child->supervisor->uv, &child->process, &child->ipc, &spawn);
    for (size_t i = 0; i < slots.count; i++)
        if (slots.temporary[i])
            close(slots.fds[i]);
    free(slots.fds);
    free(slots.temporary);
    return slots.error;
}

struct child *launch_generation(struct supervisor *supervisor, struct snapshot *snapshot,
                                const struct descriptors *descriptors, struct diagnostics *diag) {
    struct child *child = must(malloc(sizeof *child));
    *child = (struct child){.supervisor = supervisor,
                            .snapshot = snapshot_keep(snapshot),
                            .account = account_ids(&snapshot->config),
                            .ipc = {.on_message = on_generation_message, .closed = true},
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
