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

#include <inttypes.h>

enum {
    GIVE_UP_MARGIN_MS =
        1000, /* handlers are asked to give up at most this long before the deadline */
    CUT_WAIT_MS = 50,
    CUT_WAITS = 20,
    PACED_CHECK_MS = 100,
};

static struct generation *generation_of(const uv_timer_t *timer) {
    return container_of(timer->loop, struct generation, uv);
}

/* ---- Starting ---- */

static void on_tick(uv_timer_t *timer) {
    struct generation *generation = generation_of(timer);
    int64_t due_ms = site_tick(&generation->site);
    if (generation->dispatch.mode == DISPATCH_SERVING)
        due_ms = earlier(due_ms, jobs_submit_due(&generation->site));
    due_ms = earlier(due_ms, monitor_tick(&generation->monitor, &generation->dispatch));
    dispatch_tidy(&generation->dispatch);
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

static void on_dispatch_progress(struct dispatch *dispatch) {
    notify(container_of(dispatch, struct generation, dispatch));
}

/* Requests come first, since they may submit tasks until the last has ended. */
static bool is_drained(struct generation *generation) {
    return dispatch_is_drained(&generation->dispatch) && jobs_drain(generation->site.jobs);
}

static void on_progress(uv_async_t *handle) {
    struct generation *generation = container_of(handle, struct generation, progress);
    if (generation->serving && is_drained(generation))
        uv_stop(&generation->uv);
}

static bool cannot_start(int error, struct diagnostics *diag) {
    return diag_add(diag, NOWHERE, "cannot start: %s", strerror(-error));
}

bool generation_init(struct generation *generation, struct diagnostics *diag) {
    generation->site.config = generation->config;
    generation->deadline_ms = generation->paced_deadline_ms = INT64_MAX;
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
    int error = collectors_open_logs(&generation->collectors, generation->config, logs);
    if (error)
        return cannot_start(error, diag);
    process_set_cloexec_on_all();
    if (!site_load(&generation->site, diag) || !site_start(&generation->site, diag))
        return false;
    dispatch_open(&generation->dispatch, &generation->site, on_dispatch_progress);
    generation->dispatch.is_held = true;
    return true;
}

void generation_serve(struct generation *generation) {
    monitor_open(&generation->monitor, &generation->site);
    jobs_open(&generation->site, notify, generation);
    generation->serving_since_ms = clock_ms();
    module_reports_open(generation);
    generation->serving = true;
    collectors_start(&generation->collectors, &generation->site);
    on_tick(&generation->tick);
    generation->dispatch.is_held = false;
}

/* ---- Draining ---- */

/* `argument` points to whether only the requests that are not paced are cut. */
static void log_cut(struct task *task, void *argument) {
    if (*(const bool *)argument && (task->is_background || request_of(task)->is_paced))
        return;
    bool running = task->state == TASK_RUNNING;
    const char *state = running ? "running" : "waiting";
    int64_t duration_ms = (clock_us() - (running ? task->started_us : task->submitted_us)) / 1000;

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

/* What has been asked to give up gets a moment, and only then is the process ended around it. */
static void on_cut_waited(uv_timer_t *timer) {
    struct generation *generation = generation_of(timer);
    if (generation->site.suspended > 0 || site_is_running(&generation->site) ||
        ++generation->waits_since_cut > CUT_WAITS)
        uv_stop(timer->loop);
}

void generation_cut(struct generation *generation) {
    if (generation->dispatch.mode == DISPATCH_CUTTING)
        return;
    site_visit(&generation->site, log_cut, &(bool){false});
    drain_give_up_us = paced_give_up_us = 0;
    jobs_close(generation->site.jobs);
    jobs_cancel(&generation->site, false);
    dispatch_set_mode(&generation->dispatch, DISPATCH_CUTTING);
    uv_timer_start(&generation->deadline, on_cut_waited, CUT_WAIT_MS, CUT_WAIT_MS);
    notify(generation);
}

static void start_deadline(struct generation *generation, uv_timer_cb callback, int64_t due_ms) {
    int64_t left_ms = due_ms - clock_ms();
    uv_update_time(&generation->uv);
    uv_timer_start(&generation->deadline, callback, left_ms > 0 ? (uint64_t)left_ms : 0, 0);
}

static void on_deadline(uv_timer_t *timer) {
    struct generation *generation = generation_of(timer);
    struct dispatch *dispatch = &generation->dispatch;
    if (clock_ms() + 1 >= generation->paced_deadline_ms || !dispatch_has_paced_requests(dispatch)) {
        generation_cut(generation);
        return;
    }

    if (dispatch->mode < DISPATCH_OVERDUE)
        site_visit(&generation->site, log_cut, &(bool){true});
    dispatch_set_mode(dispatch, DISPATCH_OVERDUE);
    start_deadline(generation, on_deadline,
                   earlier(clock_ms() + PACED_CHECK_MS, generation->paced_deadline_ms));
}

static void on_give_up_time(uv_timer_t *timer) {
    struct generation *generation = generation_of(timer);
    dispatch_set_mode(&generation->dispatch, DISPATCH_GIVING_UP);
    start_deadline(generation, on_deadline, generation->deadline_ms);
}

void generation_drain(struct generation *generation, int64_t timeout_ms, bool spares_paced) {
    dispatch_set_mode(&generation->dispatch, DISPATCH_DRAINING);
    jobs_cancel(&generation->site, true);
    notify(generation);
    if (timeout_ms == 0 || generation->dispatch.mode == DISPATCH_CUTTING)
        return;

    int64_t deadline_ms = clock_ms() + timeout_ms;
    int64_t give_up_ms = deadline_ms - earlier(timeout_ms / 10, GIVE_UP_MARGIN_MS);
    if (!spares_paced && deadline_ms < generation->paced_deadline_ms) {
        generation->paced_deadline_ms = deadline_ms;
        paced_give_up_us = earlier(paced_give_up_us, give_up_ms * 1000);
    }
    if (deadline_ms < generation->deadline_ms) {
        generation->deadline_ms = deadline_ms;
        drain_give_up_us = earlier(drain_give_up_us, give_up_ms * 1000);
        start_deadline(generation, on_give_up_time, give_up_ms);
    }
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

    log_flush();
    return drained;
}

void generation_close(struct generation *generation) {
    site_join(&generation->site);
    dispatch_close(&generation->dispatch);
    monitor_close(&generation->monitor);
    json_decref(generation->listed_routes);
    site_close(&generation->site);
    collectors_close_logs(&generation->collectors);
    if (generation->has_loop)
        close_loop(&generation->uv);
}
