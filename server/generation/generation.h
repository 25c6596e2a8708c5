/* One serving process: a site and its network, from start to drained. All of it is the main
 * thread's. single.c and supervised.c are the two ways to run one. */
#pragma once

#include "generation/report/collectors.h"
#include "generation/report/monitor.h"
#include "net/network.h"
#include "tls/contexts.h"

#include <uv.h>

struct generation {
    /* Set these, with the inputs of the site and the monitor, and leave the rest zero. */
    const struct config *config;
    struct site site;
    struct monitor monitor;
    void (*on_progress)(struct generation *generation); /* of a drain; or NULL */
    /* If set, the deadline is put off while connections wait for the next generation, and this is
     * called now and then meanwhile. */
    void (*on_deadline_extended)(void);
    void (*ask_overview)(void); /* of the supervisor, for reporting.h; or NULL */
    struct tls_contexts tls;    /* by the time it serves */
    int tickets;                /* borrowed; or -1 */
    unsigned number;            /* by the time it serves */

    struct access_logs logs;
    struct network network;
    struct collectors collectors;
    int64_t serving_since_ms;
    uv_loop_t uv;
    uv_timer_t tick, deadline;
    uv_async_t progress;
    bool has_loop, serving;
    int64_t deadline_ms; /* 0: none */
    int64_t open_at_last_look;
};

/* Sets up `uv`. Needs generation_close either way. */
bool generation_init(struct generation *generation, struct diagnostics *diag);

/* Loads and starts the modules. */
bool generation_load(struct generation *generation, const int *logs, struct diagnostics *diag);

/* Starts the executors or changes them, once the modules have started. `live` has the supervisor's
 * values, or is NULL for the file's. */
void generation_tune(struct generation *generation, const json_t *live);

/* Takes requests from now on, after generation_tune. Only the descriptors in `inputs` are read. */
bool generation_serve(struct generation *generation, struct network_inputs inputs,
                      struct diagnostics *diag);

/* Begins to drain, or changes how. The earliest deadline holds; a timeout of 0 sets none. */
void generation_drain(struct generation *generation, enum network_mode mode, int64_t timeout_ms);
void generation_cut(struct generation *generation);

/* Runs `uv` until the drain is over. False if a handler or a collector has outlasted it. Nothing
 * can be freed under that one, so the process must then end without generation_close. The logs are
 * flushed.
 */
bool generation_wait(struct generation *generation);

/* Runs fini and stop, and closes every handle on `uv`. */
void generation_close(struct generation *generation);
