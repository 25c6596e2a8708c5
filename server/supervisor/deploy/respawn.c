/* Respawns with backoff. The first respawn is immediate, and the pause doubles with each further
 * failure in a row. */
#include "supervisor/deploy/respawn.h"

#include "base/clock.h"
#include "base/log.h"
#include "supervisor/alarms/alarms.h"
#include "supervisor/deploy/history.h"
#include "supervisor/deploy/launch.h"

#include <inttypes.h>

enum {
    FIRST_PAUSE_MS = 100,
    /* Short, since any client that has found a crashing route could otherwise keep the server down.
     * It is also within CrashDrainTimeout's default, so connections that wait to move survive. */
    MAX_PAUSE_AFTER_SERVING_MS = 2000,
    MAX_PAUSE_MS = 10000,
    RECOVERED_AFTER_MS = 10000,
};

static void plan_respawn(struct supervisor *supervisor, int64_t max_pause_ms) {
    unsigned failures = supervisor->failures_in_a_row++;
    int64_t pause_ms = 0;
    if (failures > 0) {
        pause_ms = earlier((int64_t)FIRST_PAUSE_MS << earlier(failures - 1, 16), max_pause_ms);
        log_core(LEVEL_ERROR,
                 "%u generations in a row have failed; backing off, the next respawns in %" PRId64
                 " ms",
                 failures + 1, pause_ms);
    }
    supervisor->respawn_at_ms = clock_ms() + pause_ms;
}

static void respawn_failed(struct supervisor *supervisor, const struct diagnostics *cause) {
    log_core(LEVEL_ERROR, "the respawn has failed:");
    log_diagnostics(LEVEL_ERROR, cause);
    deploy_history_add(supervisor, "respawn", 0, cause->lines.data ? cause->lines.data : "");
    if (!supervisor->respawn_has_failed)
        alarms_note_outage(supervisor->alarms);
    supervisor->respawn_has_failed = true;
    supervisor->replacement = NULL;
    plan_respawn(supervisor, MAX_PAUSE_MS);
}

static void respawn(struct supervisor *supervisor) {
    struct diagnostics diag = {0};
    supervisor->replacement =
        launch_generation(supervisor, supervisor->current, &supervisor->descriptors, &diag);
    if (!supervisor->replacement)
        respawn_failed(supervisor, &diag);
    diag_free(&diag);
}

void respawn_before_stop(struct supervisor *supervisor) {
    if (supervisor->current && !supervisor->serving && !supervisor->replacement)
        respawn(supervisor);
}

void respawn_review(struct supervisor *supervisor) {
    struct child *replacement = supervisor->replacement;
    if (replacement && child_is_ready(replacement)) {
        child_serve(replacement,
                    layers_merge(&supervisor->layers, current_base(&supervisor->layers),
                                 &replacement->cause));
        if (supervisor->stopping)
            child_stop(replacement, false);
    }
    if (supervisor->stopping || !supervisor->current)
        return;
    if (replacement && replacement->has_served) {
        child_promote(replacement, false);
        log_core(LEVEL_NOTICE,
                 "generation %u (pid %d) is serving, respawned from the last good snapshot",
                 replacement->number, replacement->process.pid);
        deploy_history_add(supervisor, "respawn", replacement->number,
                           "respawned from the last good snapshot");
    } else if (replacement && child_is_gone(replacement)) {
        respawn_failed(supervisor, &replacement->cause);
    }

    struct child *serving = supervisor->serving;
    if (serving && serving->stage == CHILD_SERVING &&
        clock_ms() - serving->stage_ms > RECOVERED_AFTER_MS)
        supervisor->failures_in_a_row = 0;
    if (serving && (serving->failed || serving->ended)) {
        supervisor->serving = NULL;
        child_retire(serving, false);
        plan_respawn(supervisor, MAX_PAUSE_AFTER_SERVING_MS);
    }
    if (!supervisor->serving && !supervisor->replacement && clock_ms() >= supervisor->respawn_at_ms)
        respawn(supervisor);
}
