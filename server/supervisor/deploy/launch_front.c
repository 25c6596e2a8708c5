/* Spawns a front, and listens for its messages and its exit. */
#include "supervisor/deploy/launch_front.h"

#include "base/clock.h"
#include "base/must.h"
#include "ipc/protocol.h"
#include "os/process.h"
#include "supervisor/children/failures.h"
#include "supervisor/spawn/spawn.h"
#include "supervisor/status/queries.h"

#include <stdlib.h>

static void on_front_message(struct ipc_socket *ipc, json_t *message) {
    struct front_child *front = container_of(ipc, struct front_child, child.ipc);
    struct supervisor *supervisor = front->child.supervisor;
    struct child *generation =
        find_generation(supervisor, (unsigned)json_integer_at(message, "generation"));
    if (message_is(message, "alive")) {
        front->child.silent_ms = 0;
        front->connections = json_integer_at(message, "connections");
    } else if (message_is(message, "done")) {
        front_child_take_done(front, json_text_at(message, "text"));
    } else if (message_is(message, "failed")) {
        front->child.failed = true;
        diag_add_lines(&front->child.cause, json_text_at(message, "text"));
        child_kill_within(&front->child, EXIT_GRACE_MS);
    } else if (message_is(message, "answer")) {
        json_decref(front->last_answer);
        front->last_answer = json_incref(json_object_get(message, "body"));
        queries_take_answer(&front->child, message);
    } else if (message_is(message, "damaged") && generation) {
        failures_explain_damage(generation);
    } else if (message_is(message, "lost") && generation) {
        failures_note_lost_channel(generation);
    } else if (message_is(message, "drained") && front->child.stage == CHILD_RETIRING) {
        front->child.stage = CHILD_CLOSING;
        child_kill_within(&front->child,
                          front->child.snapshot->config.lifecycle.graceful_timeout_ms +
                              EXIT_GRACE_MS);
    }
    supervisor->review(supervisor);
}

static void on_exit_of_process(uv_process_t *process, int64_t status, int signal_number) {
    struct child *child = container_of(process, struct child, process);
    ipc_drain(&child->ipc);
    child->ended = true;
    failures_explain_exit(child, (int)status, signal_number);
    child->supervisor->review(child->supervisor);
}

static int start_process(struct front_child *front, int error_log) {
    struct child *child = &front->child;
    char loop_count[24];
    snprintf(loop_count, sizeof loop_count, "%zu", front->loop_count);
    struct spawn spawn = {.flag = FRONT_FLAG,
                          .argument = loop_count,
                          .error_log = error_log,
                          .config = &child->snapshot->config,
                          .on_exit = on_exit_of_process};
    return spawn_self(&child->supervisor->uv, &child->process, &child->ipc, &spawn);
}

struct front_child *launch_front(struct supervisor *supervisor, struct snapshot *snapshot,
                                 const struct descriptors *descriptors, unsigned serial,
                                 struct diagnostics *diag) {
    struct front_child *front = must(malloc(sizeof *front));
    *front = (struct front_child){.child = {.supervisor = supervisor,
                                            .snapshot = snapshot_keep(snapshot),
                                            .is_front = true,
                                            .account = account_ids(&snapshot->config),
                                            .ipc = {.on_message = on_front_message},
                                            .stage_ms = clock_ms(),
                                            .step = "the front's start"},
                                  .loop_count = io_thread_count(&snapshot->config)};
    list_init(&front->links);
    list_append(&supervisor->fronts, &front->child.link);
    int error = start_process(front, descriptors->error_log);
    if (error) {
        diag_add(diag, NOWHERE, "cannot start a front: %s", strerror(-error));
        front_child_free(front);
        return NULL;
    }
    front_child_load(front, snapshot, descriptors, serial);
    return front;
}
