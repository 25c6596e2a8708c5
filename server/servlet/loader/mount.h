/* A mount is a module at a <Location>, with its routes and its state. It is constant once the
 * module's init has returned. */
#pragma once

#include "servlet/loader/module.h"
#include "servlet/loader/router.h"

struct eg_mount {
    struct eg_module *module;
    const struct location_config *location;
    size_t prefix_size;    /* of the location's path; 0 for "/" */
    struct source_pos pos; /* of its SetHandler or Filter */
    bool is_filter, runs_on_admin;
    struct arena arena;
    struct router router;
    eg_handler mapper; /* or NULL */
    size_t first_lane; /* each route has a lane in every executor, numbered from here */
    void *state;
    bool initialised;
};

/* Runs the module's init. The caller has set the fields above `arena`. */
bool mount_open(struct eg_mount *mount, struct diagnostics *diag);
/* Whether this thread is in the mount's init. */
bool mount_is_opening(const struct eg_mount *mount);
/* Runs fini, if init succeeded. Harmless on a mount that is all zero. The caller frees the
 * arena. */
void mount_close(struct eg_mount *mount);

/* The index of the executor for the mount's work at that location. */
static inline size_t mount_executor(const struct eg_mount *mount,
                                    const struct location_config *location) {
    return mount->runs_on_admin && !location->handler.names_executor ? ADMIN_EXECUTOR
                                                                     : location->handler.executor;
}

static inline const char *mount_path_below(const struct eg_mount *mount, const char *path) {
    return path + mount->prefix_size;
}
