/* All that a config deploys in one process: modules, mounts and executors. */
#pragma once

#include "servlet/loader/bindings.h"
#include "servlet/pipeline/error_pages.h"
#include "servlet/pipeline/interceptors.h"
#include "servlet/jobs/jobs.h"
#include "servlet/loader/mount.h"
#include "servlet/loader/pools.h"
#include "servlet/request/request.h"
#include "servlet/loader/scopes.h"
#include "servlet/request/counters.h"
#include "servlet/jobs/wrappers.h"

struct site {
    /* Set these, and leave the rest zero. */
    const struct config *config;
    const char *const *module_files;    /* copies to load in place of config.modules; or NULL */
    void (*announce)(const char *step); /* told before each step that may hang; or NULL */
    bool is_repeat;  /* this config has been serving, and must again: as after a crash */
    bool is_a_check; /* it will never serve, so it may read the notifiers' secrets */
    int timetable;   /* borrowed; only timetable_tick needs it */

    struct eg_module *modules;    /* as config.modules */
    struct eg_mount *mounts;      /* as config.locations; all zero where there is no SetHandler */
    struct eg_mount *filters;     /* as config.filters */
    struct provision *provisions; /* as config.requirements */
    struct eg_mount own_mount;    /* gives the server's own answers where filters must see them */
    struct executor **executors;  /* as config.executors; NULL for a pool, or until started */
    struct own_pool *pools;       /* likewise */
    struct wrapping *wrappings;   /* likewise */
    struct scopes scopes;
    struct bindings bindings;
    struct jobs jobs;
    struct diagnostics *diag; /* during site_start */
    bool has_crashed;
    size_t lane_count;
    struct route_counters *route_counters; /* by lane */
    struct body_store bodies;
    struct error_pages error_pages;
    struct executor *async_executor; /* runs modules' callbacks for suspended requests */
    _Atomic int64_t suspended;
};

/* Loads the modules and reads their directives, without running them, and reports all that fails.
 * Needs site_close either way. */
bool site_load(struct site *site, struct diagnostics *diag);

/* Runs each start, then each init, up to the first that fails. */
bool site_start(struct site *site, struct diagnostics *diag);

/* Starts the executor at that index of the config, or gives it new settings. */
void site_set_executor(struct site *site, size_t index, const struct executor_settings *settings);

/* The settings that it has, or would start with. Returns whether it has started. */
bool site_executor_settings(struct site *site, size_t index, struct executor_settings *settings);
/* Of an executor or a module's pool, once it has started. */
struct executor_stats site_executor_stats(struct site *site, size_t index);

/* Gives the request its site and its host, by its host key and its Host header if it has one. It is for
 * a request that is refused before site_route. Any thread. */
void site_receive(struct site *site, struct eg_request *request);

/* Gives the request its host and its location, and then either a route with an executor, or a
 * response. Any thread. */
void site_route(struct site *site, struct eg_request *request);

/* The same for a request whose path eg_forward has changed. It keeps its host and its executor, and
 * always has a route. False if it has its response too. */
bool site_reroute(struct eg_request *request);

/* For the protocol, just before it encodes a response that is not a stream's. It gives the
 * interceptors the server's own responses; a module's have been to them already. Any thread. */
static inline void site_finalize_response(struct eg_request *request) {
    if (request->site && request->site->scopes.by_location)
        interceptors_finalize(request);
}

/* For the protocol, once it is done with the request. Any thread. */
void site_count_response(struct site *site, const struct eg_request *request, bool is_answered,
                         uint64_t bytes);

/* executor_visit for every executor. Each task is a request's, unless job_task_of says otherwise.
 */
void site_visit(struct site *site, task_visitor *visit, void *argument);

/* Whether any worker thread, a spooling one too, has a task. */
bool site_is_running(struct site *site);

/* The upkeep of the executors; it returns when it is next due, in milliseconds. */
int64_t site_tick(struct site *site);

/* After a crash: nothing starts that has not, and no pool is called. */
void site_halt(struct site *site);

/* Waits for the jobs' tasks, and for every worker thread to end. No request may be waiting or
 * running. */
void site_join(struct site *site);

/* Joins, then runs each fini, then each stop, in reverse order. */
void site_close(struct site *site);
