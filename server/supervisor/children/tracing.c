/* Runs one tracer process. It runs as the child's user, because it parses files that a damaged
 * process names, and root without CAP_SYS_PTRACE could not read another user's process anyway. */
#include "supervisor/children/tracing.h"

#include "base/must.h"
#include "ipc/protocol.h"
#include "supervisor/spawn/spawn.h"

#include <stdlib.h>

struct trace {
    struct child *child;
    json_t *threads;
    trace_callback *done;
    void *argument;
    uv_process_t process;
    struct ipc_socket ipc;
    uv_timer_t timeout;
    const char *problem; /* for the threads that get no answer */
};

static void on_timer_closed(uv_handle_t *handle) {
    struct trace *trace = container_of(handle, struct trace, timeout);
    struct supervisor *supervisor = trace->child->supervisor;
    json_t *thread;
    size_t index;
    json_array_foreach (trace->threads, index, thread) {
        json_object_del(thread, "registers");
        if (!json_object_get(thread, "frames") && !json_object_get(thread, "problem"))
            json_object_set_new(thread, "problem", json_text(trace->problem));
    }
    trace->done(trace->child, trace->threads, trace->argument);
    trace->child->traces--;
    json_decref(trace->threads);
    spawn_close(&trace->process, &trace->ipc, trace);
    supervisor->review(supervisor);
}

static void on_message(struct ipc_socket *ipc, json_t *message) {
    struct trace *trace = container_of(ipc, struct trace, ipc);
    json_t *result;
    size_t index;
    json_array_foreach (json_object_get(message, "threads"), index, result) {
        json_object_update_missing(json_array_get(trace->threads, index), result);
    }
}

static void on_exit_of_process(uv_process_t *process, int64_t status, int signal_number) {
    (void)status, (void)signal_number;
    struct trace *trace = container_of(process, struct trace, process);
    ipc_drain(&trace->ipc);
    uv_close((uv_handle_t *)&trace->timeout, on_timer_closed);
}

static void on_timeout(uv_timer_t *timer) {
    struct trace *trace = container_of(timer, struct trace, timeout);
    trace->problem = "taking it took too long";
    uv_process_kill(&trace->process, SIGKILL);
}

void tracing_start(struct child *child, json_t *threads, trace_callback *done, void *argument) {
    struct trace *trace = must(malloc(sizeof *trace));
    struct supervisor *supervisor = child->supervisor;
    *trace = (struct trace){.child = child,
                            .threads = threads,
                            .done = done,
                            .argument = argument,
                            .ipc = {.on_message = on_message},
                            .problem = "the tracer failed"};
    child->traces++;
    uv_timer_init(&supervisor->uv, &trace->timeout);
    struct spawn spawn = {.flag = TRACER_FLAG,
                          .error_log = supervisor->current ? supervisor->descriptors.error_log
                                                           : STDERR_FILENO,
                          .account = &child->account,
                          .config = &child->snapshot->config,
                          .on_exit = on_exit_of_process};
    if (spawn_self(&supervisor->uv, &trace->process, &trace->ipc, &spawn) != 0) {
        trace->problem = "no tracer process could be started";
        uv_close((uv_handle_t *)&trace->timeout, on_timer_closed);
        return;
    }
    ipc_send(&trace->ipc, json_pack("{s:i, s:O}", "pid", child->process.pid, "threads", threads));
    uv_timer_start(&trace->timeout, on_timeout, TRACE_TIMEOUT_MS, 0);
}
