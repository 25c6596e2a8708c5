/* The start and the end of a helper process, which is a notifier process or a watcher process. It
 * has the secrets and the module of just one config line. */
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

/* Answers the supervisor and exits. `result` and `answer` came from the module's function named
 * `callback`. `outcome` is an object with whatever else the supervisor is to know. */
_Noreturn void helper_process_end(struct helper_process *helper, const char *callback, int result,
                                  char *answer, json_t *outcome);
