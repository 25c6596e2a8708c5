/* A site is all that a config deploys in one process: modules, mounts and executors. lifecycle.h
 * starts and stops it. */
#pragma once

#include "servlet/bodies/store.h"
#include "servlet/files/cache.h"
#include "servlet/loader/mount.h"
#include "servlet/loader/plugins.h"
#include "servlet/loader/scopes.h"

struct site {
    /* The caller sets these, and leaves the rest zero. */
    const struct config *config;
    const char *const *module_files;    /* copies to load in place of config.modules; or NULL */
    void (*announce)(const char *step); /* called before each step that may hang; or NULL */
    bool is_repeat;  /* this config has served before, as in a restart after a crash */
    bool is_a_check; /* the site will never serve, so it may read the notifiers' secrets */
    int timetable;   /* a borrowed descriptor; see jobs/timetable.h */

    struct eg_module *modules;        /* indexed like config.modules */
    struct eg_mount *mounts;          /* indexed like config.locations; zero without SetHandler */
    struct eg_mount *filters;         /* indexed like config.filters */
    struct bound_provider *providers; /* indexed like config.requirements */
    struct eg_mount core_mount;       /* the mount of no_route, which answers inside the filters */
    /* Indexed like config.executors; NULL for a pool or if not started. */
    struct executor **executors;
    struct module_pool *pools;            /* indexed like `executors` */
    struct wrapper_chain *wrapper_chains; /* indexed like `executors` */
    struct scopes scopes;
    struct bindings bindings;
    struct jobs *jobs;
    struct diagnostics *diag; /* during site_start */
    bool has_crashed;
    size_t lane_count;

    struct body_store bodies;
    struct cache *file_cache;
    struct error_file *error_files;  /* indexed like config.error_documents */
    struct executor *async_executor; /* runs modules' callbacks for suspended requests */
    _Atomic int64_t suspended;
};

static inline struct eg_mount *site_mount_at(struct site *site,
                                             const struct location_config *location) {
    return location->handler.mount
               ? &site->mounts[location->handler.mount - site->config->locations]
               : NULL;
}

/* The location's first interceptor, or NULL. Call this only if `scopes.by_location` is set. */
static inline const struct interception *
site_interceptors_at(const struct site *site, const struct location_config *location) {
    return site->scopes.by_location[location - site->config->locations];
}
