/* Respawns with backoff. The first respawn is immediate, and the pause doubles with each further
 * failure in a row. */
#include "supervisor/deploy/respawn.h"

#include "base/clock.h"
#include "base/log.h"
#include "supervisor/alarms/alarms.h"
#include "supervisor/deploy/fronts.h"
#include "supervisor/deploy/history.h"
#include "supervisor/deploy/launch.h"
#include "supervisor/deploy/launch_front.h"

#include <inttypes.h>

enum {
    FIRST_PAUSE_MS = 100,
    /* Short, since any client that has found a crashing route could otherwise keep the server down.
     */
    MAX_PAUSE_AFTER_SERVING_MS = 2000,
    MAX_PAUSE_MS = 10000,
    RECOVERED_AFTER_MS = 10000,
};

/* `kind` is "generations" or "fronts". */
static void plan_respawn(struct backoff *backoff, const char *kind, int64_t max_pause_ms) {
    unsigned failures = backoff->failures_in_a_row++;
    int64_t pause_ms = 0;
    if (failures > 0) {
        pause_ms = earlier((int64_t)FIRST_PAUSE_MS << earlier(failures - 1, 16), max_pause_ms);
        log_core(LEVEL_ERROR,
                 "%u %s in a row have failed; backing off, the next respawns in %" PRId64 " ms",
                 failures + 1, kind, pause_ms);
    }
    backoff->due_ms = clock_ms() + pause_ms;
}

static void note_recovery(struct backoff *backoff, const struct child *child) {
    if (child->stage == CHILD_SERVING && clock_ms() - child->stage_ms > RECOVERED_AFTER_MS)
        backoff->failures_in_a_row = 0;
}

static void note_failed_respawn(struct supervisor *supervisor, struct backoff *backoff,
                                const struct diagnostics *cause) {
    log_diagnostics(LEVEL_ERROR, cause);
    deploy_history_add(supervisor, "respawn", 0, cause->lines.data ? cause->lines.data : "");
    if (!backoff->has_failed)
        alarms_note_outage(supervisor->alarms);
    backoff->has_failed = true;
}

/* ---- The generation ---- */

static void generation_has_failed(struct supervisor *supervisor, const struct diagnostics *cause) {
    log_core(LEVEL_ERROR, "the respawn has failed:");
    note_failed_respawn(supervisor, &supervisor->generation_backoff, cause);
    supervisor->replacement = NULL;
    plan_respawn(&supervisor->generation_backoff, "generations", MAX_PAUSE_MS);
}

static void respawn_generation(struct supervisor *supervisor) {
    struct diagnostics diag = {0};
    supervisor->replacement =
        launch_generation(supervisor, supervisor->current, &supervisor->descriptors, &diag);
    if (!supervisor->replacement)
        generation_has_failed(supervisor, &diag);
    diag_free(&diag);
}

static void review_replacement(struct supervisor *supervisor, struct child *replacement) {
    if (child_is_ready(replacement)) {
        fronts_connect(replacement, NULL);
        child_serve(replacement,
                    layers_merge(&supervisor->layers, current_base(&supervisor->layers),
                                 &replacement->cause));
    }
    if (replacement->has_served)
        child_promote(replacement);
    if (supervisor->stopping)
        return;
    if (replacement->has_served) {
        log_core(LEVEL_NOTICE,
                 "generation %u (pid %d) is serving, respawned from the last good snapshot",
                 replacement->number, replacement->process.pid);
        deploy_history_add(supervisor, "respawn", replacement->number,
                           "respawned from the last good snapshot");
    } else if (child_is_gone(replacement)) {
        generation_has_failed(supervisor, &replacement->cause);
    }
}

static void review_generation(struct supervisor *supervisor) {
    struct backoff *backoff = &supervisor->generation_backoff;
    struct child *serving = supervisor->serving;
    if (serving)
        note_recovery(backoff, serving);
    if (serving && (serving->failed || serving->ended)) {
        supervisor->serving = NULL;
        child_retire(serving);
        plan_respawn(backoff, "generations", MAX_PAUSE_AFTER_SERVING_MS);
    }
    if (!supervisor->serving && !supervisor->replacement && clock_ms() >= backoff->due_ms)
        respawn_generation(supervisor);
}

/* ---- The front. fronts.c does the rest for a new one. ---- */

static void front_has_failed(struct supervisor *supervisor, const struct diagnostics *cause) {
    log_core(LEVEL_ERROR, "the respawn of the front has failed:");
    note_failed_respawn(supervisor, &supervisor->front_backoff, cause);
    supervisor->front = NULL;
    plan_respawn(&supervisor->front_backoff, "fronts", MAX_PAUSE_MS);
}

static void respawn_front(struct supervisor *supervisor) {
    struct diagnostics diag = {0};
    supervisor->front = launch_front(supervisor, supervisor->current, &supervisor->descriptors,
                                     supervisor->config_serial, &diag);
    if (supervisor->front)
        supervisor->front->is_respawning = true;
    else
        front_has_failed(supervisor, &diag);
    diag_free(&diag);
}

static void review_present_front(struct supervisor *supervisor, struct front_child *front) {
    struct backoff *backoff = &supervisor->front_backoff;
    struct child *child = &front->child;
    note_recovery(backoff, child);
    if (!child->has_served) {
        if (child_is_gone(child))
            front_has_failed(supervisor, &child->cause);
    } else if (!child_is_healthy(child)) {
        supervisor->front = NULL;
        plan_respawn(backoff, "fronts", MAX_PAUSE_AFTER_SERVING_MS);
    } else if (front->is_respawning && front_has_done(front, front->switch_command)) {
        front->is_respawning = backoff->has_failed = false;
        log_core(LEVEL_NOTICE, "%s is serving, respawned from the last good snapshot",
                 child_name(child).text);
    }
}

static void review_front(struct supervisor *supervisor) {
    if (supervisor->front)
        review_present_front(supervisor, supervisor->front);
    if (!supervisor->front && clock_ms() >= supervisor->front_backoff.due_ms)
        respawn_front(supervisor);
}

/* ---- Both ---- */

void respawn_before_stop(struct supervisor *supervisor) {
    if (supervisor->current && !supervisor->serving && !supervisor->replacement)
        respawn_generation(supervisor);
    if (supervisor->current && !supervisor->front)
        respawn_front(supervisor);
}

void respawn_review(struct supervisor *supervisor) {
    if (supervisor->replacement)
        review_replacement(supervisor, supervisor->replacement);
    if (supervisor->stopping || !supervisor->current)
        return;
    review_generation(supervisor);
    review_front(supervisor);
}
