/* Binds each Require line that names a module's access provider to that provider. */
#pragma once

#include "servlet/loader/mount.h"

struct bound_provider {
    const eg_provider *provider;
    struct eg_mount mount; /* the `stage_mount` while the provider runs; no state or location */
    bool precedes_body;
};

/* Finds the provider of each such line, and has the provider check the line's words. */
void providers_bind(struct site *site, struct diagnostics *diag);

/* After providers_bind: the module whose provider the line names, or NULL. */
const struct eg_module *provider_module_of(const struct site *site, const struct requirement *line);
