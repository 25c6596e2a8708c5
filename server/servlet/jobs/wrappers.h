/* The task wrappers of one executor. */
#pragma once

#include "executor/task.h"
#include "servlet/loader/module.h"

struct wrapping {
    const struct eg_module *modules[MAX_WRAPPERS]; /* outermost first */
    size_t count;
};

/* Once every module has started. `modules` is as config.modules. Reports each that a TaskWrapper
 * names and that is no wrapper. */
void wrapping_init(struct wrapping *wrapping, const struct executor_config *executor,
                   const struct eg_module *modules, struct diagnostics *diag);

/* `contexts` has a place for each wrapper. Any thread. */
void wrapping_capture(const struct wrapping *wrapping, void **contexts);
void wrapping_release(const struct wrapping *wrapping, void *const *contexts);

/* Calls `run` inside the wrappers. `contexts` may be NULL. */
void wrapping_run(const struct wrapping *wrapping, void *const *contexts, struct task *task,
                  void (*run)(struct task *task));

/* For executor_wrap. It wraps requests; a job's task has contexts, and so wraps itself. */
void wrapping_around(struct task *task, void *wrapping);
