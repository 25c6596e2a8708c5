/* How a courier or a follower begins: with one line's secrets and that line's module, alone. */
#pragma once

#include "generation/inheritance.h"
#include "ipc/json.h"
#include "servlet/bindings.h"

struct solo {
    json_t *job;
    struct inheritance inherited;
    struct eg_module module;
    struct binding binding;
    struct report report;
};

/* Returns only if the module is ready to be called. The process ends with the supervisor. */
void solo_begin(struct solo *solo, enum outlet_kind kind);

/* `result` and `answer` are the module's, from the callback of that name. `outcome` is an object
 * with whatever else the supervisor is to know. */
_Noreturn void solo_end(struct solo *solo, const char *callback, int result, char *answer,
                        json_t *outcome);
