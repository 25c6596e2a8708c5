/* Takes each deploy through its stages. Nothing that the server runs on changes until the new
 * generation serves, so a failure at any earlier stage has nothing to undo. */
#include "supervisor/deploy/deploy_queue.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/must.h"
#include "base/text.h"
#include "supervisor/alarms/alarms.h"
#include "supervisor/centres/centres.h"
#include "supervisor/deploy/fronts.h"
#include "supervisor/deploy/history.h"
#include "supervisor/deploy/launch.h"
#include "supervisor/deploy/launch_front.h"
#include "supervisor/deploy/reopen.h"

#include <inttypes.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>

enum {
    MAX_DRAINING_GENERATIONS = 32,
    MAX_DRAINING_FRONTS = 4, /* each costs every new generation a thread for each of its loops */
    LOAD_GRACE_MS = 1000, /* so that a new front that hangs is explained by its own StartTimeout */
};

static const char *const NAMES[] = {[DEPLOY_RELOAD] = "reload",
                                    [DEPLOY_ROLLBACK] = "rollback",
                                    [DEPLOY_RENEW] = "renew",
                                    [DEPLOY_REOPEN] = "reopen"};

struct deploy {
    struct supervisor *supervisor;
    struct list link;
    enum deploy_kind kind;
    struct client *client;
    start_callback *started; /* first deploy only */
    enum {
        WAITING,
        PREPARING, /* the preparer thread owns the next six fields */
        PREPARED,
        LOADING,   /* the front loads the config */
        STARTING,  /* the generation loads its modules */
        SWITCHING, /* it has succeeded, and the fronts are yet to follow */
        REOPENING, /* follows PREPARED in a reopen */
    } stage;

    struct snapshot *snapshot;
    struct descriptors descriptors;
    json_t *changes;
    struct reopen *reopen;
    struct diagnostics diag;
    bool lacked_memory;

    pthread_t preparer;
    _Atomic bool prepared;
    struct front_child *front; /* while LOADING and STARTING: the one that is to accept */
    struct child *child;       /* while STARTING */
    json_t *settings;          /* the changes to executors' settings, as in layers.h */
    unsigned number;
    pid_t pid;
    int64_t begun_ms, load_deadline_ms;
    bool has_logged_wait;
};

static struct deploy *deploy_of(struct list *link) {
    return container_of(link, struct deploy, link);
}

static struct deploy *append(struct supervisor *supervisor) {
    struct deploy *deploy = must(malloc(sizeof *deploy));
    *deploy = (struct deploy){.supervisor = supervisor, .descriptors.error_log = -1};
    list_append(&supervisor->deploy_queue, &deploy->link);
    return deploy;
}

void deploy_queue_add(struct supervisor *supervisor, enum deploy_kind kind, struct client *client) {
    /* A signal is merged with a queued deploy of the same kind that has not yet read the files. */
    const struct deploy *last = deploy_of(supervisor->deploy_queue.previous);
    if (!client && !list_empty(&supervisor->deploy_queue) && last->stage == WAITING &&
        last->kind == kind)
        return;
    struct deploy *deploy = append(supervisor);
    deploy->kind = kind;
    deploy->client = client;
}

void deploy_queue_add_first(struct supervisor *supervisor, struct snapshot *snapshot,
                            struct descriptors descriptors, start_callback *done) {
    struct deploy *deploy = append(supervisor);
    deploy->stage = PREPARED;
    deploy->snapshot = snapshot;
    deploy->descriptors = descriptors;
    deploy->started = done;
}

bool deploy_queue_is_preparing(const struct supervisor *supervisor) {
    return !list_empty(&supervisor->deploy_queue) &&
           deploy_of(supervisor->deploy_queue.next)->stage == PREPARING;
}

/* ---- Preparing, off the loop: files may be large, and a disk or the DNS slow ---- */

static bool keeps_runtime_dir(struct deploy *deploy) {
    struct word wanted = deploy->snapshot->config.process.runtime_dir;
    const char *current = deploy->supervisor->current->config.process.runtime_dir.text;
    if (strcmp(wanted.text, current) == 0 || is_same_file(wanted.text, current))
        return true;
    return diag_add(&deploy->diag, wanted.pos,
                    "RuntimeDir cannot change from %s to %s until the server is stopped", current,
                    wanted.text);
}

static void prepare(struct deploy *deploy) {
    const struct supervisor *supervisor = deploy->supervisor;
    if (deploy->kind == DEPLOY_REOPEN) {
        reopen_prepare(deploy->reopen, &deploy->diag);
        return;
    }
    if (deploy->kind == DEPLOY_RELOAD) {
        deploy->snapshot = snapshot_new();
        if (!snapshot_read(deploy->snapshot, supervisor->source, &deploy->diag) ||
            !keeps_runtime_dir(deploy) || !snapshot_store(deploy->snapshot, &deploy->diag))
            return;
    }
    deploy->changes = snapshot_compare(supervisor->current, deploy->snapshot);
    descriptors_open(&deploy->descriptors, &deploy->snapshot->config, &supervisor->descriptors,
                     &deploy->diag);
}

/* Done on the preparer thread, since the loop may be waiting for this very memory. */
static void discard_preparations(struct deploy *deploy) {
    deploy->lacked_memory = true;
    descriptors_close(&deploy->descriptors);
    if (deploy->kind != DEPLOY_RELOAD)
        return;
    snapshot_release(deploy->snapshot);
    deploy->snapshot = NULL;
}

static _Thread_local jmp_buf out_of_memory_exit;

/* The jump is safe because the thread holds no lock, and no descriptor that is not recorded in the
 * deploy. Scratch memory may leak, such as the content of the file being read. */
static void give_up_preparing(void) {
    longjmp(out_of_memory_exit, 1);
}

/* A thread of its own, since libuv's pool aborts if it cannot start one. */
static void *run_preparer(void *argument) {
    struct deploy *deploy = argument;
    on_out_of_memory.give_up = give_up_preparing;
    if (setjmp(out_of_memory_exit) == 0)
        prepare(deploy);
    else
        discard_preparations(deploy);
    deploy->prepared = true;
    uv_async_send(&deploy->supervisor->wake);
    return NULL;
}

/* ---- The stages. Each returns whether the deploy has moved on. ---- */

static bool is_past_its_deadline(const struct child *child) {
    int64_t timeout_ms = child->snapshot->config.lifecycle.graceful_timeout_ms;
    return child->stage == CHILD_RETIRING && child_is_healthy(child) && timeout_ms > 0 &&
           clock_ms() - child->stage_ms > timeout_ms;
}

static void cut(struct child *child) {
    if (child->is_front)
        front_child_stop(front_of(&child->link), true);
    else
        child_stop(child, true);
}

/* Returns whether one more of the `children` may drain. `kind` is "generations" or "fronts". */
static bool make_room(struct deploy *deploy, struct list *children, const char *kind,
                      unsigned most) {
    struct child *oldest = NULL, *overdue = NULL;
    unsigned draining = 0;
    list_each (link, children) {
        struct child *child = child_of(link);
        if (child->stage < CHILD_RETIRING || child->ended || child->is_cut)
            continue;
        if (draining++ == 0)
            oldest = child;
        if (!overdue && is_past_its_deadline(child))
            overdue = child;
    }
    if (!oldest || draining < most)
        return true;
    if (overdue) {
        log_core(LEVEL_WARN,
                 "cutting %s, which is past GracefulShutdownTimeout: %u %s are "
                 "draining, and the %s needs its place",
                 child_name(overdue).text, draining, kind, NAMES[deploy->kind]);
        cut(overdue);
        return true;
    }
    char note[160];
    snprintf(note, sizeof note, "the oldest of %u draining %s to end: %s", draining, kind,
             child_name(oldest).text);
    if (!deploy->has_logged_wait)
        log_core(LEVEL_WARN, "the %s is waiting for %s", NAMES[deploy->kind], note);
    deploy->has_logged_wait = true;
    client_progress(deploy->client, "%s", note);
    return false;
}

static bool begin(struct deploy *deploy) {
    struct supervisor *supervisor = deploy->supervisor;
    if (deploy->kind == DEPLOY_ROLLBACK && !supervisor->previous)
        return !diag_add(&deploy->diag, NOWHERE, "there is no earlier deploy to go back to");
    if (deploy->kind == DEPLOY_REOPEN)
        deploy->reopen = reopen_new(supervisor);
    else if (!make_room(deploy, &supervisor->children, "generations", MAX_DRAINING_GENERATIONS))
        return false;
    if (deploy->kind != DEPLOY_RELOAD)
        deploy->snapshot = snapshot_keep(deploy->kind == DEPLOY_ROLLBACK ? supervisor->previous
                                                                         : supervisor->current);
    deploy->begun_ms = clock_ms();
    int error = pthread_create(&deploy->preparer, NULL, run_preparer, deploy);
    if (error)
        diag_add(&deploy->diag, NOWHERE, "cannot start a thread: %s", strerror(error));
    else
        deploy->stage = PREPARING;
    return true;
}

static struct base_config base_of(const struct deploy *deploy) {
    return (struct base_config){&deploy->snapshot->config,
                                deploy->kind == DEPLOY_RELOAD && !deploy->started};
}

static bool start_reopening(struct deploy *deploy) {
    reopen_send(deploy->reopen);
    deploy->stage = REOPENING;
    return true;
}

/* The running front takes the config if it can. If not, the deploy starts a front of its own. */
static bool start_loading(struct deploy *deploy) {
    struct supervisor *supervisor = deploy->supervisor;
    const struct config *config = &deploy->snapshot->config;
    json_t *settings = layers_merge(&supervisor->layers, base_of(deploy), &deploy->diag);
    if (!settings)
        return true;
    json_decref(settings); /* only a check: the settings may change while the generation loads */
    unsigned serial = supervisor->config_serial + 1;
    struct front_child *front = serving_front(supervisor);
    if (front && front_child_can_take(front, config))
        front_child_load(front, deploy->snapshot, &deploy->descriptors, serial);
    else if (make_room(deploy, &supervisor->fronts, "fronts", MAX_DRAINING_FRONTS))
        front =
            launch_front(supervisor, deploy->snapshot, &deploy->descriptors, serial, &deploy->diag);
    else
        return false;
    deploy->front = front;
    deploy->load_deadline_ms = clock_ms() + config->lifecycle.start_timeout_ms + LOAD_GRACE_MS;
    deploy->stage = LOADING;
    return true;
}

/* Waits until a front that has never served is gone, since its stack is part of the cause. */
static bool await_failed_front(struct deploy *deploy) {
    const struct child *front = &deploy->front->child;
    if (deploy->child)
        child_kill(deploy->child);
    deploy->child = NULL;
    if (!front->has_served && !child_is_gone(front))
        return false;
    diag_add_lines(&deploy->diag, front->cause.lines.data);
    if (deploy->diag.count == 0)
        diag_add(&deploy->diag, NOWHERE, "%s has failed; see the error log",
                 child_name(front).text);
    return true;
}

static bool await_load(struct deploy *deploy) {
    const struct front_child *front = deploy->front;
    if (front->load_refusal.count) {
        diag_add_lines(&deploy->diag, front->load_refusal.lines.data);
        return true;
    }
    if (front_has_done(front, front->load_command)) {
        deploy->child = launch_generation(deploy->supervisor, deploy->snapshot,
                                          &deploy->descriptors, &deploy->diag);
        deploy->stage = STARTING;
        return true;
    }
    if (clock_ms() > deploy->load_deadline_ms)
        return !diag_add(&deploy->diag, NOWHERE, "%s has not loaded the config within StartTimeout",
                         child_name(&front->child).text);
    client_progress(deploy->client, "%s to load the config", child_name(&front->child).text);
    return false;
}

static void switch_descriptors(struct deploy *deploy) {
    struct descriptors *current = &deploy->supervisor->descriptors, *next = &deploy->descriptors;
    log_redirect(next->error_log, (enum log_level)next->config->logs.level);
    log_diagnostics(LEVEL_WARN, &next->config->warnings);
    descriptors_close(current);
    *current = *next;
    *next = (struct descriptors){.error_log = -1};
}

static void commit(struct deploy *deploy) {
    struct supervisor *supervisor = deploy->supervisor;
    switch_descriptors(deploy);
    child_promote(deploy->child);
    fronts_promote(deploy->front);
    supervisor->config_serial++;
    supervisor->generation_backoff.failures_in_a_row = 0;
    deploy->settings = layers_rebase(&supervisor->layers, base_of(deploy));
    /* A reload that changed nothing keeps the target of a rollback. */
    if (deploy->changes && snapshot_is_unchanged(deploy->changes)) {
        snapshot_release(supervisor->current);
    } else {
        snapshot_release(supervisor->previous);
        supervisor->previous = supervisor->current;
    }
    supervisor->current = snapshot_keep(deploy->snapshot);
    struct helper_context helpers = {&supervisor->wake, supervisor->current,
                                     supervisor->descriptors.error_log};
    centres_commit(supervisor->centres, helpers);
    centres_retry_refused(supervisor->centres);
    alarms_set_rules(supervisor->alarms, &supervisor->layers, deploy->settings);
    alarms_set_notifiers(supervisor->alarms, helpers);
    deploy->number = deploy->child->number;
    deploy->pid = deploy->child->process.pid;
    deploy->child = NULL;
    deploy->front = NULL;
    deploy->stage = SWITCHING;
}

/* descriptors_listen comes late, since it changes listeners that are in use. */
static void activate(struct deploy *deploy) {
    struct supervisor *supervisor = deploy->supervisor;
    struct child *child = deploy->child;
    centres_prepare(supervisor->centres, base_of(deploy));
    json_t *settings = layers_merge(&supervisor->layers, base_of(deploy), &child->cause);
    if (settings &&
        descriptors_listen(&deploy->descriptors, &supervisor->descriptors, &child->cause) &&
        (front_child_connect(deploy->front, child) ||
         diag_add(&child->cause, NOWHERE, "%s", deploy->front->link_refusal))) {
        fronts_connect(child, deploy->front); /* now, while a failure still changes nothing */
        child_serve(child, json_incref(settings));
    } else {
        child_kill(child);
    }
    json_decref(settings);
}

static bool await_serving(struct deploy *deploy) {
    struct child *child = deploy->child;
    if (child_is_ready(child))
        activate(deploy);
    const struct front_link *link = front_child_find_link(deploy->front, child->number);
    if (child->number && !link && !child->ended) {
        child_kill(child);
        return !diag_add(&deploy->diag, NOWHERE, "%s", deploy->front->link_refusal);
    }
    if (child->has_served &&
        (child->ended || front_has_done(deploy->front, link->connect_command))) {
        commit(deploy);
        return true;
    }
    if (child_is_gone(child)) {
        diag_add_lines(&deploy->diag, child->cause.lines.data);
        if (deploy->diag.count == 0)
            diag_add(&deploy->diag, NOWHERE, "the new generation ended before it served");
        return true;
    }
    client_progress(deploy->client, "%s", child->step);
    return false;
}

/* Returns whether every front sends its new requests to the new generation. */
static bool finish_switching(struct deploy *deploy) {
    const struct supervisor *supervisor = deploy->supervisor;
    const struct front_child *lagging = fronts_find_lagging(supervisor);
    if (lagging) {
        client_progress(deploy->client, "%s to switch to generation %u",
                        child_name(&lagging->child).text, deploy->number);
        return false;
    }
    list_each (link, &supervisor->children) {
        struct child *child = child_of(link);
        if (child->has_served && child->stage < CHILD_RETIRING && child != supervisor->serving &&
            child != supervisor->replacement)
            child_retire(child);
    }
    return true;
}

/* ---- Outcomes ---- */

static void add_summary(struct text *text, const json_t *changes) {
    json_t *module, *modules = json_object_get(changes, "modules");
    size_t index;
    json_array_foreach (modules, index, module) {
        text_format(text, "module %s %s, ", json_text_at(module, "name"),
                    json_text_at(module, "change"));
    }
    if (json_array_size(modules) == 0)
        text_string(text, "no module changed, ");
    if (json_true_at(changes, "certificates"))
        text_string(text, "certificates changed, ");
    text_string(text, json_true_at(changes, "config") ? "config changed" : "same config");
}

/* `cause` is NULL for a success. */
static void note_outcome(const struct deploy *deploy, const char *cause) {
    struct supervisor *supervisor = deploy->supervisor;
    if (deploy->kind == DEPLOY_REOPEN || !cause)
        supervisor->last_reopen_failed = cause != NULL;
    if (deploy->kind == DEPLOY_RENEW || (!cause && deploy->kind != DEPLOY_REOPEN))
        supervisor->last_renew_failed = cause != NULL;
    /* Those two leave the config as broken as it was. */
    if (deploy->kind != DEPLOY_RENEW && deploy->kind != DEPLOY_REOPEN)
        supervisor->last_reload_failed = cause != NULL;
    if (cause)
        alarms_note_failed_reload(supervisor->alarms, cause);
}

static void succeed(struct deploy *deploy) {
    char memory[4096];
    struct text text = TEXT_IN(memory);
    int64_t took_ms = clock_ms() - deploy->begun_ms;
    text_format(&text,
                "generation %u (pid %d) is serving after a %s of %" PRId64 " ms: ", deploy->number,
                deploy->pid, NAMES[deploy->kind], took_ms);
    add_summary(&text, deploy->changes);
    log_core(LEVEL_NOTICE, "%s", text_end(&text));
    deploy->supervisor->reloads++;
    deploy_history_add(deploy->supervisor, NAMES[deploy->kind], deploy->number, memory);
    note_outcome(deploy, NULL);
    client_answer(deploy->client,
                  json_pack("{s:i, s:i, s:I, s:O, s:O, s:o}", "generation", deploy->number, "pid",
                            deploy->pid, "took_ms", (json_int_t)took_ms, "changes", deploy->changes,
                            "settings", deploy->settings, "text", json_text(memory)));
}

static void fail(struct deploy *deploy) {
    const struct child *serving = deploy->supervisor->serving;
    struct diagnostics *diag = &deploy->diag;
    if (serving)
        diag_add(diag, NOWHERE, "the %s has failed and changed nothing; generation %u serves on",
                 NAMES[deploy->kind], serving->number);
    else
        diag_add(diag, NOWHERE, "the %s has failed", NAMES[deploy->kind]);
    log_diagnostics(LEVEL_ERROR, diag);
    deploy->supervisor->failed_reloads++;
    deploy_history_add(deploy->supervisor, NAMES[deploy->kind], 0, diag->lines.data);
    if (deploy->snapshot || deploy->kind == DEPLOY_RELOAD) /* not for a rollback with no target */
        note_outcome(deploy, diag->lines.data);
    client_fail(deploy->client, diag->lines.data);
}

/* A reopen is no deploy, so the counters and the history leave it out. */
static void conclude_reopen(struct deploy *deploy) {
    struct diagnostics *diag = &deploy->diag;
    if (diag->count == 0) {
        note_outcome(deploy, NULL);
        client_answer(deploy->client,
                      reopen_conclude(deploy->reopen, clock_ms() - deploy->begun_ms));
        return;
    }
    diag_add(diag, NOWHERE, "the reopen has failed%s",
             deploy->stage == REOPENING ? "" : " and changed nothing");
    log_diagnostics(LEVEL_ERROR, diag);
    note_outcome(deploy, diag->lines.data);
    client_fail(deploy->client, diag->lines.data);
}

static void finish(struct deploy *deploy, bool abandoned) {
    list_remove(&deploy->link);
    if (deploy->front && deploy->front->child.has_served)
        front_child_discard(deploy->front);
    else if (deploy->front)
        child_kill(&deploy->front->child);
    descriptors_close(&deploy->descriptors);
    centres_drop_unused(deploy->supervisor->centres);
    if (abandoned)
        client_fail(deploy->client, "the server is stopping");
    else if (deploy->started)
        deploy->started(deploy->supervisor, deploy->diag.count ? &deploy->diag : NULL);
    else if (deploy->kind == DEPLOY_REOPEN)
        conclude_reopen(deploy);
    else if (deploy->diag.count)
        fail(deploy);
    else
        succeed(deploy);
    reopen_free(deploy->reopen);
    snapshot_release(deploy->snapshot);
    json_decref(deploy->changes);
    json_decref(deploy->settings);
    diag_free(&deploy->diag);
    free(deploy);
}

/* Moves the deploy on as far as it can go now. Returns whether it has succeeded or failed. */
static bool advance(struct deploy *deploy) {
    for (bool moved = true; moved;) {
        if (deploy->stage == PREPARING) {
            client_progress(deploy->client, "%s",
                            deploy->reopen ? "the logs to be opened"
                                           : "the config to be read and the modules to be copied");
            return false;
        }
        if (deploy->diag.count > 0)
            return true;
        if (deploy->stage == SWITCHING)
            return finish_switching(deploy);
        if (deploy->stage == REOPENING)
            return reopen_is_over(deploy->reopen, &deploy->diag);
        if (deploy->stage == WAITING)
            moved = begin(deploy);
        else if (deploy->stage == PREPARED)
            moved = deploy->reopen ? start_reopening(deploy) : start_loading(deploy);
        else if (!child_is_healthy(&deploy->front->child))
            moved = await_failed_front(deploy);
        else
            moved = deploy->stage == LOADING ? await_load(deploy) : await_serving(deploy);
    }
    return false;
}

void deploy_queue_review(struct supervisor *supervisor) {
    unsigned ahead = 0;
    list_each (link, &supervisor->deploy_queue) {
        struct deploy *deploy = deploy_of(link);
        if (deploy->stage == PREPARING && deploy->prepared) {
            pthread_join(deploy->preparer, NULL);
            deploy->stage = PREPARED;
            if (deploy->lacked_memory)
                diag_add(&deploy->diag, NOWHERE, "the supervisor is out of memory");
        }
        if (deploy->stage == WAITING ? supervisor->stop_requested
                                     : supervisor->stopping && deploy->stage != PREPARING)
            finish(deploy, true);
        else if (ahead == 0 && advance(deploy))
            finish(deploy, false);
        else if (ahead++ > 0)
            client_progress(deploy->client, "earlier reloads: %u", ahead - 1);
    }
}
