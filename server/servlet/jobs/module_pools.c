/* Implements eg_add_pool. A pool declares its settings and their ranges up front. So the
 * supervisor, which never loads a module, can refuse a whole change, and a pool is never given a
 * value that it cannot honour. */
#include "servlet/jobs/module_pools.h"

#include "base/clock.h"
#include "servlet/jobs/jobs.h"

#include <sys/param.h>

/* ---- Registering ---- */

static const char *add_setting(struct module_pool *pool, const eg_pool_setting *setting) {
    const struct directive *row = setting_find_live(&(struct nearest){.wanted = setting->name});
    if (!row || row->type == VALUE_CHOICE)
        return "is not a number or a duration that eagerctl can set";
    if (row->is_for_alarms)
        return "is an alarm's, which the server obeys for every pool";
    size_t index = (size_t)(row - setting_row(0));
    struct pool_limit *limit = &pool->limits.rows[index];
    if (limit->is_supported)
        return "is in the table twice";
    *limit = (struct pool_limit){.is_supported = true,
                                 .fallback = setting->fallback,
                                 .min = MAX(setting->min, row->min),
                                 .max = setting->max ? earlier(setting->max, row->max) : row->max};
    if (limit->fallback < limit->min || limit->fallback > limit->max)
        return "has a fallback outside its range";
    pool->rows[pool->row_count++] = index;
    return NULL;
}

/* False, with the reason in `problem`. */
static bool describe(struct module_pool *own, const eg_pool *pool, struct text *problem) {
    const char *flaw = NULL;
    if (!pool->read)
        text_string(problem, "its read is NULL");
    else if (pool->settings && !pool->tune)
        text_string(problem, "it has settings, and its tune is NULL");
    for (const eg_pool_setting *each = pool->settings; !problem->size && each && each->name; each++)
        if ((flaw = add_setting(own, each)))
            text_format(problem, "its setting \"%s\" %s", each->name, flaw);
    own->callbacks = (eg_pool){.data = pool->data, .read = pool->read, .tune = pool->tune};
    text_string(&TEXT_IN(own->limits.module), own->module->descriptor->name);
    return problem->size == 0;
}

static bool find_executor(const struct site *site, const char *name, size_t *index,
                          struct text *problem) {
    if (!config_find_executor(site->config, name, index, problem))
        return false;
    if (*index < BUILT_IN_EXECUTORS)
        text_string(problem, "that executor is the server's own");
    else if (site->pools[*index].module)
        text_format(problem, "module \"%s\" has added one of that name",
                    site->pools[*index].limits.module);
    return problem->size == 0;
}

int eg_add_pool(eg_module *module, const eg_pool *pool) {
    if (!module_is_setting_up(module))
        return EG_ESTATE;
    struct site *site = module->site;
    struct module_pool own = {.module = module};
    char memory[512];
    struct text problem = TEXT_IN(memory);
    const char *name = pool && pool->name ? pool->name : NULL;
    size_t index;
    if (!name || !describe(&own, pool, &problem) || !find_executor(site, name, &index, &problem)) {
        diag_add(site->diag, module->config->pos, "module \"%s\" cannot add the pool \"%s\": %s",
                 module->descriptor->name, name ? name : "",
                 name ? text_end(&problem) : "it has no name");
        return EG_EINVAL;
    }
    struct executor_config executor = site->config->executors[index];
    struct resolved_settings resolved;
    executor.limits = &own.limits;
    if (!settings_resolve(&resolved, &executor, NULL, 0, site->diag))
        return EG_EINVAL;
    own.settings = resolved.values;
    site->pools[index] = own;
    return 0;
}

static void refuse_use(const struct site *site, size_t index, struct source_pos pos,
                       const char *work, struct diagnostics *diag) {
    if (site->pools[index].module)
        diag_add(diag, pos,
                 "executor \"%s\" is a pool of module \"%s\", so the server cannot run %s there",
                 site->config->executors[index].name.text, site->pools[index].limits.module, work);
}

void module_pools_check_unused(const struct site *site, struct diagnostics *diag) {
    const struct config *config = site->config;
    for (size_t i = 0; i < config->location_count; i++) {
        const struct location_config *location = &config->locations[i];
        if (location->handler.executor_name.text)
            refuse_use(site, location->handler.executor, location->handler.executor_name.pos,
                       "requests", diag);
    }
    for (size_t i = 0; i < config->executor_count; i++)
        if (config->executors[i].wrapper_count > 0)
            refuse_use(site, i, config->executors[i].wrappers[0].name.pos, "a TaskWrapper", diag);
    list_each (link, &site->jobs->all) {
        const struct eg_job *job = container_of(link, struct eg_job, link);
        refuse_use(site, job->executor, job->mount->pos, job->label, diag);
    }
}

/* ---- Calling the pool ---- */

void module_pool_tune(struct module_pool *pool, const struct executor_settings *settings) {
    long long values[MAX_SETTINGS];
    /* Clamp, since the supervisor checked the ranges of the snapshot's first generation, which may
     * differ. */
    for (size_t i = 0; i < pool->row_count; i++) {
        const struct pool_limit *limit = &pool->limits.rows[pool->rows[i]];
        values[i] = MAX(limit->min,
                        earlier(limit->max, setting_value(settings, setting_row(pool->rows[i]))));
    }
    pool->settings = *settings;
    pool->is_tuned = true;
    if (pool->row_count == 0 || pool->module->site->has_crashed)
        return;
    current_module = pool->module;
    pool->callbacks.tune(pool->callbacks.data, values);
    current_module = NULL;
}

/* Clamps a count, so that the sum of the counts cannot overflow. */
static int64_t as_count(long long reported) {
    return MAX(0, earlier(reported, INT64_MAX / 8));
}

void module_pool_read(struct module_pool *pool) {
    eg_pool_stats read = {0};
    if (pool->module->site->has_crashed) /* the parked thread may hold the pool's lock */
        return;
    current_module = pool->module;
    pool->callbacks.read(pool->callbacks.data, &read);
    current_module = NULL;
    struct task_counts tasks = {.completed = as_count(read.completed),
                                .rejected = as_count(read.rejected),
                                .expired = as_count(read.expired),
                                .cancelled = as_count(read.cancelled),
                                .active = as_count(read.active),
                                .queued = as_count(read.queued)};
    tasks.submitted = tasks.completed + tasks.rejected + tasks.expired + tasks.cancelled +
                      tasks.active + tasks.queued;
    pool->stats = (struct executor_stats){
        .tasks = tasks,
        .threads = as_count(read.threads),
        .largest = MAX(pool->stats.largest, as_count(MAX(read.largest, read.threads)))};
}
