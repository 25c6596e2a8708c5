/* Opens and hands out the logs. A process with the current config gets copies of the supervisor's.
 * One with an older config gets the files that its own config names. */
#include "supervisor/deploy/reopen.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/must.h"
#include "supervisor/centres/centres.h"
#include "supervisor/children/front_child.h"

#include <stdlib.h>

enum {
    ANSWER_WAIT_MS = 2000
};

/* The logs of a process with an older config. It may end meanwhile, so it is known by its pid. */
struct older_logs {
    pid_t pid;
    struct snapshot *snapshot;
    size_t first, end; /* its part of config.logs.files */
    struct ipc_files files;
    struct diagnostics diag;
};

struct reopen {
    struct supervisor *supervisor;
    struct descriptors current; /* only the logs */
    struct older_logs *older;
    size_t older_count;
    int64_t deadline_ms;
};

static bool writes_logs(const struct child *child) {
    return child_is_healthy(child) && child->stage < CHILD_CLOSING;
}

static void add_older(struct reopen *reopen, struct list *children) {
    list_each (link, children) {
        struct child *child = child_of(link);
        size_t access_count = child->snapshot->config.logs.access_file_count;
        if (child->snapshot == reopen->supervisor->current || !writes_logs(child))
            continue;
        reopen->older =
            must(realloc(reopen->older, (reopen->older_count + 1) * sizeof *reopen->older));
        reopen->older[reopen->older_count++] = (struct older_logs){
            .pid = child->process.pid,
            .snapshot = snapshot_keep(child->snapshot),
            .first = child->is_front ? 0 : access_count,
            .end = child->is_front ? access_count : child->snapshot->config.logs.file_count};
    }
}

struct reopen *reopen_new(struct supervisor *supervisor) {
    struct reopen *reopen = must(malloc(sizeof *reopen));
    *reopen = (struct reopen){.supervisor = supervisor, .current.error_log = -1};
    add_older(reopen, &supervisor->children);
    add_older(reopen, &supervisor->fronts);
    return reopen;
}

void reopen_prepare(struct reopen *reopen, struct diagnostics *diag) {
    if (!descriptors_open_logs(&reopen->current, &reopen->supervisor->current->config, diag))
        return;
    for (size_t i = 0; i < reopen->older_count; i++) {
        struct older_logs *older = &reopen->older[i];
        const struct config *config = &older->snapshot->config;
        ipc_files_add(&older->files, descriptors_open_log(config->logs.error_log, &older->diag));
        for (size_t j = older->first; j < older->end; j++)
            ipc_files_add(&older->files, descriptors_open_log(config->logs.files[j], &older->diag));
    }
}

/* ---- Handing them out ---- */

/* A log that only an older config names may well be gone, so that is no failure. */
static void send_older(struct reopen *reopen, struct child *child) {
    for (size_t i = 0; i < reopen->older_count; i++) {
        struct older_logs *older = &reopen->older[i];
        if (older->pid != child->process.pid || older->snapshot != child->snapshot)
            continue;
        if (older->diag.count == 0) {
            child_reopen(child, &older->files);
            return;
        }
        log_core(LEVEL_WARN, "%s keeps its old logs:", child_name(child).text);
        log_diagnostics(LEVEL_WARN, &older->diag);
    }
}

static void send_current(struct child *generation) {
    const struct descriptors *descriptors = &generation->supervisor->descriptors;
    size_t first = descriptors->config->logs.access_file_count;
    struct ipc_files files = {0};
    ipc_files_add_copies(&files, &descriptors->error_log, 1);
    ipc_files_add_copies(&files, descriptors->logs + first, descriptors->log_count - first);
    child_reopen(generation, &files);
}

static void send_to(struct reopen *reopen, struct list *children) {
    list_each (link, children) {
        struct child *child = child_of(link);
        child->reopen_has_failed = false;
        if (!writes_logs(child))
            continue;
        if (child->snapshot != reopen->supervisor->current)
            send_older(reopen, child);
        else if (child->is_front) /* it may still be loading, so fronts_review sends them */
            front_of(link)->has_stale_logs = true;
        else
            send_current(child);
    }
}

void reopen_send(struct reopen *reopen) {
    struct supervisor *supervisor = reopen->supervisor;
    descriptors_replace_logs(&supervisor->descriptors, &reopen->current);
    log_redirect(supervisor->descriptors.error_log,
                 (enum log_level)supervisor->current->config.logs.level);
    centres_restart_watchers(supervisor->centres); /* they inherit the error log */
    send_to(reopen, &supervisor->children);
    send_to(reopen, &supervisor->fronts);
    reopen->deadline_ms = clock_ms() + ANSWER_WAIT_MS;
}

/* ---- The outcome ---- */

static const struct child *first_silent_in(struct list *children) {
    list_each (link, children) {
        const struct child *child = child_of(link);
        bool is_owed = child->is_front && front_of(link)->has_stale_logs;
        if (writes_logs(child) && (is_owed || child->commands_done < child->reopen_command))
            return child;
    }
    return NULL;
}

static const struct child *first_silent(struct supervisor *supervisor) {
    const struct child *front = first_silent_in(&supervisor->fronts);
    return front ? front : first_silent_in(&supervisor->children);
}

static void add_refusals(struct list *children, struct diagnostics *diag) {
    list_each (link, children) {
        if (child_of(link)->reopen_has_failed)
            diag_add(diag, NOWHERE, "%s has not taken the new logs; see the error log",
                     child_name(child_of(link)).text);
    }
}

bool reopen_is_over(struct reopen *reopen, struct diagnostics *diag) {
    if (first_silent(reopen->supervisor) && clock_ms() < reopen->deadline_ms)
        return false;
    add_refusals(&reopen->supervisor->fronts, diag);
    add_refusals(&reopen->supervisor->children, diag);
    return true;
}

json_t *reopen_conclude(struct reopen *reopen, int64_t took_ms) {
    const struct supervisor *supervisor = reopen->supervisor;
    const struct child *serving = supervisor->serving, *silent = first_silent(reopen->supervisor);
    json_t *text =
        silent ? json_textf("the logs are reopened; %s has yet to answer", child_name(silent).text)
               : json_text("the logs are reopened");
    log_core(silent ? LEVEL_WARN : LEVEL_NOTICE, "%s", json_string_value(text));
    return json_pack("{s:i, s:o, s:I, s:{s:b, s:b, s:[]}, s:[], s:o}", "generation",
                     serving ? serving->number : supervisor->last_number, "pid",
                     serving ? json_integer(serving->process.pid) : json_null(), "took_ms",
                     (json_int_t)took_ms, "changes", "config", false, "certificates", false,
                     "modules", "settings", "text", text);
}

void reopen_free(struct reopen *reopen) {
    if (!reopen)
        return;
    for (size_t i = 0; i < reopen->older_count; i++) {
        snapshot_release(reopen->older[i].snapshot);
        ipc_files_close(&reopen->older[i].files);
        diag_free(&reopen->older[i].diag);
    }
    descriptors_close(&reopen->current);
    free(reopen->older);
    free(reopen);
}
