/* Task wrappers: module code that runs around every task of an executor (TaskWrapper). */
#pragma once

#include "executor/task.h"
#include "servlet/loader/module.h"

struct wrapper_chain {
    const struct eg_module *modules[MAX_WRAPPERS]; /* outermost first */
    size_t count;
};

/* Call this once every module has started. `modules` is indexed like config.modules. It is an error
 * if TaskWrapper names a module that has set no wrapper. */
void wrappers_init(struct wrapper_chain *wrapper_chain, const struct executor_config *executor,
                   const struct eg_module *modules, struct diagnostics *diag);

/* `contexts` has one element for each wrapper. Any thread. */
void wrappers_capture(const struct wrapper_chain *wrapper_chain, void **contexts);
void wrappers_release(const struct wrapper_chain *wrapper_chain, void *const *contexts);

/* Calls `run` inside the wrappers. `contexts` may be NULL. */
void wrappers_run(const struct wrapper_chain *wrapper_chain, void *const *contexts,
                  struct task *task, void (*run)(struct task *task));

/* For executor_wrap. Wraps only requests, since a job's task calls wrappers_run with its
 * contexts. */
void wrappers_around(struct task *task, void *wrapper_chain);
