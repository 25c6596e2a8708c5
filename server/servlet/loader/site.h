/* All that a config deploys in one process: modules, mounts and executors. */
#pragma once

#include "servlet/loader/plugins.h"
#include "servlet/loader/mount.h"
#include "servlet/loader/scopes.h"
#include "servlet/message/body.h"

struct site {
    /* Set these, and leave the rest zero. */
    const struct config *config;
    const char *const *module_files;    /* copies to load in place of config.modules; or NULL */
    void (*announce)(const char *step); /* told before each step that may hang; or NULL */
    bool is_repeat;  /* this config has been serving, and must again: as after a crash */
    bool is_a_check; /* it will never serve, so it may read the notifiers' secrets */
    int timetable;   /* borrowed; only jobs_submit_due needs it */

    struct eg_module *modules; /* as config.modules */
    struct eg_mount *mounts;   /* as config.locations; all zero where there is no SetHandler */
    struct eg_mount *filters;  /* as config.filters */
    struct bound_provider *providers; /* as config.requirements */
    struct eg_mount core_mount;  /* gives the server's own answers where filters must see them */
    struct executor **executors; /* as config.executors; NULL for a pool, or until started */
    struct module_pool *pools;   /* likewise */
    struct wrapper_chain *wrapper_chains; /* likewise */
    struct scopes scopes;
    struct bindings bindings;
    struct jobs *jobs;
    struct diagnostics *diag; /* during site_start */
    bool has_crashed;
    size_t lane_count;
    struct route_counters *route_counters; /* by lane */
    struct body_store bodies;
    struct error_file *error_files;  /* as config.error_documents */
    struct executor *async_executor; /* runs modules' callbacks for suspended requests */
    _Atomic int64_t suspended;
};

static inline struct eg_mount *site_mount_at(struct site *site,
                                             const struct location_config *location) {
    return location->handler.mount
               ? &site->mounts[location->handler.mount - site->config->locations]
               : NULL;
}

/* The first of the location's interceptors, or NULL. Only if `scopes.by_location` is set. */
static inline const struct interception *
site_interceptors_at(const struct site *site, const struct location_config *location) {
    return site->scopes.by_location[location - site->config->locations];
}
