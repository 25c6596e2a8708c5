/* Starts and stops the server, dispatches signals and commands, and runs the review that drives all
 * other parts of the supervisor. */
#include "supervisor/supervisor.h"

#include "base/clock.h"
#include "base/heap.h"
#include "base/log.h"
#include "base/must.h"
#include "base/uv_loop.h"
#include "os/activation.h"
#include "os/detach.h"
#include "os/listeners.h"
#include "os/process.h"
#include "os/systemd.h"
#include "servlet/jobs/timetable.h"
#include "supervisor/alarms/alarms.h"
#include "supervisor/centres/centres.h"
#include "supervisor/children/failures.h"
#include "supervisor/control/socket.h"
#include "supervisor/deploy/deploy_queue.h"
#include "supervisor/deploy/fronts.h"
#include "supervisor/deploy/history.h"
#include "supervisor/deploy/respawn.h"
#include "supervisor/live_settings.h"
#include "supervisor/status/queries.h"
#include "supervisor/systemd_status.h"
#include "tls/tickets.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    DETACHED_WAIT_MS = 2000,
    LAST_NOTICES_MS = 1000,
};

static struct {
    struct supervisor state;
    struct control control;
    struct operator_signals signals;
    uv_timer_t tick, heap_timer;
    struct diagnostics *diag; /* why the start has failed */
    struct arena arena;
    const char *runtime_path;
    int starter;              /* the pipe to `-k start`, or -1 */
    const char *fallback_log; /* of a detached server */
    int64_t delay_ends_ms;    /* the end of GracefulShutdownDelay */
    int64_t emptied_ms;       /* when the last child had gone, during a stop */
    bool logs_to_file, stops_at_once, has_served;
} self;

/* ---- Alarms ---- */

static void tick_alarms(struct supervisor *supervisor) {
    char memory[8192];
    struct text centre_errors = TEXT_IN(memory);
    struct server_health health = {
        .load_samples = json_array(),
        .serving_sample = supervisor->serving ? supervisor->serving->load_sample : NULL,
        .is_down = is_down(supervisor),
        .has_outage = has_outage(supervisor),
        .reload_has_failed = supervisor->last_reload_failed || supervisor->last_renew_failed ||
                             supervisor->last_reopen_failed,
        .centre_value_is_refused = centres_have_refusal(supervisor->centres),
        .centres_down = centres_count_down(supervisor->centres, &centre_errors)};
    health.centre_errors = text_end(&centre_errors);
    list_each (link, &supervisor->children) {
        if (child_of(link)->load_sample && !child_of(link)->ended)
            json_array_append(health.load_samples, child_of(link)->load_sample);
    }
    alarms_tick(supervisor->alarms, &health);
    json_decref(health.load_samples);
}

/* Waits for the tracers, so that the notice has the stack. */
static void note_crash_if_due(struct supervisor *supervisor, struct child *child) {
    if (!child->crash_alarm_is_due || child->traces > 0)
        return;
    child->crash_alarm_is_due = false;
    alarms_note_crash(supervisor->alarms, child->crashed_executor,
                      child->crash_summary.data ? child->crash_summary.data : "");
    if (supervisor->generation_backoff.has_failed ||
        supervisor->front_backoff.has_failed) /* while the stack was being taken */
        alarms_note_outage(supervisor->alarms);
}

/* `names` is an array of the names of Notify lines, or empty for all. The client waits until each
 * notifier has tried to send a test message. */
static void alarm_test_begin(struct client *client, const json_t *names) {
    json_t *error = NULL;
    client->alarm_test = alarms_begin_test(client->supervisor->alarms, names, &error);
    if (error)
        client_fail(client, json_string_value(error));
    json_decref(error);
}

/* Answers the clients whose tests have finished. */
static void alarm_tests_review(struct supervisor *supervisor) {
    list_each (link, &supervisor->clients) {
        struct client *client = client_of(link);
        const char *awaited = client->alarm_test ? alarms_test_awaits(client->alarm_test) : NULL;
        if (awaited) {
            client_progress(client, "notifier \"%s\": its turn, or its answer", awaited);
        } else if (client->alarm_test) {
            client_answer(client, json_pack("{s:o}", "notifiers", client->alarm_test));
            client->alarm_test = NULL;
        }
    }
}

/* ---- Stopping ---- */

static void stop(struct supervisor *supervisor, bool at_once, const char *why) {
    if (self.stops_at_once || (supervisor->stopping && !at_once))
        return;
    if (why)
        log_core(LEVEL_NOTICE, "stopping on %s, %s", why,
                 at_once ? "at once" : "once the requests under way have ended");
    if (!at_once)
        respawn_before_stop(supervisor);
    supervisor->stop_requested = supervisor->stopping = true;
    self.stops_at_once = at_once;
    if (!deploy_queue_is_preparing(supervisor))
        descriptors_close_listeners(&supervisor->descriptors);
    fronts_stop(supervisor, at_once);
    list_each (link, &supervisor->children) {
        struct child *child = child_of(link);
        if (at_once || (child != supervisor->serving && child != supervisor->replacement))
            child_stop(child, at_once);
    }
}

/* During GracefulShutdownDelay the server goes on serving and respawning, but its `ready` check
 * fails and no reload begins. */
static void ask_to_stop(struct supervisor *supervisor, bool at_once, const char *why) {
    int64_t delay_ms =
        supervisor->current ? supervisor->current->config.lifecycle.shutdown_delay_ms : 0;
    if (supervisor->stop_requested && !at_once)
        return;
    if (at_once || delay_ms == 0) {
        stop(supervisor, at_once, why);
        return;
    }
    log_core(LEVEL_NOTICE, "stopping on %s, in %" PRId64 " ms (GracefulShutdownDelay)", why,
             delay_ms);
    supervisor->stop_requested = true;
    self.delay_ends_ms = clock_ms() + delay_ms;
    list_each (link, &supervisor->children) {
        if (child_of(link)->stage >= CHILD_ACTIVATING)
            child_announce_stop(child_of(link));
    }
}

static void review_delay(struct supervisor *supervisor) {
    if (clock_ms() >= self.delay_ends_ms) {
        stop(supervisor, false, NULL);
        return;
    }
    list_each (link, &supervisor->clients) {
        if (client_of(link)->awaits_stop)
            client_progress(client_of(link), "GracefulShutdownDelay to pass; stop --now skips it");
    }
}

/* Gives the alarm of a crash just before the stop a moment to be delivered. A notifier that hangs
 * is not waited for. */
static bool is_sending_last_notices(struct supervisor *supervisor) {
    if (!self.emptied_ms) {
        self.emptied_ms = clock_ms();
        tick_alarms(supervisor);
        alarms_deliver(supervisor->alarms);
    }
    return clock_ms() - self.emptied_ms < LAST_NOTICES_MS &&
           alarms_are_sending(supervisor->alarms, LAST_NOTICES_MS);
}

static void review_stop(struct supervisor *supervisor) {
    if (!deploy_queue_is_preparing(supervisor))
        descriptors_close_listeners(&supervisor->descriptors);
    /* A generation that is stopped before it has its channels would end at once. */
    struct child *serving = supervisor->serving;
    if (serving && !serving->is_stopped && fronts_are_connected(serving))
        child_stop(serving, false);
    if (list_empty(&supervisor->children) && list_empty(&supervisor->fronts)) {
        if (self.stops_at_once ||
            (list_empty(&supervisor->deploy_queue) && !is_sending_last_notices(supervisor)))
            uv_stop(&supervisor->uv);
        return;
    }
    bool has_generation = !list_empty(&supervisor->children);
    const struct child *oldest =
        child_of(has_generation ? supervisor->children.next : supervisor->fronts.next);
    list_each (link, &supervisor->clients) {
        if (client_of(link)->awaits_stop)
            client_progress(client_of(link), "%s to finish its %s", child_name(oldest).text,
                            has_generation ? "requests; see eagerctl requests" : "connections");
    }
}

/* ---- Events ---- */

/* A signal that went to the serving generation alone does not stop the server: a new generation
 * replaces the signalled one. */
static void replace_if_signalled(struct supervisor *supervisor) {
    struct child *serving = supervisor->serving;
    if (!serving || !serving->signalled[0] || supervisor->stop_requested)
        return;
    log_core(LEVEL_NOTICE,
             "generation %u got SIG%s, so it is renewed; to stop the server, signal pid %d",
             serving->number, serving->signalled, getpid());
    serving->signalled[0] = '\0';
    deploy_queue_add(supervisor, DEPLOY_RENEW, NULL);
}

static void free_gone(struct supervisor *supervisor, struct list *children) {
    list_each (link, children) {
        struct child *child = child_of(link);
        note_crash_if_due(supervisor, child);
        if (!child_is_gone(child))
            continue;
        if (child->has_served)
            log_core(LEVEL_INFO, "%s has ended", child_name(child).text);
        if (child == supervisor->serving)
            supervisor->serving = NULL;
        if (child == supervisor->replacement)
            supervisor->replacement = NULL;
        if (supervisor->front && child == &supervisor->front->child)
            supervisor->front = NULL;
        if (child->is_front)
            front_child_free(front_of(link));
        else
            child_free(child);
    }
}

static void review(struct supervisor *supervisor) {
    if (supervisor->stop_requested && !supervisor->stopping)
        review_delay(supervisor);
    deploy_queue_review(supervisor);
    respawn_review(supervisor);
    fronts_review(supervisor);
    live_settings_review_commands(supervisor);
    centres_review(supervisor->centres, supervisor->stopping);
    live_settings_review_centres(supervisor);
    queries_review(supervisor);
    free_gone(supervisor, &supervisor->children);
    free_gone(supervisor, &supervisor->fronts);
    alarms_deliver(supervisor->alarms);
    alarm_tests_review(supervisor);
    control_review(&self.control);
    systemd_status_review(supervisor);
    if (supervisor->stopping)
        review_stop(supervisor);
}

static void tick_children(struct list *children) {
    list_each (link, children) {
        ipc_retry(&child_of(link)->ipc);
        failures_tick(child_of(link));
    }
}

static void on_tick(uv_timer_t *timer) {
    struct supervisor *supervisor = supervisor_of(timer);
    tick_children(&supervisor->children);
    tick_children(&supervisor->fronts);
    replace_if_signalled(supervisor);
    tick_alarms(supervisor);
    review(supervisor);
}

static void on_heap_timer(uv_timer_t *timer) {
    (void)timer;
    heap_tick();
}

static void on_wake(uv_async_t *handle) {
    review(supervisor_of(handle));
}

static void on_signal(uv_signal_t *handle, int number) {
    struct supervisor *supervisor = supervisor_of(handle);
    char name[16];
    snprintf(name, sizeof name, "SIG%s", sigabbrev_np(number));
    if (signal_means_reload(number))
        deploy_queue_add(supervisor, DEPLOY_RELOAD, NULL);
    else
        ask_to_stop(supervisor, supervisor->stop_requested && number != SIGWINCH, name);
    review(supervisor);
}

static void on_request(struct client *client, json_t *request) {
    struct supervisor *supervisor = client->supervisor;
    if (message_is(request, "reload")) {
        deploy_queue_add(supervisor, DEPLOY_RELOAD, client);
    } else if (message_is(request, "rollback")) {
        deploy_queue_add(supervisor, DEPLOY_ROLLBACK, client);
    } else if (message_is(request, "renew")) {
        deploy_queue_add(supervisor, DEPLOY_RENEW, client);
    } else if (message_is(request, "reopen")) {
        deploy_queue_add(supervisor, DEPLOY_REOPEN, client);
    } else if (message_is(request, "status")) {
        query_begin(client, QUERY_STATUS);
    } else if (message_is(request, "requests")) {
        query_begin(client, QUERY_REQUESTS);
    } else if (message_is(request, "stacks")) {
        query_begin(client, QUERY_STACKS);
    } else if (message_is(request, "set") || message_is(request, "reset")) {
        live_settings_add_command(client, request);
    } else if (message_is(request, "alarm-test")) {
        alarm_test_begin(client, json_object_get(request, "words"));
    } else if (message_is(request, "stop")) {
        client->awaits_stop = true;
        ask_to_stop(supervisor, json_true_at(request, "now"), "request");
    } else {
        client_fail(client, "eagerd " PACKAGE_VERSION " does not know that request");
    }
}

/* ---- Starting ---- */

static void tell_starter(bool serving, const char *text) {
    if (self.starter >= 0)
        detach_tell(self.starter, serving, text);
    self.starter = -1;
}

static void on_started(struct supervisor *supervisor, const struct diagnostics *cause) {
    if (cause) {
        diag_add_lines(self.diag, cause->lines.data);
        if (self.logs_to_file)
            log_diagnostics(LEVEL_ERROR, cause);
        stop(supervisor, true, NULL);
        return;
    }
    self.has_served = true;
    on_out_of_memory.waits =
        true; /* from now on, running out of memory must not end the supervisor */
    deploy_history_add(supervisor, "start", supervisor->last_number, "the server has started");
    listeners_announce(&supervisor->current->config);
    tell_starter(true, self.fallback_log
                           ? must(arena_format(&self.arena,
                                               "eagerd: there is no ErrorLog, so errors go to %s\n",
                                               self.fallback_log))
                           : "");
}

/* The front of a killed supervisor needs a moment to notice, and to let go of its ports. */
static bool open_descriptors(struct descriptors *descriptors, const struct config *config,
                             bool has_detached) {
    int64_t deadline_ms = clock_ms() + (has_detached ? DETACHED_WAIT_MS : 0);
    while (!descriptors_open(descriptors, config, NULL, self.diag) && clock_ms() < deadline_ms) {
        descriptors_close(descriptors);
        diag_free(self.diag);
        usleep(20000);
    }
    activation_close();
    return self.diag->count == 0;
}

static bool start(struct supervisor *supervisor, struct snapshot *snapshot) {
    const struct config *config = &snapshot->config;
    struct descriptors descriptors = {.error_log = -1};
    self.runtime_path = must(arena_string(&self.arena, config->process.runtime_dir.text));
    self.logs_to_file = config->logs.error_log.text != NULL;
    snapshots_prune(self.runtime_path);
    if (self.starter >= 0)
        self.fallback_log = detach_streams(config, &self.arena);
    if ((supervisor->timetable = timetable_create()) < 0 ||
        (supervisor->tickets = tickets_create()) < 0)
        return diag_add(self.diag, NOWHERE, "cannot start: %s", strerror(errno));
    if (open_descriptors(&descriptors, config, supervisor->runtime.was_abandoned) &&
        descriptors_start_log(&descriptors, self.diag) && snapshot_store(snapshot, self.diag) &&
        control_open(&self.control, supervisor, self.diag)) {
        deploy_queue_add_first(supervisor, snapshot_keep(snapshot), descriptors, on_started);
        return true;
    }
    descriptors_close(&descriptors);
    return false;
}

static void end(struct supervisor *supervisor) {
    bool is_preparing = deploy_queue_is_preparing(supervisor);
    control_close(&self.control);
    tick_alarms(supervisor); /* so that the last moment's alarms are at least logged */
    alarms_free(supervisor->alarms);
    alarm_tests_review(supervisor);
    centres_free(supervisor->centres);
    layers_free(&supervisor->layers);
    json_decref(supervisor->deploy_history);
    if (!is_preparing) {
        descriptors_close(&supervisor->descriptors);
        snapshot_release(supervisor->current);
        snapshot_release(supervisor->previous);
    }
    if (self.runtime_path)
        snapshots_prune(self.runtime_path);
    if (self.has_served)
        log_core(LEVEL_NOTICE, "stopped");
    log_flush();
    runtime_dir_release(&supervisor->runtime);
    list_each (link, &supervisor->clients) {
        if (client_of(link)->awaits_stop)
            client_answer(client_of(link), json_pack("{s:s}", "text", "stopped"));
        client_free(client_of(link));
    }
    if (is_preparing) /* the preparer thread still uses the supervisor's state */
        _exit(EXIT_SUCCESS);
    close_loop(&supervisor->uv);
}

void supervisor_run(const struct document_source *source, bool detach, struct diagnostics *diag) {
    struct snapshot *snapshot = snapshot_new();
    if (!activation_begin(diag) || !snapshot_read(snapshot, source, diag)) {
        snapshot_release(snapshot);
        return;
    }
    struct supervisor *supervisor = &self.state;
    self.diag = diag;
    heap_prepare();
    process_set_cloexec_on_all(); /* descriptors inherited from root must not reach User */
    self.starter = detach ? detach_begin() : -1;
    self.control.on_request = on_request;
    *supervisor = (struct supervisor){
        .source = source, .review = review, .started_ms = clock_ms(), .descriptors.error_log = -1};
    list_init(&supervisor->children);
    list_init(&supervisor->fronts);
    list_init(&supervisor->deploy_queue);
    list_init(&supervisor->clients);
    list_init(&supervisor->set_commands);
    list_init(&supervisor->queries);
    layers_init(&supervisor->layers);
    int error = uv_loop_init(&supervisor->uv);
    if (error) {
        diag_add(diag, NOWHERE, "cannot start: %s", uv_strerror(error));
    } else {
        supervisor->deploy_history = json_array();
        supervisor->alarms = alarms_new();
        /* Before the pid file exists, since that invites signals. */
        process_watch_signals(&self.signals, &supervisor->uv, on_signal, !detach);
        bool claimed = runtime_dir_claim(&supervisor->runtime, &snapshot->config, diag);
        supervisor->centres = centres_new(&supervisor->layers, supervisor->runtime.folder);
        bool started = claimed && start(supervisor, snapshot);
        snapshot_release(snapshot);
        if (started) {
            uv_async_init(&supervisor->uv, &supervisor->wake, on_wake);
            uv_timer_init(&supervisor->uv, &self.tick);
            uv_timer_start(&self.tick, on_tick, 0, TICK_MS);
            uv_timer_init(&supervisor->uv, &self.heap_timer);
            uv_timer_start(&self.heap_timer, on_heap_timer, HEAP_TICK_MS, HEAP_TICK_MS);
            systemd_feed_watchdog(&supervisor->uv);
            uv_run(&supervisor->uv, UV_RUN_DEFAULT);
        }
        end(supervisor);
    }
    if (self.starter >= 0) {
        tell_starter(false, diag->lines.data ? diag->lines.data
                                             : "eagerd: stopped before it was serving\n");
        buffer_free(&diag->lines);
    }
    arena_release(&self.arena);
}
