/* Runs a task inside its executor's wrappers, each inside the one before. */
#include "servlet/jobs/wrappers.h"

#include "base/log.h"
#include "servlet/request/request.h"

/* One wrapper's view of the task. It lives on the worker's stack. */
struct eg_task {
    const struct wrapping *wrapping;
    void *const *contexts;
    struct task *task;
    void (*run)(struct task *task);
    size_t depth; /* how many wrappers have begun */
};

/* The one that may call eg_task_run on this thread now, or NULL. */
static _Thread_local const struct eg_task *awaited;

int eg_set_wrapper(eg_module *module, const eg_wrapper *wrapper) {
    if (!module_is_setting_up(module))
        return EG_ESTATE;
    if (wrapper && wrapper->around && !module->wrapper.around) {
        module->wrapper = *wrapper;
        return 0;
    }
    diag_add(module->site->diag, module->config->pos, "module \"%s\" has a bad wrapper: %s",
             module->descriptor->name,
             module->wrapper.around ? "it has set one already" : "its around is NULL");
    return EG_EINVAL;
}

void wrapping_init(struct wrapping *wrapping, const struct executor_config *executor,
                   const struct eg_module *modules, struct diagnostics *diag) {
    for (size_t i = 0; i < executor->wrapper_count; i++) {
        const struct eg_module *module = &modules[executor->wrappers[i].module];
        wrapping->modules[wrapping->count++] = module;
        if (!module->wrapper.around)
            diag_add(diag, executor->wrappers[i].name.pos,
                     "module \"%s\" is not a task wrapper: it does not call eg_set_wrapper",
                     module->descriptor->name);
    }
}

void wrapping_capture(const struct wrapping *wrapping, void **contexts) {
    const struct eg_module *outer = current_module;
    for (size_t i = 0; i < wrapping->count; i++) {
        current_module = wrapping->modules[i];
        if (current_module->wrapper.capture)
            contexts[i] = current_module->wrapper.capture();
    }
    current_module = outer;
}

void wrapping_release(const struct wrapping *wrapping, void *const *contexts) {
    const struct eg_module *outer = current_module;
    for (size_t i = wrapping->count; i-- > 0;) {
        current_module = wrapping->modules[i];
        if (contexts[i] && current_module->wrapper.release)
            current_module->wrapper.release(contexts[i]);
    }
    current_module = outer;
}

static void go_on(struct eg_task inner) {
    static _Atomic int64_t next_complaint_ms;
    if (inner.depth == inner.wrapping->count) {
        inner.run(inner.task);
        return;
    }
    const struct eg_module *module = inner.wrapping->modules[inner.depth];
    void *context = inner.contexts ? inner.contexts[inner.depth] : NULL;
    inner.depth++;
    current_module = module;
    awaited = &inner;
    module->wrapper.around(&inner, context);
    if (eg_task_run(&inner) == 0 && log_is_due(&next_complaint_ms))
        log_core(LEVEL_ERROR,
                 "the wrapper of module \"%s\" did not call eg_task_run, so %s has run after it",
                 module->descriptor->name, inner.task->lane_name);
}

int eg_task_run(eg_task *task) {
    if (!task || task != awaited)
        return EG_ESTATE;
    const struct eg_module *module = current_module;
    struct eg_request *request = current_request;
    awaited = NULL;
    go_on(*task);
    current_module = module;
    current_request = request;
    return 0;
}

const char *eg_task_name(eg_task *task) {
    return task->task->lane_name;
}

void wrapping_run(const struct wrapping *wrapping, void *const *contexts, struct task *task,
                  void (*run)(struct task *task)) {
    go_on((struct eg_task){.wrapping = wrapping, .contexts = contexts, .task = task, .run = run});
}

void wrapping_around(struct task *task, void *wrapping) {
    if (task->is_background) {
        task->run(task);
        return;
    }
    current_request = request_of(task); /* so that a crash in a wrapper is answered with 500 */
    wrapping_run(wrapping, NULL, task, task->run);
    current_request = NULL;
    current_module = NULL;
}
