/* Runs a generation without a supervisor. Modules are loaded from their own paths, and crashes are
 * left to the debugger. */
#include "generation/single_process.h"

#include "base/log.h"
#include "generation/generation.h"
#include "ipc/stack_lines.h"
#include "os/activation.h"
#include "os/descriptors.h"
#include "os/listeners.h"
#include "os/process.h"
#include "os/runtime_dir.h"
#include "os/systemd.h"
#include "servlet/api/server_state.h"
#include "servlet/jobs/timetable.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

static void drain(uv_timer_t *timer) {
    struct generation *generation = container_of(timer->loop, struct generation, uv);
    generation_drain(generation, MODE_STOPPING, generation->config->lifecycle.graceful_timeout_ms);
}

static void begin_stop(struct generation *generation, const char *signal_name) {
    static uv_timer_t delay;
    int64_t delay_ms = generation->config->lifecycle.shutdown_delay_ms;
    if (delay_ms > 0)
        log_core(LEVEL_NOTICE, "stopping on SIG%s, in %" PRId64 " ms (GracefulShutdownDelay)",
                 signal_name, delay_ms);
    else
        log_core(LEVEL_NOTICE, "stopping on SIG%s, once the requests under way have ended",
                 signal_name);
    server_is_stopping = true;
    systemd_tell(SERVICE_STOPPING, "stopping");
    uv_timer_init(&generation->uv, &delay);
    uv_timer_start(&delay, drain, (uint64_t)delay_ms, 0);
}

static void on_signal(uv_signal_t *handle, int number) {
    struct generation *generation = container_of(handle->loop, struct generation, uv);
    if (signal_means_reload(number)) {
        log_core(LEVEL_WARN, "ignoring SIG%s: a server started with -X cannot reload",
                 sigabbrev_np(number));
    } else if (!server_is_stopping) {
        begin_stop(generation, sigabbrev_np(number));
    } else if (number != SIGWINCH) {
        generation_cut(generation);
    }
}

static void on_stuck(json_t *requests) {
    json_t *request;
    size_t index;
    json_array_foreach (requests, index, request) {
        bool is_task = is_job_task(request);
        log_core(LEVEL_WARN,
                 "[id %s] [%s%s] the %s is stuck (StuckThreshold) on thread %s; no stack: "
                 "with -X there is no supervisor to take one",
                 json_text_at(request, "id"), is_task ? "" : "route ",
                 json_text_at(request, "route"), is_task ? "task" : "handler",
                 json_text_at(request, "thread"));
    }
    json_decref(requests);
}

/* The network closes the listeners. `descriptors` still owns their socket files. */
static bool take_requests(struct generation *generation, struct descriptors *descriptors,
                          struct diagnostics *diag) {
    struct arena arena = {0};
    struct network_inputs inputs = {.listeners = descriptors->listeners,
                                    .listener_kinds =
                                        descriptors_listener_kinds(descriptors, &arena),
                                    .listener_count = descriptors->listener_count,
                                    .relay_send = -1,
                                    .relay_receive = -1};
    bool serves = generation_serve(generation, inputs, diag);
    for (size_t i = 0; i < descriptors->listener_count; i++)
        descriptors->listeners[i] = -1;
    arena_release(&arena);
    return serves;
}

static void serve(const struct config *config, struct descriptors *descriptors,
                  struct runtime_dir *runtime, struct diagnostics *diag) {
    struct generation generation = {
        .config = config, .number = 1, .tickets = -1, .monitor.on_stuck = on_stuck};
    struct operator_signals signals;
    generation.site.timetable = timetable_create();
    if (generation.site.timetable < 0) {
        diag_add(diag, NOWHERE, "cannot start: %s", strerror(errno));
        return;
    }
    bool loaded = tls_contexts_load(&generation.tls, config, diag) &&
                  process_switch_user(config, diag) && generation_init(&generation, diag) &&
                  generation_load(&generation, descriptors->logs, diag);
    if (loaded)
        generation_tune(&generation, NULL);
    if (loaded && take_requests(&generation, descriptors, diag)) {
        process_watch_signals(&signals, &generation.uv, on_signal, true);
        log_diagnostics(LEVEL_WARN, &config->warnings);
        listeners_announce(config);
        systemd_tell(SERVICE_READY, "serving, as one process");
        systemd_feed_watchdog(&generation.uv);
        if (config->notifier_count > 0)
            log_core(LEVEL_WARN, "with -X there are no alarms, so Notify sends nothing");
        if (config->centre_count > 0)
            log_core(LEVEL_WARN, "with -X no setting changes live, so ConfigCentre does nothing");
        if (!generation_wait(&generation)) {
            descriptors_close_listeners(descriptors);
            runtime_dir_release(runtime);
            _exit(0);
        }
    }
    generation_close(&generation);
    close(generation.site.timetable);
    if (diag->count == 0)
        log_core(LEVEL_NOTICE, "stopped");
    else if (config->logs.error_log.text)
        log_diagnostics(LEVEL_ERROR, diag);
}

void single_run(const struct config *config, struct diagnostics *diag) {
    struct runtime_dir runtime;
    struct descriptors descriptors;
    if (!activation_begin(diag) || !runtime_dir_claim(&runtime, config, diag))
        return;
    bool opened = descriptors_open(&descriptors, config, NULL, diag);
    activation_close();
    if (opened && descriptors_start_log(&descriptors, diag)) {
        serve(config, &descriptors, &runtime, diag);
        log_stop();
    }
    descriptors_close(&descriptors);
    runtime_dir_release(&runtime);
}
