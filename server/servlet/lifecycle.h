/* Loads, starts and stops a site's modules, mounts and executors. This is the top of servlet/. */
#pragma once

#include "executor/executor.h"
#include "servlet/loader/site.h"

/* Loads the modules and reads their directives, without starting them. Every error goes to `diag`.
 * Call site_close afterwards, even on failure. */
bool site_load(struct site *site, struct diagnostics *diag);

/* Runs each module's start, then each mount's init, and stops at the first failure. */
bool site_start(struct site *site, struct diagnostics *diag);

/* Starts the executor at that index of the config, or gives it new settings. */
void site_set_executor(struct site *site, size_t index, const struct executor_settings *settings);

/* Gives the executor's settings, or those it would start with. Returns whether it has started. */
bool site_executor_settings(struct site *site, size_t index, struct executor_settings *settings);
/* Of an executor or a module's pool, once it has started. */
struct executor_stats site_executor_stats(struct site *site, size_t index);

/* Calls executor_visit on every executor. A task is a request unless job_task_of says otherwise. */
void site_visit(struct site *site, task_visitor *visit, void *argument);

/* Whether any worker thread or spooler thread has a task. */
bool site_is_running(struct site *site);

/* Runs the executors' tick. Returns the milliseconds until the next call is due. */
int64_t site_tick(struct site *site);

/* After a crash: no waiting task starts any more, and no module's pool is called. */
void site_halt(struct site *site);

/* Waits for the jobs' tasks, and for every worker thread to end. No request may be waiting or
 * running. */
void site_join(struct site *site);

/* Calls site_join, then each fini and each stop, in the reverse order of starting. */
void site_close(struct site *site);
