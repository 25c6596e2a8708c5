/* Reads what the supervisor has passed in a new process's descriptors: the config, the collectors'
 * logs and the modules. */
#pragma once

#include "config/config.h"

struct inherited {
    struct document document;
    struct config config;
    int *logs;
    const char **module_files;
};

/* Reads the snapshot, then switches to the config's User. The result is never freed. */
bool inherited_read(struct inherited *inherited, struct diagnostics *diag);

/* The steps that a helper process needs too. */
bool inherited_read_config(struct inherited *inherited, int fd, struct diagnostics *diag);
const char *inherited_module_path(struct arena *arena, int fd);
