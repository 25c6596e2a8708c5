/* What the supervisor's parts share. It all belongs to the one thread that runs its loop.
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

struct supervisor {
    const struct document_source *source;
    void (*review)(struct supervisor *supervisor);
    uv_loop_t uv;
    uv_async_t wake; /* any thread; it asks for a review */
    struct runtime_dir runtime;
    int relay[2];  /* the sending and the receiving end */
    int timetable; /* of the jobs that repeat; only generations look into it */
    int tickets;   /* the keys of TLS sessions, likewise */
    int64_t started_ms;
    bool stop_requested; /* a stop was asked for; during GracefulShutdownDelay it is not yet
                            `stopping` */
    bool stopping;

    struct snapshot *current;       /* NULL until the first generation serves */
    struct snapshot *previous;      /* what a rollback goes to, or NULL */
    struct descriptors descriptors; /* of `current` */

    struct list children;      /* oldest first */
    struct child *serving;     /* NULL while it is being replaced */
    struct child *replacement; /* on its way, after a crash */
    unsigned last_number;
    int64_t last_connections; /* of the serving generation, as last heard */
    unsigned failures_in_a_row;
    bool respawn_has_failed; /* since a generation last served */
    int64_t respawn_at_ms;

    struct list deploy_queue; /* only the first is under way */
    json_t *deploy_history;   /* for the status report, newest first */
    int64_t reloads, failed_reloads, crashes;
    bool last_reload_failed, last_reopen_failed;

    struct list clients;      /* of the control socket */
    struct list set_commands; /* `eagerctl set` and `reset` commands that wait */
    struct list queries;      /* to the generations */
    int64_t last_query_id;

    struct layers layers;
    struct centres *centres;
    struct alarms *alarms;
};

static inline bool is_down(const struct supervisor *supervisor) {
    return !supervisor->serving && !supervisor->stopping;
}

static inline bool has_outage(const struct supervisor *supervisor) {
    return is_down(supervisor) && supervisor->respawn_has_failed;
}

static inline struct supervisor *supervisor_of(const void *handle) {
    return container_of(((const uv_handle_t *)handle)->loop, struct supervisor, uv);
}
