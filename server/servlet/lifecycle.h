/* Loads, starts and stops a site's modules, mounts and executors. */
#pragma once

#include "executor/executor.h"
#include "servlet/loader/site.h"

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
