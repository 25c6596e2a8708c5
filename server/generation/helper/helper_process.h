/* How a notifier process or a watcher process begins: with one line's secrets and that line's
 * module, alone. */
#pragma once

#include "generation/inherited.h"
#include "ipc/json.h"
#include "servlet/loader/plugins.h"

struct helper_process {
    json_t *job;
    struct inherited inherited;
    struct eg_module module;
    struct binding binding;
    struct diagnostics diag;
};

/* Returns only if the module is ready to be called. The process ends with the supervisor. */
void helper_process_begin(struct helper_process *helper, enum plugin_kind kind);

/* `result` and `answer` are the module's, from the callback of that name. `outcome` is an object
 * with whatever else the supervisor is to know. */
_Noreturn void helper_process_end(struct helper_process *helper, const char *callback, int result,
                                  char *answer, json_t *outcome);
