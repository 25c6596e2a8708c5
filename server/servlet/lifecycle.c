/* Runs the steps of a site's life in order: load, start, tick, join and close. */
#include "servlet/lifecycle.h"

#include "servlet/files/recheck.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/must.h"
#include "http/request_id.h"
#include "servlet/jobs/jobs.h"
#include "servlet/jobs/module_pools.h"
#include "servlet/jobs/wrappers.h"
#include "servlet/loader/declarations.h"
#include "servlet/loader/directives.h"
#include "servlet/loader/providers.h"
#include "servlet/output/error_pages.h"

#include <stdlib.h>

static struct eg_module core_module = {.config = &(struct module_config){.name = "core"},
                                       .descriptor = &(eg_descriptor){.name = "core"}};

static void announce(const struct site *site, const char *step, size_t module, const char *path) {
    char memory[512];
    struct text text = TEXT_IN(memory);
    text_format(&text, "the %s of module \"%s\"%s%s", step, site->config->modules[module].name,
                path ? " at " : "", path ? path : "");
    if (site->announce)
        site->announce(text_end(&text));
}

static void declare_mount(struct site *site, struct eg_mount *mount,
                          const struct location_config *location,
                          const struct filter_config *filter, struct diagnostics *diag) {
    struct eg_module *module = &site->modules[filter ? filter->module : location->handler.module];
    const char *path = location->path.text;
    if (!module->descriptor)
        return;
    *mount = (struct eg_mount){.module = module,
                               .location = location,
                               .prefix_size = path[1] ? strlen(path) : 0,
                               .pos = filter ? filter->name.pos : location->handler.name.pos,
                               .is_filter = filter != NULL,
                               .runs_on_admin = module->descriptor->runs_on_admin};
    if (filter && !module->descriptor->filter)
        diag_add(diag, mount->pos, "module \"%s\" is not a filter: its EG_MODULE names no .filter",
                 module->descriptor->name);
    directives_fill(mount, site->config, diag);
}

/* A folder or a page that has gone since the deploy must not keep a crashed server down. */
static void check_files(struct site *site, struct diagnostics *diag) {
    const struct config *config = site->config;
    struct diagnostics warnings = {0}, *missing = site->is_repeat ? &warnings : diag;
    for (size_t i = 0; i < config->filter_count; i++)
        directives_check_folders(&site->filters[i], config, missing);
    for (size_t i = 0; i < config->location_count; i++)
        directives_check_folders(&site->mounts[i], config, missing);
    error_pages_load(site, missing);
    log_diagnostics(LEVEL_WARN, &warnings);
    diag_free(&warnings);
}

bool site_load(struct site *site, struct diagnostics *diag) {
    const struct config *config = site->config;
    site->modules = must(calloc(config->module_count + 1, sizeof *site->modules));
    site->mounts = must(calloc(config->location_count, sizeof *site->mounts));
    site->filters = must(calloc(config->filter_count + 1, sizeof *site->filters));
    site->jobs = jobs_new();
    unsigned earlier_errors = diag->count;
    for (size_t i = 0; i < config->module_count; i++) {
        const char *file = site->module_files ? site->module_files[i] : config->modules[i].path;
        announce(site, "loading", i, NULL);
        if (module_load(&site->modules[i], &config->modules[i], file, diag) &&
            !declarations_check(&site->modules[i], diag))
            site->modules[i].descriptor = NULL;
        site->modules[i].site = site;
    }
    directives_check_lines(config, site->modules, diag);
    for (size_t i = 0; i < config->filter_count; i++)
        if (config->filters[i].location)
            declare_mount(site, &site->filters[i], config->filters[i].location, &config->filters[i],
                          diag);
    for (size_t i = 0; i < config->location_count; i++)
        if (config->locations[i].handler.mount == &config->locations[i])
            declare_mount(site, &site->mounts[i], &config->locations[i], NULL, diag);
    providers_bind(site, diag);
    scopes_build(site, diag);
    bindings_make(site, diag);
    check_files(site, diag);
    return diag->count == earlier_errors;
}

bool site_start(struct site *site, struct diagnostics *diag) {
    const struct config *config = site->config;
    unsigned earlier_errors = diag->count;
    site->diag = diag;
    site->pools = must(calloc(config->executor_count, sizeof *site->pools));
    site->wrapper_chains = must(calloc(config->executor_count, sizeof *site->wrapper_chains));
    request_ids_seed();
    if (!body_store_open(&site->bodies, config, diag))
        return false;
    site->file_cache = cache_new(config->limits.cached_files);
    site->async_executor = executor_create_internal("async");
    for (size_t i = 0; i < config->module_count; i++) {
        announce(site, "start", i, NULL);
        if (!module_start(&site->modules[i], diag))
            return false;
    }
    for (size_t i = 0; i < config->filter_count; i++) {
        announce(site, "init", config->filters[i].module, config->filters[i].location->label);
        if (!mount_open(&site->filters[i], diag))
            return false;
    }
    site->core_mount = (struct eg_mount){.module = &core_module, .first_lane = site->lane_count++};
    for (size_t i = 0; i < config->location_count; i++) {
        const struct location_config *location = &config->locations[i];
        if (location->handler.mount != location)
            continue;
        announce(site, "init", location->handler.module, location->label);
        if (!mount_open(&site->mounts[i], diag))
            return false;
        site->mounts[i].first_lane = site->lane_count;
        site->lane_count += site->mounts[i].router.route_count;
    }
    site->executors = must(calloc(config->executor_count, sizeof(struct executor *)));
    for (size_t i = 0; i < config->executor_count; i++)
        wrappers_init(&site->wrapper_chains[i], &config->executors[i], site->modules, diag);
    module_pools_check_unused(site, diag);
    return diag->count == earlier_errors;
}

void site_set_executor(struct site *site, size_t index, const struct executor_settings *settings) {
    if (site->pools[index].module) {
        module_pool_tune(&site->pools[index], settings);
    } else if (site->executors[index]) {
        executor_configure(site->executors[index], settings);
    } else {
        site->executors[index] = executor_create(site->config->executors[index].name.text, settings,
                                                 site->lane_count, NULL);
        if (site->wrapper_chains[index].count > 0)
            executor_wrap(site->executors[index], wrappers_around, &site->wrapper_chains[index]);
    }
}

bool site_executor_settings(struct site *site, size_t index, struct executor_settings *settings) {
    const struct module_pool *pool = &site->pools[index];
    if (site->executors[index])
        *settings = executor_settings(site->executors[index]);
    else
        *settings = pool->module ? pool->settings : site->config->executors[index].effective;
    return site->executors[index] || pool->is_tuned;
}

struct executor_stats site_executor_stats(struct site *site, size_t index) {
    if (site->executors[index])
        return executor_stats(site->executors[index]);
    module_pool_read(&site->pools[index]);
    return site->pools[index].stats;
}

void site_visit(struct site *site, task_visitor *visit, void *argument) {
    for (size_t i = 0; i < site->config->executor_count; i++)
        if (site->executors[i])
            executor_visit(site->executors[i], visit, argument);
}

bool site_is_running(struct site *site) {
    struct task_counts spooling = executor_stats(site->bodies.spooler).tasks;
    int64_t active = spooling.active + spooling.queued; /* a spool task may still lack a thread */
    if (site->jobs->done_executor)
        active += executor_stats(site->jobs->done_executor).tasks.active;
    for (size_t i = 0; i < site->config->executor_count; i++)
        if (site->executors[i])
            active += executor_stats(site->executors[i]).tasks.active;
    return active > 0;
}

int64_t site_tick(struct site *site) {
    recheck_tick();
    int64_t due_ms =
        earlier(executor_tick(site->bodies.spooler), executor_tick(site->async_executor));
    if (site->jobs->done_executor)
        due_ms = earlier(due_ms, executor_tick(site->jobs->done_executor));
    for (size_t i = 0; i < site->config->executor_count; i++)
        if (site->executors[i])
            due_ms = earlier(due_ms, executor_tick(site->executors[i]));
    return due_ms;
}

void site_halt(struct site *site) {
    site->has_crashed = true;
    for (size_t i = 0; i < site->config->executor_count; i++)
        if (site->executors[i])
            executor_close(site->executors[i]);
}

/* Tasks are asked to give up after GracefulShutdownTimeout. */
static void join_jobs(struct site *site) {
    int64_t timeout_ms = site->config->lifecycle.graceful_timeout_ms;
    for (int64_t begun_ms = clock_ms(); !jobs_drain(site->jobs);) {
        if (timeout_ms > 0 && clock_ms() - begun_ms >= timeout_ms)
            jobs_close(site->jobs);
        jobs_wait(site->jobs, site_tick(site));
    }
    executor_destroy(site->jobs->done_executor);
    site->jobs->done_executor = NULL;
}

void site_join(struct site *site) {
    if (site->jobs && site->jobs->done_executor)
        join_jobs(site);
    for (size_t i = 0; site->executors && i < site->config->executor_count; i++)
        if (site->executors[i])
            executor_destroy(site->executors[i]);
    free(site->executors);
    site->executors = NULL;
    if (site->async_executor)
        executor_destroy(site->async_executor);
    site->async_executor = NULL;
    body_store_close(&site->bodies);
}

void site_close(struct site *site) {
    site_join(site);
    if (!site->mounts)
        return;
    for (size_t i = site->config->location_count; i-- > 0;)
        mount_close(&site->mounts[i]);
    for (size_t i = site->config->filter_count; i-- > 0;)
        mount_close(&site->filters[i]);
    for (size_t i = site->config->module_count; i-- > 0;)
        module_stop(&site->modules[i]);
    /* The arenas go last, since the `done` of a refused task can use its mount's state until
     * now. */
    for (size_t i = 0; i < site->config->location_count; i++)
        arena_release(&site->mounts[i].arena);
    for (size_t i = 0; i < site->config->filter_count; i++)
        arena_release(&site->filters[i].arena);
    error_pages_free(site);
    cache_free(site->file_cache);
    jobs_free(site->jobs);
    arena_release(&site->bindings.arena);
    arena_release(&site->scopes.arena);

    free(site->wrapper_chains);
    free(site->pools);
    free(site->providers);
    free(site->filters);
    free(site->mounts);
    free(site->modules);
}
