/* Nothing that the server runs on changes until the new generation serves, so a failure at any
 * earlier step has nothing to undo. */
#include "supervisor/deploy/deploy_queue.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/must.h"
#include "base/text.h"
#include "supervisor/alarms/alarms.h"
#include "supervisor/alarms/notifiers.h"
#include "supervisor/centres/centres.h"
#include "supervisor/deploy/history.h"
#include "supervisor/deploy/respawn.h"

#include <inttypes.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    MAX_DRAINING = 32
};

static const char *const NAMES[] = {
    [ORDER_RELOAD] = "reload", [ORDER_ROLLBACK] = "rollback", [ORDER_REOPEN] = "reopen"};

struct order {
    struct supervisor *supervisor;
    struct list link;
    enum order_kind kind;
    struct client *client;
    void (*started)(struct supervisor *supervisor,
                    const struct diagnostics *cause); /* of the first */
    enum {
        WAITING,
        PREPARING, /* on another thread, which has the next five fields meanwhile */
        PREPARED,
        STARTING,
        SWITCHING,
    } stage;

    struct snapshot *snapshot;
    struct descriptors descriptors;
    json_t *changes;
    struct diagnostics diag;
    bool lacked_memory;

    pthread_t preparer;
    _Atomic bool prepared;
    struct child *child; /* while STARTING */
    json_t *settings;    /* those of executors that it has changed */
    unsigned number;
    pid_t pid;
    int64_t begun_ms;
    bool said_it_waits;
};

static struct order *order_of(struct list *link) {
    return container_of(link, struct order, link);
}

static struct order *append(struct supervisor *supervisor) {
    struct order *order = must(malloc(sizeof *order));
    *order = (struct order){.supervisor = supervisor, .descriptors.error_log = -1};
    list_append(&supervisor->orders, &order->link);
    return order;
}

void orders_add(struct supervisor *supervisor, enum order_kind kind, struct client *client) {
    /* A signal adds nothing to a like one that has yet to read the files. */
    const struct order *last = order_of(supervisor->orders.previous);
    if (!client && !list_empty(&supervisor->orders) && last->stage == WAITING && last->kind == kind)
        return;
    struct order *order = append(supervisor);
    order->kind = kind;
    order->client = client;
}

void orders_add_first(struct supervisor *supervisor, struct snapshot *snapshot,
                      struct descriptors descriptors,
                      void (*done)(struct supervisor *supervisor,
                                   const struct diagnostics *cause)) {
    struct order *order = append(supervisor);
    order->stage = PREPARED;
    order->snapshot = snapshot;
    order->descriptors = descriptors;
    order->started = done;
}

bool orders_are_preparing(const struct supervisor *supervisor) {
    return !list_empty(&supervisor->orders) &&
           order_of(supervisor->orders.next)->stage == PREPARING;
}

/* ---- Preparing, off the loop: files may be large, and a disk or the DNS slow ---- */

static bool keeps_runtime_dir(struct order *order) {
    struct word wanted = order->snapshot->config.process.runtime_dir;
    const char *current = order->supervisor->current->config.process.runtime_dir.text;
    if (strcmp(wanted.text, current) == 0 || is_same_file(wanted.text, current))
        return true;
    return diag_add(&order->diag, wanted.pos,
                    "RuntimeDir cannot change from %s to %s until the server is stopped", current,
                    wanted.text);
}

static void prepare(struct order *order) {
    const struct supervisor *supervisor = order->supervisor;
    if (order->kind == ORDER_RELOAD) {
        order->snapshot = snapshot_new();
        if (!snapshot_read(order->snapshot, supervisor->source, &order->diag) ||
            !keeps_runtime_dir(order) || !snapshot_store(order->snapshot, &order->diag))
            return;
    }
    order->changes = snapshot_compare(supervisor->current, order->snapshot);
    descriptors_open(&order->descriptors, &order->snapshot->config, &supervisor->descriptors,
                     &order->diag);
}

/* Here and now, since the loop may be waiting for this very memory. */
static void discard_preparations(struct order *order) {
    order->lacked_memory = true;
    descriptors_close(&order->descriptors);
    if (order->kind != ORDER_RELOAD)
        return;
    snapshot_release(order->snapshot);
    order->snapshot = NULL;
}

static _Thread_local jmp_buf way_out;

/* It holds no lock, and no descriptor that the order does not know. Scratch memory may be lost,
 * such as the content of the file being read. */
static void give_up_preparing(void) {
    longjmp(way_out, 1);
}

/* A thread of its own, since libuv's pool aborts if it cannot start one. */
static void *run_preparer(void *argument) {
    struct order *order = argument;
    on_shortage.give_up = give_up_preparing;
    if (setjmp(way_out) == 0)
        prepare(order);
    else
        discard_preparations(order);
    order->prepared = true;
    uv_async_send(&order->supervisor->wake);
    return NULL;
}

/* ---- The stages. Each returns whether the order has moved on. ---- */

static bool has_room(struct order *order) {
    const struct child *oldest = NULL;
    unsigned draining = 0;
    list_each (link, &order->supervisor->children) {
        if (child_of(link)->stage >= CHILD_RETIRING && !child_of(link)->ended && draining++ == 0)
            oldest = child_of(link);
    }
    if (draining < MAX_DRAINING)
        return true;
    char note[160];
    snprintf(note, sizeof note,
             "the oldest of %u draining generations to end: generation %u (pid %d)", draining,
             oldest->number, oldest->process.pid);
    if (!order->said_it_waits)
        log_core(LEVEL_WARN, "the %s is waiting for %s", NAMES[order->kind], note);
    order->said_it_waits = true;
    client_note(order->client, "%s", note);
    return false;
}

static bool begin(struct order *order) {
    struct supervisor *supervisor = order->supervisor;
    if (order->kind == ORDER_ROLLBACK && !supervisor->previous)
        return !diag_add(&order->diag, NOWHERE, "there is no earlier deploy to go back to");
    if (!has_room(order))
        return false;
    if (order->kind != ORDER_RELOAD)
        order->snapshot = snapshot_keep(order->kind == ORDER_ROLLBACK ? supervisor->previous
                                                                      : supervisor->current);
    order->begun_ms = clock_ms();
    int error = pthread_create(&order->preparer, NULL, run_preparer, order);
    if (error)
        diag_add(&order->diag, NOWHERE, "cannot start a thread: %s", strerror(error));
    else
        order->stage = PREPARING;
    return true;
}

static struct basis basis_of(const struct order *order) {
    return (struct basis){&order->snapshot->config, order->kind == ORDER_RELOAD && !order->started};
}

static bool start(struct order *order) {
    json_t *settings = layers_merge(order->supervisor, basis_of(order), &order->diag);
    if (!settings)
        return true;
    json_decref(settings); /* they may yet change while it loads */
    order->child =
        child_spawn(order->supervisor, order->snapshot, &order->descriptors, &order->diag);
    order->stage = STARTING;
    return true;
}

/* Returns whether any listener is dropped. */
static bool switch_descriptors(struct order *order) {
    struct descriptors *current = &order->supervisor->descriptors, *next = &order->descriptors;
    bool drops = false;
    for (size_t i = 0; i < current->listener_count; i++)
        drops |= descriptors_find_listener(next, &current->config->listens[i]) < 0;
    log_redirect(next->error_log, (enum log_level)next->config->logs.level);
    log_diagnostics(LEVEL_WARN, &next->config->warnings);
    descriptors_close(current);
    *current = *next;
    *next = (struct descriptors){.error_log = -1};
    return drops;
}

static void commit(struct order *order) {
    struct supervisor *supervisor = order->supervisor;
    succession_install(supervisor, order->child, switch_descriptors(order));
    supervisor->failures_in_a_row = 0;
    order->settings = layers_rebase(supervisor, basis_of(order));
    /* A reload that changed nothing, such as logrotate's, leaves what a rollback goes to. */
    if (order->changes && changes_are_none(order->changes)) {
        snapshot_release(supervisor->current);
    } else {
        snapshot_release(supervisor->previous);
        supervisor->previous = supervisor->current;
    }
    supervisor->current = snapshot_keep(order->snapshot);
    centres_adopt(supervisor);
    layers_note_change(supervisor);
    watch_adopt(supervisor, order->settings);
    notifying_adopt(supervisor);
    order->number = order->child->number;
    order->pid = order->child->process.pid;
    order->child = NULL;
    order->stage = SWITCHING;
}

static bool await_serving(struct order *order) {
    struct child *child = order->child;
    if (child_is_ready(child)) {
        centres_recall(order->supervisor, basis_of(order));
        json_t *settings = layers_merge(order->supervisor, basis_of(order), &child->cause);
        /* Last, since it changes the listeners that the serving generation shares. */
        if (settings &&
            descriptors_listen(&order->descriptors, &order->supervisor->descriptors, &child->cause))
            child_serve(child, json_incref(settings));
        else
            child_kill(child);
        json_decref(settings);
    }
    if (child->has_served) {
        commit(order);
        return true;
    }
    if (child_is_gone(child)) {
        diag_add_lines(&order->diag, child->cause.lines.data);
        if (order->diag.count == 0)
            diag_add(&order->diag, NOWHERE, "the new generation ended before it served");
        return true;
    }
    client_note(order->client, "%s", child->step);
    return false;
}

static bool old_ones_have_retired(struct order *order) {
    list_each (link, &order->supervisor->children) {
        const struct child *child = child_of(link);
        if (child->stage != CHILD_RETIRING || child->ended)
            continue;
        client_note(order->client, "generation %u (pid %d) to stop taking requests", child->number,
                    child->process.pid);
        return false;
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

static void succeed(struct order *order) {
    char memory[4096];
    struct text text = TEXT_IN(memory);
    int64_t took_ms = clock_ms() - order->begun_ms;
    text_format(&text,
                "generation %u (pid %d) is serving after a %s of %" PRId64 " ms: ", order->number,
                order->pid, NAMES[order->kind], took_ms);
    add_summary(&text, order->changes);
    log_core(LEVEL_NOTICE, "%s", text_end(&text));
    order->supervisor->reloads++;
    journal_note_deploy(order->supervisor, NAMES[order->kind], order->number, memory);
    watch_note_reload(order->supervisor, order->kind == ORDER_REOPEN, NULL);
    client_answer(order->client,
                  json_pack("{s:i, s:i, s:I, s:O, s:O, s:o}", "generation", order->number, "pid",
                            order->pid, "took_ms", (json_int_t)took_ms, "changes", order->changes,
                            "settings", order->settings, "text", json_text(memory)));
}

static void fail(struct order *order) {
    const struct child *serving = order->supervisor->serving;
    struct diagnostics *diag = &order->diag;
    if (serving)
        diag_add(diag, NOWHERE, "the %s has failed and changed nothing; generation %u serves on",
                 NAMES[order->kind], serving->number);
    else
        diag_add(diag, NOWHERE, "the %s has failed", NAMES[order->kind]);
    log_diagnostics(LEVEL_ERROR, diag);
    order->supervisor->failed_reloads++;
    journal_note_deploy(order->supervisor, NAMES[order->kind], 0, diag->lines.data);
    if (order->snapshot || order->kind == ORDER_RELOAD) /* else there was nothing to go back to */
        watch_note_reload(order->supervisor, order->kind == ORDER_REOPEN, diag->lines.data);
    client_fail(order->client, diag->lines.data);
}

static void conclude(struct order *order, bool abandoned) {
    list_remove(&order->link);
    descriptors_close(&order->descriptors);
    centres_drop_unused(order->supervisor);
    if (abandoned)
        client_fail(order->client, "the server is stopping");
    else if (order->started)
        order->started(order->supervisor, order->diag.count ? &order->diag : NULL);
    else if (order->diag.count)
        fail(order);
    else
        succeed(order);
    snapshot_release(order->snapshot);
    json_decref(order->changes);
    json_decref(order->settings);
    diag_free(&order->diag);
    free(order);
}

/* As far as it can go now. Returns whether it has reached its outcome. */
static bool pursue(struct order *order) {
    for (bool moved = true; moved;) {
        if (order->stage == PREPARING) {
            client_note(order->client, "the config to be read and the modules to be copied");
            return false;
        }
        if (order->diag.count > 0)
            return true;
        if (order->stage == SWITCHING)
            return old_ones_have_retired(order);
        if (order->stage == WAITING)
            moved = begin(order);
        else
            moved = order->stage == PREPARED ? start(order) : await_serving(order);
    }
    return false;
}

void orders_review(struct supervisor *supervisor) {
    unsigned ahead = 0;
    list_each (link, &supervisor->orders) {
        struct order *order = order_of(link);
        if (order->stage == PREPARING && order->prepared) {
            pthread_join(order->preparer, NULL);
            order->stage = PREPARED;
            if (order->lacked_memory)
                diag_add(&order->diag, NOWHERE, "the supervisor is out of memory");
        }
        if (order->stage == WAITING ? supervisor->leaving
                                    : supervisor->stopping && order->stage != PREPARING)
            conclude(order, true);
        else if (ahead == 0 && pursue(order))
            conclude(order, false);
        else if (ahead++ > 0)
            client_note(order->client, "earlier reloads: %u", ahead - 1);
    }
}
