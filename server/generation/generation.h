/* A generation is one serving process: a site and its dispatchers, from start to drained. Only the
 * main thread may call these functions. supervised.c and single_process.c are the two ways to run a
 * generation. */
#pragma once

#include "dispatch/dispatch.h"
#include "generation/report/collectors.h"
#include "generation/report/monitor.h"

#include <uv.h>

struct generation {
    /* The caller sets these and the inputs of `site` and `monitor`, and leaves the rest zero. */
    const struct config *config;
    struct site site;
    struct monitor monitor;
    void (*ask_overview)(void);    /* asks the supervisor for its part of the report; or NULL */
    json_t *(*report_front)(void); /* in its place, if the front is in this process */
    unsigned number;               /* set before generation_serve */

    struct dispatch dispatch;
    struct collectors collectors;
    json_t *listed_routes; /* see report/routes.c; NULL before the first report */
    int64_t serving_since_ms;
    uv_loop_t uv;
    uv_timer_t tick, deadline;
    uv_async_t progress;
    bool has_loop, serving;
    int64_t deadline_ms, paced_deadline_ms; /* of the drain, and for paced requests; or INT64_MAX */
    int waits_since_cut;
};

/* Sets up `uv`. Call generation_close afterwards, even on failure. */
bool generation_init(struct generation *generation, struct diagnostics *diag);

/* Loads and starts the modules. `logs` are the collectors', which are borrowed. Channels can be
 * connected afterwards. */
bool generation_load(struct generation *generation, const int *logs, struct diagnostics *diag);

/* Starts the executors or changes their settings, once the modules have started. `live` has the
 * supervisor's values, or is NULL for those of the config file. */
void generation_tune(struct generation *generation, const json_t *live);

/* Call it after generation_tune, and before a front sends any request. */
void generation_serve(struct generation *generation);

/* Begins to drain, or changes how. The earliest deadline holds; a timeout of 0 sets none. With
 * `spares_paced`, paced requests go on past the deadline. */
void generation_drain(struct generation *generation, int64_t timeout_ms, bool spares_paced);
void generation_cut(struct generation *generation);

/* Runs `uv` until the drain is over, and flushes the logs. False if a handler or a collector is
 * still running. Nothing can be freed then, so the process must end without generation_close. */
bool generation_wait(struct generation *generation);

/* Runs fini and stop, and closes every handle on `uv`. */
void generation_close(struct generation *generation);
