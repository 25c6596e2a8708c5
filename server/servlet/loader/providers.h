/* The access providers of modules, as the Require lines name them. */
#pragma once

#include "servlet/loader/mount.h"

struct bound_provider {
    const eg_provider *provider;
    struct eg_mount
        mount; /* stands for the module while its provider runs; it has no state or location */
    bool precedes_body;
};

/* Finds the provider of each line that names a module's, and has it check the words. */
void providers_bind(struct site *site, struct diagnostics *diag);

/* After providers_bind: the module whose provider the line names, or NULL. */
const struct eg_module *provider_module_of(const struct site *site, const struct requirement *line);
