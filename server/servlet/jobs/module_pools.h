/* The pools that modules run themselves, each in the place of an executor. The main thread's. */
#pragma once

#include "config/features/executors/layers.h"
#include "executor/executor.h"
#include "servlet/loader/module.h"

struct module_pool {
    const struct eg_module *module; /* NULL: the executor is the server's */
    eg_pool callbacks;              /* without `name` and `settings`, which are not kept */
    struct pool_terms terms;
    size_t rows[MAX_SETTINGS], row_count; /* of the settings, in the module's order */
    struct executor_settings settings;    /* the file's, until it is tuned */
    bool is_tuned;
    struct executor_stats stats; /* as last read */
};

/* After the last init. Reports whatever would send work to such a pool. */
void module_pools_check_unused(const struct site *site, struct diagnostics *diag);

void module_pool_tune(struct module_pool *pool, const struct executor_settings *settings);
/* Updates `stats`. */
void module_pool_read(struct module_pool *pool);
