/* Compares what each front has been told with what it should do now. */
#include "supervisor/deploy/fronts.h"

#include "base/clock.h"
#include "base/log.h"

/* A front that a deploy has started is that deploy's, until it succeeds. */
static bool is_in_service(const struct front_child *front) {
    return front_takes_commands(front) &&
           (front->child.has_served || front == front->child.supervisor->front);
}

/* A request names its host by a place in the front's config. So a front with an outdated config may
 * send none to a later generation, which would take it for another host's. */
static bool follows_generations(const struct front_child *front) {
    return is_in_service(front) && !front->is_outdated;
}

/* Where its new requests should go; or NULL. */
static struct child *destination(const struct front_child *front) {
    struct child *serving = front->child.supervisor->serving;
    bool can_serve = serving && child_is_healthy(serving) && serving->stage < CHILD_CLOSING;
    return can_serve && !front->is_outdated ? serving : NULL;
}

/* ---- Configs ---- */

/* A stop has closed the listeners, so no config can be loaded. */
static bool needs_load(const struct front_child *front) {
    const struct supervisor *supervisor = front->child.supervisor;
    return front->offered_serial < supervisor->config_serial && !supervisor->stopping &&
           !front->is_outdated;
}

/* A later config belongs to the deploy under way. */
static bool was_offered_current(const struct front_child *front) {
    return front->offered_serial == front->child.supervisor->config_serial;
}

static bool has_current_as_candidate(const struct front_child *front) {
    return front->candidate && was_offered_current(front);
}

/* A retiring front then stops, and finishes the requests that it has passed on. */
static void take_load_refusal(struct front_child *front) {
    struct child *child = &front->child;
    if (child->has_served) {
        log_core(LEVEL_WARN, "%s is retiring and cannot take the new config, so it stops:",
                 child_name(child).text);
        log_diagnostics(LEVEL_WARN, &front->load_refusal);
        front->is_outdated = true;
    } else {
        diag_add_lines(&child->cause, front->load_refusal.lines.data);
        child_kill(child);
    }
    diag_free(&front->load_refusal);
}

/* Returns whether the front has a config to serve with, and is not busy loading one. */
static bool review_config(struct front_child *front) {
    struct supervisor *supervisor = front->child.supervisor;
    if (needs_load(front))
        front_child_load(front, supervisor->current, &supervisor->descriptors,
                         supervisor->config_serial);
    if (front->load_refusal.count && was_offered_current(front))
        take_load_refusal(front);
    return front_takes_commands(front) && front_has_done(front, front->load_command);
}

static void review_logs(struct front_child *front) {
    const struct descriptors *descriptors = &front->child.supervisor->descriptors;
    struct ipc_files files = {0};
    if (!front->has_stale_logs)
        return;
    front->has_stale_logs = false;
    if (&front->child.snapshot->config != descriptors->config)
        return;
    ipc_files_add_copies(&files, &descriptors->error_log, 1);
    ipc_files_add_copies(&files, descriptors->logs, descriptors->config->logs.access_file_count);
    child_reopen(&front->child, &files);
}

/* ---- Generations ---- */

/* A switch retires the link that was in use. One that was never used must be given up, or its
 * generation would wait for ever. */
static void give_up_links(struct front_child *front) {
    const struct supervisor *supervisor = front->child.supervisor;
    list_each (each, &front->links) {
        struct front_link *link = container_of(each, struct front_link, link);
        const struct child *generation = find_generation(supervisor, link->generation);
        if (!generation) {
            front_child_give_up(front, link, true);
            continue;
        }
        bool is_needless = !link->is_used && generation->stage >= CHILD_RETIRING &&
                           generation != supervisor->serving;
        if (!link->is_given_up && (is_needless || !child_is_healthy(generation)))
            front_child_give_up(front, link, false);
    }
}

static void review_link(struct front_child *front, struct child *generation) {
    if (front_child_find_link(front, generation->number) || clock_ms() < front->link_retry_ms)
        return;
    if (front->link_refusal[0] && front->generation == generation->number)
        log_core(LEVEL_ERROR, "%s; trying again", front->link_refusal);
    front_child_connect(front, generation);
}

static bool must_retire(const struct front_child *front) {
    return front != front->child.supervisor->front && front->child.stage < CHILD_RETIRING;
}

static bool needs_switch(const struct front_child *front) {
    const struct child *generation = destination(front);
    unsigned number = generation ? generation->number : 0;
    const struct front_link *link = front_child_find_link(front, number);
    return front->generation != number || (link && !link->is_used) ||
           has_current_as_candidate(front) || must_retire(front);
}

void fronts_connect(struct child *generation, const struct front_child *except) {
    list_each (link, &generation->supervisor->fronts) {
        struct front_child *front = front_of(link);
        if (front != except && follows_generations(front) && front->child.has_served)
            front_child_connect(front, generation);
    }
}

bool fronts_are_connected(const struct child *generation) {
    list_each (link, &generation->supervisor->fronts) {
        if (follows_generations(front_of(link)) &&
            !front_child_find_link(front_of(link), generation->number))
            return false;
    }
    return true;
}

/* ---- Stopping ---- */

/* A graceful "stop" is left to the review, since a front that is still loading must first take the
 * connections that wait in the backlogs. */
void fronts_stop(struct supervisor *supervisor, bool at_once) {
    list_each (link, &supervisor->fronts) {
        struct front_child *front = front_of(link);
        int64_t timeout_ms = front->child.snapshot->config.lifecycle.graceful_timeout_ms;
        if (at_once)
            front_child_stop(front, true);
        else if (timeout_ms > 0)
            child_kill_within(&front->child, timeout_ms + EXIT_GRACE_MS);
    }
}

static void review_stop(struct front_child *front) {
    const struct supervisor *supervisor = front->child.supervisor;
    const struct child *replacement = supervisor->replacement;
    if (supervisor->stop_requested && !front->is_announced) {
        front->is_announced = true;
        child_command(&front->child, message_new("announce-stop"), NULL);
    }
    if (!supervisor->stopping && !front->is_outdated)
        return;
    if (!front->child.is_stopped)
        front_child_stop(front, false);
    bool awaits_replacement = replacement && child_is_healthy(replacement) && !front->is_outdated;
    if (!front->expects_no_generation && !destination(front) && !awaits_replacement) {
        front->expects_no_generation = true;
        child_command(&front->child, message_new("no-generation"), NULL);
    }
}

/* ---- The review ---- */

static void review(struct front_child *front) {
    if (front_takes_commands(front))
        give_up_links(front);
    if (!is_in_service(front) || !review_config(front))
        return;

    struct child *generation = destination(front);
    if (generation)
        review_link(front, generation);
    if (needs_switch(front))
        front_child_switch(front, generation ? generation->number : 0,
                           has_current_as_candidate(front), must_retire(front));
    review_logs(front);
    review_stop(front);
}

void fronts_review(struct supervisor *supervisor) {
    list_each (link, &supervisor->fronts) {
        review(front_of(link));
    }
}

const struct front_child *fronts_find_lagging(const struct supervisor *supervisor) {
    list_each (link, &supervisor->fronts) {
        const struct front_child *front = front_of(link);
        if (is_in_service(front) && (needs_load(front) || needs_switch(front) ||
                                     !front_has_done(front, front->switch_command)))
            return front;
    }
    return NULL;
}

void fronts_promote(struct front_child *front) {
    struct supervisor *supervisor = front->child.supervisor;
    struct front_child *old = supervisor->front;
    if (old == front)
        return;
    if (old && old->child.has_served)
        log_core(LEVEL_NOTICE, "%s takes over, and %s retires once its connections have ended",
                 child_name(&front->child).text, child_name(&old->child).text);
    else if (old)
        child_kill(&old->child);
    supervisor->front = front;
    supervisor->front_backoff.has_failed = false;
}
