/* Starts a generation, runs its periodic tick, and drains it within a deadline. */
#include "generation/generation.h"

#include "base/clock.h"
#include "base/uv_loop.h"
#include "config/features/executors/layers.h"
#include "generation/report/for_modules.h"
#include "os/forks.h"
#include "os/process.h"
#include "servlet/jobs/job_task.h"
#include "servlet/lifecycle.h"
#include "servlet/request/request_log.h"
#include "tls/tickets.h"

#include <inttypes.h>

enum {
    GIVE_UP_MARGIN_MS =
        1000, /* handlers are asked to give up at most this long before the deadline */
    CUT_WAIT_MS = 50,
    MAX_EXTENSION_MS = 60000,
};

static struct generation *generation_of(const uv_timer_t *timer) {
    return container_of(timer->loop, struct generation, uv);
}

/* ---- Starting ---- */

static void renew_tickets(struct generation *generation) {
    if (generation->tls.first)
        tickets_renew(generation->tickets, clock_ms());
}

static void on_tick(uv_timer_t *timer) {
    struct generation *generation = generation_of(timer);
    int64_t due_ms = site_tick(&generation->site);
    if (generation->network.mode == MODE_SERVING)
        due_ms = earlier(due_ms, jobs_submit_due(&generation->site));
    renew_tickets(generation);
    due_ms = earlier(
        due_ms, monitor_tick(&generation->monitor, (int64_t)generation->network.open_connections));
    uv_timer_start(timer, on_tick, due_ms > 1 ? (uint64_t)due_ms : 1, 0);
}

/* Returns whether anything differs from the executor's present settings. */
static bool take_live(struct executor_settings *settings, const json_t *values) {
    const struct directive *row;
    bool differs = false;
    for (size_t i = 0; (row = setting_row(i)); i++) {
        if (!json_object_get(values, row->name))
            continue;
        differs |= setting_value(settings, row) != json_integer_at(values, row->name);
        *setting_slot(settings, row) = json_integer_at(values, row->name);
    }
    return differs;
}

void generation_tune(struct generation *generation, const json_t *live) {
    struct site *site = &generation->site;
    for (size_t i = 0; i < generation->config->executor_count; i++) {
        struct executor_settings settings;
        bool has_started = site_executor_settings(site, i, &settings);
        if (!take_live(&settings, json_array_get(live, i)) && has_started)
            continue;
        site_set_executor(site, i, &settings);
        if (generation->serving) /* its samples were taken under the old settings */
            generation->monitor.advisors[i] = (struct advisor){0};
    }
    if (generation->serving)
        on_tick(&generation->tick);
}

static void notify(void *argument) {
    uv_async_send(&((struct generation *)argument)->progress);
}

/* Requests come first, since they may submit tasks until the last has ended. */
static bool is_drained(struct generation *generation) {
    return network_is_drained(&generation->network) && jobs_drain(generation->site.jobs);
}

static void on_progress(uv_async_t *handle) {
    struct generation *generation = container_of(handle, struct generation, progress);
    bool drained = generation->serving && is_drained(generation);
    if (generation->on_progress)
        generation->on_progress(generation);
    if (drained)
        uv_stop(&generation->uv);
}

static bool cannot_start(int error, struct diagnostics *diag) {
    return diag_add(diag, NOWHERE, "cannot start: %s", strerror(-error));
}

bool generation_init(struct generation *generation, struct diagnostics *diag) {
    generation->site.config = generation->config;
    forks_prepare();
    process_stop_ignoring_signals();
    int error = uv_loop_init(&generation->uv);
    generation->has_loop = !error;
    if (error)
        return cannot_start(error, diag);
    uv_timer_init(&generation->uv, &generation->tick);
    uv_timer_init(&generation->uv, &generation->deadline);
    error = uv_async_init(&generation->uv, &generation->progress, on_progress);
    return !error || cannot_start(error, diag);
}

bool generation_load(struct generation *generation, const int *logs, struct diagnostics *diag) {
    int error = access_logs_open(&generation->logs, generation->config, logs);
    if (error)
        return cannot_start(error, diag);
    process_set_cloexec_on_all();
    return site_load(&generation->site, diag) && site_start(&generation->site, diag);
}

bool generation_serve(struct generation *generation, struct network_inputs inputs,
                      struct diagnostics *diag) {
    inputs.site = &generation->site;
    inputs.logs = &generation->logs;
    inputs.tls = &generation->tls;
    inputs.notify = notify;
    inputs.argument = generation;
    renew_tickets(generation);
    tls_contexts_warn_of_expiry(&generation->tls);
    monitor_open(&generation->monitor, &generation->site);
    jobs_open(&generation->site, notify, generation);
    generation->serving_since_ms = clock_ms();
    module_reports_open(generation);
    generation->serving = network_start(&generation->network, &inputs, diag);
    if (!generation->serving) {
        module_reports_close();
        return false;
    }
    collectors_start(&generation->collectors, &generation->site, generation->logs.writers);
    on_tick(&generation->tick);
    return true;
}

/* ---- Draining ---- */

static void ask_to_give_up(struct task *task, void *argument) {
    (void)argument;
    if (!task->is_background)
        request_of(task)->give_up |= GIVE_UP_DRAIN_ENDS;
}

static void log_cut(struct task *task, void *argument) {
    bool running = task->state == TASK_RUNNING;
    const char *state = running ? "running" : "waiting";
    int64_t duration_ms = (clock_us() - (running ? task->started_us : task->submitted_us)) / 1000;
    (void)argument;
    if (task->is_background) {
        job_task_log(job_task_of(task), LEVEL_ERROR, "cut after %s for %" PRId64 " ms", state,
                     duration_ms);
        return;
    }
    const struct eg_request *request = request_as_submitted(request_of(task));
    request_log(request, LEVEL_ERROR, "cut after %s for %" PRId64 " ms: %s %s%s", state,
                duration_ms, request->method, request->target,
                task->timed_out ? "; its client has had a 504" : "");
}

/* Keeps waiting while connections keep closing, which takes a while for thousands. */
static void on_cut_waited(uv_timer_t *timer) {
    struct generation *generation = generation_of(timer);
    int64_t open = generation->network.open_connections + generation->network.detached_exchanges;
    if (open == generation->open_at_last_look &&
        (generation->site.suspended > 0 || site_is_running(&generation->site)))
        uv_stop(timer->loop);
    generation->open_at_last_look = open;
}

void generation_cut(struct generation *generation) {
    int64_t open = generation->network.open_connections;
    if (generation->network.mode == MODE_CUTTING)
        return;
    if (open > 0)
        log_core(LEVEL_WARN, "the drain is over; cutting the connections that are left: %" PRId64,
                 open);
    site_visit(&generation->site, log_cut, NULL);
    jobs_close(generation->site.jobs);
    jobs_cancel(&generation->site, false);
    network_set_mode(&generation->network, MODE_CUTTING);
    uv_timer_start(&generation->deadline, on_cut_waited, CUT_WAIT_MS, CUT_WAIT_MS);
}

static void on_deadline(uv_timer_t *timer) {
    struct generation *generation = generation_of(timer);
    if (!generation->on_deadline_extended || !network_waits_to_move(&generation->network) ||
        clock_ms() > generation->deadline_ms + MAX_EXTENSION_MS) {
        generation_cut(generation);
        return;
    }
    generation->on_deadline_extended();
    uv_timer_start(timer, on_deadline, CUT_WAIT_MS, 0);
}

static void on_give_up_time(uv_timer_t *timer) {
    struct generation *generation = generation_of(timer);
    int64_t left_ms = generation->deadline_ms - clock_ms();
    network_ask_to_give_up(&generation->network);
    site_visit(&generation->site, ask_to_give_up, NULL);
    uv_timer_start(timer, on_deadline, left_ms > 0 ? (uint64_t)left_ms : 0, 0);
}

void generation_drain(struct generation *generation, enum network_mode mode, int64_t timeout_ms) {
    int64_t deadline_ms = clock_ms() + timeout_ms;
    network_set_mode(&generation->network, mode);
    jobs_cancel(&generation->site, true);
    if (timeout_ms == 0 || generation->network.mode == MODE_CUTTING ||
        (generation->deadline_ms && generation->deadline_ms <= deadline_ms))
        return;
    generation->deadline_ms = deadline_ms;
    int64_t until_give_up_ms = timeout_ms - earlier(timeout_ms / 10, GIVE_UP_MARGIN_MS);
    drain_give_up_us = earlier(drain_give_up_us, clock_us() + until_give_up_ms * 1000);
    uv_update_time(&generation->uv);
    uv_timer_start(&generation->deadline, on_give_up_time, (uint64_t)until_give_up_ms, 0);
}

bool generation_wait(struct generation *generation) {
    uv_run(&generation->uv, UV_RUN_DEFAULT);
    module_reports_close(); /* first, since a task's done may ask for a report */
    if (generation->serving)
        jobs_await_dones(generation->site.jobs);
    bool drained = !generation->serving || is_drained(generation);
    if (!drained)
        log_core(LEVEL_NOTICE,
                 "ending with a handler or a task still running, so no fini or stop is called");
    drained &= collectors_finish(&generation->collectors);
    access_logs_flush(&generation->logs);
    log_flush();
    return drained;
}

void generation_close(struct generation *generation) {
    site_join(&generation->site);
    network_close(&generation->network);
    tls_contexts_free(&generation->tls);
    monitor_close(&generation->monitor);
    site_close(&generation->site);
    access_logs_close(&generation->logs);
    if (generation->has_loop)
        close_loop(&generation->uv);
}
