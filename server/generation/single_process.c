/* Runs a front and a generation without a supervisor, over the same channels. Modules are loaded
 * from their own paths, and crashes are left to the debugger. */
#include "generation/single_process.h"

#include "base/heap.h"
#include "base/log.h"
#include "base/must.h"
#include "base/private_fds.h"
#include "front/configs.h"
#include "front/exchange/log_files.h"
#include "front/front.h"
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

static struct front_main front = {.tickets = -1};

/* The generation's drain ends when its channels do. */
static void on_front_progress(struct front_main *self) {
    static bool has_given_up;
    if (has_given_up || !front_is_drained(self))
        return;
    has_given_up = true;
    front_give_up(self, 0, true);
}

static json_t *report_front(void) {
    return front_report(&front);
}

static void drain(uv_timer_t *timer) {
    struct generation *generation = container_of(timer->loop, struct generation, uv);
    front_stop(&front);
    generation_drain(generation, generation->config->lifecycle.graceful_timeout_ms, false);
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
    front_set_mode(&front, FRONT_ANNOUNCED, NULL);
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
        front_set_mode(&front, FRONT_CUTTING, NULL);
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

static bool connect_halves(struct generation *generation, struct diagnostics *diag) {
    size_t count = front.front.loop_count, made = 0;
    union channel_files *ends = must(calloc(2 * count, sizeof *ends));
    int error = 0;
    while (made < count && !(error = channel_create(&ends[made], &ends[count + made],
                                                    board_bytes(generation->site.lane_count))))
        made++;

    bool is_connected = dispatch_connect(&generation->dispatch, ends + count, made, diag);
    if (made == count)
        is_connected &= front_connect(&front, generation->number, getpid(), ends, diag);
    for (size_t i = 0; error && i < made; i++)
        channel_files_close(ends[i]);
    free(ends);
    return error ? diag_add(diag, NOWHERE, "cannot start: %s", strerror(-error)) : is_connected;
}

/* Takes `setup` if it succeeds. `descriptors` goes on owning the listeners' socket files. */
static bool take_requests(struct generation *generation, struct front_config *setup,
                          struct descriptors *descriptors, struct diagnostics *diag) {
    size_t loop_count = io_thread_count(generation->config);
    front.on_progress = on_front_progress;
    if (!front_open(&front, &generation->uv, loop_count, diag) ||
        !front_config_open(setup, descriptors->logs, descriptors->listeners, loop_count, diag) ||
        !connect_halves(generation, diag))
        return false;

    for (size_t i = 0; i < descriptors->listener_count; i++) {
        private_fd_close(descriptors->listeners[i]);
        descriptors->listeners[i] = -1;
    }
    generation_tune(generation, NULL);
    generation_serve(generation);
    front_switch(&front, generation->number, setup);
    return true;
}

static void serve(const struct config *config, struct descriptors *descriptors,
                  struct runtime_dir *runtime, struct diagnostics *diag) {
    struct generation generation = {
        .config = config, .number = 1, .report_front = report_front, .monitor.on_stuck = on_stuck};
    struct operator_signals signals;
    generation.site.timetable = timetable_create();
    if (generation.site.timetable < 0) {
        diag_add(diag, NOWHERE, "cannot start: %s", strerror(errno));
        return;
    }
    struct front_config *setup = front_config_new();
    setup->config = config;
    heap_prepare();
    threads_expect_many();
    if (tls_contexts_load(&setup->tls, config, diag) && process_switch_user(config, diag) &&
        generation_init(&generation, diag) &&
        generation_load(&generation, descriptors->logs + config->logs.access_file_count, diag) &&
        take_requests(&generation, setup, descriptors, diag)) {
        setup = NULL;
        process_watch_signals(&signals, &generation.uv, on_signal, true);
        log_diagnostics(LEVEL_WARN, &config->warnings);
        listeners_announce(config);
        systemd_tell(SERVICE_READY, "serving, as one process");
        systemd_feed_watchdog(&generation.uv);
        if (config->notifier_count > 0)
            log_core(LEVEL_WARN, "with -X there are no alarms, so Notify sends nothing");
        if (config->centre_count > 0)
            log_core(LEVEL_WARN, "with -X no setting changes live, so ConfigCentre does nothing");
        bool is_drained = generation_wait(&generation);
        while (!front_is_drained(&front) && uv_run(&generation.uv, UV_RUN_ONCE) && is_drained)
            continue;
        if (!is_drained) {
            log_files_flush();
            descriptors_close_listeners(descriptors);
            runtime_dir_release(runtime);
            _exit(0);
        }
    }

    front_config_free(setup);
    front_close(&front);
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
