/* Runs a task inside its executor's wrappers, each inside the one before. */
#include "servlet/jobs/wrappers.h"

#include "base/log.h"
#include "servlet/request/request.h"

/* One wrapper's view of the task. It lives on the worker's stack. */
struct eg_task {
    const struct wrapper_chain *wrapper_chain;
    void *const *contexts;
    struct task *task;
    void (*run)(struct task *task);
    size_t depth; /* how many wrappers have begun */
};

/* The task for which this thread may now call eg_task_run, or NULL. */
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

void wrappers_init(struct wrapper_chain *wrapper_chain, const struct executor_config *executor,
                   const struct eg_module *modules, struct diagnostics *diag) {
    for (size_t i = 0; i < executor->wrapper_count; i++) {
        const struct eg_module *module = &modules[executor->wrappers[i].module];
        wrapper_chain->modules[wrapper_chain->count++] = module;
        if (!module->wrapper.around)
            diag_add(diag, executor->wrappers[i].name.pos,
                     "module \"%s\" is not a task wrapper: it does not call eg_set_wrapper",
                     module->descriptor->name);
    }
}

void wrappers_capture(const struct wrapper_chain *wrapper_chain, void **contexts) {
    const struct eg_module *outer = current_module;
    for (size_t i = 0; i < wrapper_chain->count; i++) {
        current_module = wrapper_chain->modules[i];
        if (current_module->wrapper.capture)
            contexts[i] = current_module->wrapper.capture();
    }
    current_module = outer;
}

void wrappers_release(const struct wrapper_chain *wrapper_chain, void *const *contexts) {
    const struct eg_module *outer = current_module;
    for (size_t i = wrapper_chain->count; i-- > 0;) {
        current_module = wrapper_chain->modules[i];
        if (contexts[i] && current_module->wrapper.release)
            current_module->wrapper.release(contexts[i]);
    }
    current_module = outer;
}

static void run_next_wrapper(struct eg_task inner) {
    static _Atomic int64_t next_log_ms;
    if (inner.depth == inner.wrapper_chain->count) {
        inner.run(inner.task);
        return;
    }
    const struct eg_module *module = inner.wrapper_chain->modules[inner.depth];
    void *context = inner.contexts ? inner.contexts[inner.depth] : NULL;
    inner.depth++;
    current_module = module;
    awaited = &inner;
    module->wrapper.around(&inner, context);
    if (eg_task_run(&inner) == 0 && log_is_due(&next_log_ms))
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
    run_next_wrapper(*task);
    current_module = module;
    current_request = request;
    return 0;
}

const char *eg_task_name(eg_task *task) {
    return task->task->lane_name;
}

void wrappers_run(const struct wrapper_chain *wrapper_chain, void *const *contexts,
                  struct task *task, void (*run)(struct task *task)) {
    run_next_wrapper((struct eg_task){
        .wrapper_chain = wrapper_chain, .contexts = contexts, .task = task, .run = run});
}

void wrappers_around(struct task *task, void *wrapper_chain) {
    if (task->is_background) {
        task->run(task);
        return;
    }
    current_request = request_of(task); /* so that a crash in a wrapper is answered with 500 */
    wrappers_run(wrapper_chain, NULL, task, task->run);
    current_request = NULL;
    current_module = NULL;
}
