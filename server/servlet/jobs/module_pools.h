/* Thread pools that modules run themselves (eg_add_pool), each in place of an <Executor>. Only the
 * main thread may call these functions. */
#pragma once

#include "config/features/executors/layers.h"
#include "executor/executor.h"
#include "servlet/loader/module.h"

struct module_pool {
    const struct eg_module *module; /* NULL if the server runs this executor itself */
    eg_pool callbacks;              /* without `name` and `settings`, which are not kept */
    struct pool_limits limits;
    size_t rows[MAX_SETTINGS], row_count; /* of the settings, in the module's order */
    struct executor_settings settings;    /* from the config file, until the pool is tuned */
    bool is_tuned;
    struct executor_stats stats; /* as last read */
};

/* Call this after the last init. It is an error for anything to send work to a module's pool. */
void module_pools_check_unused(const struct site *site, struct diagnostics *diag);

void module_pool_tune(struct module_pool *pool, const struct executor_settings *settings);
/* Updates `stats`. */
void module_pool_read(struct module_pool *pool);
