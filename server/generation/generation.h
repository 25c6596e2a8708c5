/* A generation is one serving process: a site and its network, from start to drained. Only the main
 * thread may call these functions. supervised.c and single_process.c are the two ways to run a
 * generation. */
#pragma once

#include "generation/report/collectors.h"
#include "generation/report/monitor.h"
#include "net/network.h"
#include "tls/contexts.h"

#include <uv.h>

struct generation {
    /* The caller sets these and the inputs of `site` and `monitor`, and leaves the rest zero. */
    const struct config *config;
    struct site site;
    struct monitor monitor;
    void (*on_progress)(struct generation *generation); /* of a drain; or NULL */
    /* If set, the drain's deadline is extended while connections wait for the next generation, and
     * this is called repeatedly meanwhile. */
    void (*on_deadline_extended)(void);
    void (*ask_overview)(void); /* asks the supervisor for its part of the report; or NULL */
    struct tls_contexts tls;    /* set before generation_serve */
    int tickets;                /* the borrowed file of TLS ticket keys; or -1 */
    unsigned number;            /* set before generation_serve */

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

/* Sets up `uv`. Call generation_close afterwards, even on failure. */
bool generation_init(struct generation *generation, struct diagnostics *diag);

/* Loads and starts the modules. */
bool generation_load(struct generation *generation, const int *logs, struct diagnostics *diag);

/* Starts the executors or changes their settings, once the modules have started. `live` has the
 * supervisor's values, or is NULL for those of the config file. */
void generation_tune(struct generation *generation, const json_t *live);

/* Takes requests from now on, after generation_tune. Only the descriptors in `inputs` are read. */
bool generation_serve(struct generation *generation, struct network_inputs inputs,
                      struct diagnostics *diag);

/* Begins to drain, or changes how. The earliest deadline holds; a timeout of 0 sets none. */
void generation_drain(struct generation *generation, enum network_mode mode, int64_t timeout_ms);
void generation_cut(struct generation *generation);

/* Runs `uv` until the drain is over, and flushes the logs. False if a handler or a collector is
 * still running. Nothing can be freed then, so the process must end without generation_close. */
bool generation_wait(struct generation *generation);

/* Runs fini and stop, and closes every handle on `uv`. */
void generation_close(struct generation *generation);
