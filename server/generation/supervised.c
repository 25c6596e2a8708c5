/* The generation's end of the IPC socket to the supervisor, and its drain after a crash. */
#include "generation/supervised.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/heap.h"
#include "base/must.h"
#include "generation/crash.h"
#include "generation/generation.h"
#include "generation/inherited.h"
#include "generation/report/for_modules.h"
#include "generation/report/load_sample.h"
#include "generation/report/report.h"
#include "generation/report/running_tasks.h"
#include "ipc/ipc_socket.h"
#include "ipc/pool_limits.h"
#include "ipc/protocol.h"
#include "os/process.h"
#include "servlet/api/server_state.h"
#include "servlet/jobs/job_task.h"
#include "servlet/jobs/module_pools.h"
#include "servlet/lifecycle.h"
#include "servlet/pipeline/chain.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    LISTED_WHILE_DRAINING = 20, /* requests */
    LOG_WAIT_MS = 1000,
};

/* Static, since a module's thread may crash or log after main has returned. */
static struct {
    struct inherited inherited;

    struct generation generation;
    struct ipc_socket ipc;
    struct diagnostics diag;
    uv_timer_t heartbeat;
    uv_async_t crash_wakeup;
    uv_signal_t limit, interrupt;
    int64_t reported_sweep_ms;
    struct executor_stats *last_sample_stats; /* for load_sample_take */
    bool was_at_rest;
} self;

static void say(const char *type) {
    ipc_send(&self.ipc, message_new(type));
}

static void announce(const char *step) {
    ipc_send(&self.ipc, message_with_text("step", step));
}

/* ---- While serving ---- */

static void ask_overview(void) {
    say("overview");
}

static void send_load_sample(void) {
    struct generation *generation = &self.generation;
    json_t *executors = load_sample_take(&generation->site, self.last_sample_stats);
    bool is_at_rest = json_object_size(executors) == 0,
         must_send = !is_at_rest || !self.was_at_rest;
    json_t *message = json_pack("{s:s, s:o}", "type", "load-sample", "executors", executors);
    self.was_at_rest = is_at_rest;
    if (generation->dispatch.mode != DISPATCH_SERVING)
        json_object_set_new(
            message, "requests",
            running_tasks_oldest(&generation->site, LISTED_WHILE_DRAINING, generation->number));
    if (must_send)
        ipc_send(&self.ipc, json_incref(message));
    json_decref(message);
}

static void on_stuck(json_t *requests) {
    ipc_send(&self.ipc, json_pack("{s:s, s:o}", "type", "stuck", "requests", requests));
}

/* The fronts are told first, since they take back the requests that are cancelled here. */
static void on_crash(uv_async_t *handle) {
    (void)handle;
    struct generation *generation = &self.generation;
    int64_t timeout_ms = generation->config->lifecycle.crash_drain_timeout_ms;
    if (!generation->serving) {
        uv_stop(&generation->uv);
        return;
    }
    dispatch_report_crash(&generation->dispatch);
    generation_drain(generation,
                     timeout_ms > LEAST_CRASH_DRAIN_MS ? timeout_ms : LEAST_CRASH_DRAIN_MS, false);
    site_halt(&generation->site);
    for (struct crashed_work *crashed_work; (crashed_work = crash_take_work());) {
        if (crashed_work->task)
            job_task_abandon(crashed_work->task);
        else
            chain_abandon(crashed_work->request);
    }
}

/* Call this before anything that allocates, since the crashed thread may hold malloc's lock. The
 * supervisor's answer to the crash can arrive before `crash_wakeup` does. */
static void handle_pending_crash(void) {
    if (crash_has_work_to_abandon())
        on_crash(&self.crash_wakeup);
}

static void on_heartbeat(uv_timer_t *timer) {
    (void)timer;
    handle_pending_crash();
    int64_t swept_ms = dispatch_oldest_sweep_ms(&self.generation.dispatch);
    if (!crash_has_happened())
        heap_tick();
    if (self.ipc.output.size > 0)
        return;
    if (swept_ms > self.reported_sweep_ms)
        ipc_send(&self.ipc, json_pack("{s:s, s:b}", "type", "alive", "is_paced",
                                      dispatch_has_paced_requests(&self.generation.dispatch)));
    self.reported_sweep_ms = swept_ms;
    send_load_sample();
}

/* Ctrl-C and `pkill` reach every process, so the supervisor decides whether this is a stop. */
static void on_signal(uv_signal_t *handle, int number) {
    (void)handle;
    ipc_send(&self.ipc, message_with_text("signalled", sigabbrev_np(number)));
}

/* A deploy that could only answer 503 is refused. A restart after a crash is not, since no other
 * generation is serving. */
static bool has_workers(struct site *site) {
    for (size_t i = 0; !site->is_repeat && i < site->config->executor_count; i++) {
        if (site->executors[i] && executor_settings(site->executors[i]).min_spare_threads > 0 &&
            site_executor_stats(site, i).threads == 0)
            return diag_add(&self.diag, NOWHERE,
                            "executor \"%s\" cannot start any thread; check the limits on "
                            "processes and memory, and ThreadStackSize",
                            executor_name(site->executors[i]));
    }
    return true;
}

static void serve(const json_t *message) {
    struct generation *generation = &self.generation;
    prctl(PR_SET_PDEATHSIG, 0); /* from now on it has requests to finish, even alone */
    generation->number = (unsigned)json_integer_at(message, "number");
    self.last_sample_stats =
        must(calloc(generation->config->executor_count, sizeof *self.last_sample_stats));
    generation_tune(generation, json_object_get(message, "settings"));
    crash_set_wakeup(&self.crash_wakeup);
    /* A crash before the wakeup was set ends the process without a drain. */
    if (crash_has_happened() || self.diag.count > 0 || !has_workers(&generation->site)) {
        uv_stop(&generation->uv);
        return;
    }
    generation_serve(generation);
    uv_timer_start(&self.heartbeat, on_heartbeat, HEARTBEAT_MS, HEARTBEAT_MS);
    say("serving");
}

/* A channel that fails is closed, so its front reports this generation as lost. */
static void connect_front(const json_t *message) {
    struct generation *generation = &self.generation;
    struct diagnostics late = {0}, *diag = generation->serving ? &late : &self.diag;
    struct ipc_files files = ipc_take_files(&self.ipc, message);
    if (files.has_lost_one) {
        diag_add(diag, NOWHERE, "no file descriptors are left for the channels; raise their limit");
    } else {
        dispatch_connect(&generation->dispatch, (const void *)files.each,
                         files.count / CHANNEL_FILES, diag);
        files.count = 0;
    }
    ipc_files_close(&files);
    log_diagnostics(LEVEL_ERROR, &late);
    diag_free(&late);
}

static void reopen_logs(const json_t *message) {
    struct ipc_files files = ipc_take_files(&self.ipc, message);
    bool has_all = !files.has_lost_one && files.count == 1 + self.generation.collectors.log_count;
    if (has_all)
        log_redirect(files.each[0], (enum log_level)self.generation.config->logs.level);
    for (size_t i = 1; has_all && i < files.count; i++)
        dup3(files.each[i], self.inherited.logs[i - 1], O_CLOEXEC);
    ipc_files_close(&files);
    ipc_send(
        &self.ipc,
        message_with_text(
            "done", has_all ? "" : "a generation has no file descriptors left for its logs\n"));
}

static void drain(bool is_stop, bool at_once) {
    struct generation *generation = &self.generation;
    if (is_stop)
        server_is_stopping = true;

    if (!generation->serving)
        uv_stop(&generation->uv);
    else if (at_once)
        generation_cut(generation);
    else
        generation_drain(generation, generation->config->lifecycle.graceful_timeout_ms, !is_stop);
}

static void answer(const json_t *question) {
    const char *about = json_text_at(question, "about");
    json_t *body =
        strcmp(about, "status") == 0 ? report_for_supervisor(&self.generation) : json_object();
    if (strcmp(about, "requests") == 0)
        json_object_set_new(body, "requests", running_tasks_list(&self.generation.site, false));
    ipc_send(&self.ipc, json_pack("{s:s, s:O, s:o}", "type", "answer", "id",
                                  json_object_get(question, "id"), "body", body));
}

static void on_message(struct ipc_socket *ipc, json_t *message) {
    (void)ipc;
    if (message_is(message, "serve")) {
        serve(message);
    } else if (message_is(message, "connect")) {
        connect_front(message);
    } else if (message_is(message, "reopen")) {
        reopen_logs(message);
    } else if (message_is(message, "retire")) {
        drain(false, false);
    } else if (message_is(message, "announce-stop")) {
        server_is_stopping = true;
    } else if (message_is(message, "stop")) {
        drain(true, false);
    } else if (message_is(message, "stop-now")) {
        drain(true, true);
    } else if (message_is(message, "settings") && self.generation.serving) {
        generation_tune(&self.generation, json_object_get(message, "settings"));
    } else if (message_is(message, "ask") && self.generation.serving) {
        answer(message);
    } else if (message_is(message, "overview")) {
        module_reports_take_overview(message);
    }
}

/* The supervisor has an earlier deadline, but the supervisor may be gone by then. */
static void end_at_the_latest(void) {
    int64_t timeout_ms = self.generation.config->lifecycle.graceful_timeout_ms;
    if (timeout_ms > 0)
        alarm((unsigned)(timeout_ms / 1000) + 10);
}

/* The supervisor is told, since it may live on: a module may have shut the socket by mistake. */
static void on_end(struct ipc_socket *ipc) {
    (void)ipc;
    say("retiring");
    log_core(LEVEL_WARN,
             "the supervisor has gone; stopping once the requests under way have ended");
    drain(true, false);
    end_at_the_latest();
}

/* ---- Starting and ending ---- */

/* The supervisor made the IPC socket. getppid would name another process if it has been killed. */
static pid_t find_supervisor(void) {
    struct ucred maker = {0};
    getsockopt(SLOT_IPC, SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){sizeof maker});
    return maker.pid;
}

/* The supervisor logs the cause, since a write to the log from here could block. */
static void end_without_memory(void) {
    _exit(EXIT_OUT_OF_MEMORY);
}

/* A change of user resets both settings. */
static bool tie_to_supervisor(pid_t supervisor) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  /* or an init that hangs would never end */
    prctl(PR_SET_PTRACER, supervisor); /* lets the supervisor's tracers attach, under Yama */
    return getppid() == supervisor;
}

static bool load(void) {
    struct generation *generation = &self.generation;
    generation->site.module_files = self.inherited.module_files;
    generation->site.timetable = SLOT_TIMETABLE;
    generation->site.announce = announce;
    generation->monitor.on_stuck = on_stuck;

    generation->ask_overview = ask_overview;
    uv_timer_init(&generation->uv, &self.heartbeat);
    uv_async_init(&generation->uv, &self.crash_wakeup, on_crash);
    int error = log_start(STDERR_FILENO, (enum log_level)generation->config->logs.level);
    if (error)
        return diag_add(&self.diag, NOWHERE, "cannot start the log: %s", strerror(-error));
    crash_watch(SLOT_FAULTS, generation->config->lifecycle.crash_drain_timeout_ms);
    if (!generation_load(generation, self.inherited.logs, &self.diag))
        return false;
    crash_catch_exit();
    uv_signal_init(&generation->uv, &self.limit);
    uv_signal_init(&generation->uv, &self.interrupt);
    process_handle_signal(&self.limit, on_signal, SIGTERM);
    process_handle_signal(&self.interrupt, on_signal, SIGINT);
    return true;
}

/* What the supervisor must know about the type of each Notify or ConfigCentre line. */
static json_t *describe_types(const struct site *site, const struct binding *bindings,
                              size_t count) {
    json_t *types = json_array();
    for (size_t i = 0; i < count; i++) {
        const struct plugin_type *type = &bindings[i].type;
        json_t *entry = json_object();
        if (type->row) {
            bool is_centre = type->kind == PLUGIN_CENTRE;
            json_put_integer(entry, "module", type->module - site->modules);
            json_put_integer(entry, is_centre ? "every_ms" : "per_minute",
                             is_centre ? type->centre->every_ms : type->notifier->per_minute);
        }
        json_array_append_new(types, entry);
    }
    return types;
}

/* Waits for the log, or the supervisor's "is serving" would overtake what start and init have
 * logged. A log that stalls must not use up StartTimeout, nor keep clients waiting after a
 * crash. */
static void await_log(const struct site *site, int64_t begun_ms) {
    int64_t left_ms = site->config->lifecycle.start_timeout_ms - (clock_ms() - begun_ms);
    if (!site->is_repeat && left_ms > 0)
        log_wait(earlier(left_ms / 10, LOG_WAIT_MS));
}

static void say_ready(void) {
    json_t *pools = json_array();
    for (size_t i = 0; i < self.generation.config->executor_count; i++) {
        const struct module_pool *pool = &self.generation.site.pools[i];
        json_array_append_new(pools,
                              pool->module ? pool_limits_to_json(&pool->limits) : json_null());
    }
    const struct site *site = &self.generation.site;
    ipc_send(&self.ipc,
             json_pack("{s:s, s:I, s:o, s:{s:o, s:o}}", "type", "ready", "lanes",
                       (json_int_t)site->lane_count, "pools", pools, "types", "notifiers",
                       describe_types(site, site->bindings.notifiers, site->config->notifier_count),
                       "centres",
                       describe_types(site, site->bindings.centres, site->config->centre_count)));
}

/* The loop no longer runs, so this waits for the supervisor to read what is left. */
static void say_last(json_t *message) {
    ipc_send(&self.ipc, message);
    ipc_flush(&self.ipc);
}

static json_t *failure(void) {
    const char *lines = self.diag.lines.data;
    return message_with_text("failed", lines ? lines : "out of memory\n");
}

static int fail_without_loop(void) {
    json_t *message = failure();
    json_dumpfd(message, SLOT_IPC, JSON_COMPACT);
    write_all(SLOT_IPC, "\n", 1, NULL);
    json_decref(message);
    return EXIT_FAILURE;
}

int supervised_main(const char *argument) {
    struct generation *generation = &self.generation;
    pid_t supervisor = find_supervisor();
    int64_t begun_ms = clock_ms();
    prctl(PR_SET_NAME, "eagerd"); /* it would be "exe" */
    on_out_of_memory.give_up = end_without_memory;
    process_ignore_reload_signals();
    heap_prepare();
    threads_expect_many();
    setvbuf(stdout, NULL, _IOLBF, 0); /* a module's printf would be late, and lost in a crash */
    generation->config = &self.inherited.config;
    generation->site.is_repeat = strcmp(argument, REPEAT_MARK) == 0;
    self.ipc = (struct ipc_socket){.on_message = on_message,
                                   .on_end = on_end,
                                   .before_reading = handle_pending_crash,
                                   .limit = MAX_IPC_BYTES,
                                   .takes_files = true};
    if (!generation_init(generation, &self.diag))
        return fail_without_loop();
    if (ipc_open(&self.ipc, &generation->uv, SLOT_IPC) != 0)
        return EXIT_FAILURE;

    bool drained = true;
    if (inherited_read(&self.inherited, &self.diag) && tie_to_supervisor(supervisor) && load()) {
        on_out_of_memory.waits =
            true; /* or a lack of memory for a message would end the IPC socket */
        await_log(&generation->site, begun_ms);
        say_ready();
        drained = generation_wait(generation);
    }
    crash_set_wakeup(NULL);
    if (generation->serving) {
        send_load_sample(); /* or the alarms would miss the last moment */
        ipc_flush(&self.ipc);
    }
    if (crash_has_happened())
        crash_finish();
    if (!drained)
        _exit(EXIT_SUCCESS);

    bool failed = self.diag.count > 0;
    say_last(failed ? failure() : message_new("drained"));
    ipc_close(&self.ipc, NULL);
    end_at_the_latest();
    generation_close(generation);
    log_flush();
    crash_allow_exit();
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
