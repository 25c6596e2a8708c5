/* What a generation finds in the descriptors that it was started with. */
#pragma once

#include "config/config.h"

struct inherited {
    struct document document;
    struct config config;
    int *logs, *listeners;
    size_t listener_count;
    const char **module_files;
};

/* Reads the snapshot, and then becomes the config's User. It lasts as long as the process. */
bool inherited_read(struct inherited *inherited, size_t listener_count, struct diagnostics *diag);

/* The parts that a notifier process or a watcher process needs too. */
bool inherited_read_config(struct inherited *inherited, int fd, struct diagnostics *diag);
const char *inherited_module_path(struct arena *arena, int fd);
