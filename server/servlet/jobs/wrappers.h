/* The task wrappers of one executor. */
#pragma once

#include "executor/task.h"
#include "servlet/loader/module.h"

struct wrapper_chain {
    const struct eg_module *modules[MAX_WRAPPERS]; /* outermost first */
    size_t count;
};

/* Once every module has started. `modules` is as config.modules. Reports each that a TaskWrapper
 * names and that is no wrapper. */
void wrappers_init(struct wrapper_chain *wrapper_chain, const struct executor_config *executor,
                   const struct eg_module *modules, struct diagnostics *diag);

/* `contexts` has a place for each wrapper. Any thread. */
void wrappers_capture(const struct wrapper_chain *wrapper_chain, void **contexts);
void wrappers_release(const struct wrapper_chain *wrapper_chain, void *const *contexts);

/* Calls `run` inside the wrappers. `contexts` may be NULL. */
void wrappers_run(const struct wrapper_chain *wrapper_chain, void *const *contexts,
                  struct task *task, void (*run)(struct task *task));

/* For executor_wrap. It wraps requests; a job's task has contexts, and so wraps itself. */
void wrappers_around(struct task *task, void *wrapper_chain);
