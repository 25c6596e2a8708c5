/* The state that the supervisor's parts share. Only the loop thread changes it; a deploy's preparer
 * thread reads `source`, `current` and `descriptors`.
 *
 * Events only record what has happened and then call `review`, which looks at the whole state and
 * does what is due. So no outcome depends on the order in which messages, exits and timers come. */
#pragma once

#include "base/list.h"
#include "os/descriptors.h"
#include "os/runtime_dir.h"
#include "supervisor/settings/layers.h"
#include "supervisor/snapshot/snapshot.h"

#include <uv.h>

enum {
    TICK_MS = 100
};

/* Paces the respawns of one kind of process. */
struct backoff {
    unsigned failures_in_a_row;
    bool has_failed; /* a respawn has, since such a process last served */
    int64_t due_ms;
};

struct supervisor {
    const struct document_source *source;
    void (*review)(struct supervisor *supervisor);
    uv_loop_t uv;
    uv_async_t wake; /* any thread may signal it, to ask for a review */
    struct runtime_dir runtime;
    int timetable; /* the file in which generations schedule periodic jobs */
    int tickets;   /* the file in which fronts share TLS session ticket keys */
    int64_t started_ms;
    bool stop_requested; /* true during GracefulShutdownDelay too, unlike `stopping` */
    bool stopping;

    struct snapshot *current;       /* NULL until the first generation serves */
    struct snapshot *previous;      /* what a rollback goes to, or NULL */
    struct descriptors descriptors; /* of `current` */
    unsigned config_serial;         /* counts the deploys that have succeeded */

    struct list children;      /* the generations: of struct child, oldest first */
    struct child *serving;     /* NULL while it is being replaced */
    struct child *replacement; /* being respawned after a crash, or NULL */
    unsigned last_number;
    struct backoff generation_backoff;

    struct list fronts;        /* of struct child, oldest first */
    struct front_child *front; /* the one that accepts, or is loading in order to; or NULL */
    struct backoff front_backoff;

    struct list deploy_queue; /* only the first is under way */
    json_t *deploy_history;   /* for the status report, newest first */
    int64_t reloads, failed_reloads, crashes;
    bool last_reload_failed, last_renew_failed, last_reopen_failed;

    struct list clients;      /* of the control socket */
    struct list set_commands; /* `eagerctl set` and `reset` commands that wait */
    struct list queries;      /* to the generations and the front */
    int64_t last_query_id;

    struct layers layers;
    struct centres *centres;
    struct alarms *alarms;
};

static inline bool is_down(const struct supervisor *supervisor) {
    bool lacks_front = !supervisor->front || supervisor->front_backoff.has_failed;
    return (!supervisor->serving || lacks_front) && !supervisor->stopping;
}

static inline bool has_outage(const struct supervisor *supervisor) {
    return is_down(supervisor) &&
           (supervisor->generation_backoff.has_failed || supervisor->front_backoff.has_failed);
}

static inline struct supervisor *supervisor_of(const void *handle) {
    return container_of(((const uv_handle_t *)handle)->loop, struct supervisor, uv);
}
