/* What a generation finds in the descriptors that it was started with. */
#pragma once

#include "config/config.h"

struct inheritance {
    struct document document;
    struct config config;
    int *logs, *listeners;
    size_t listener_count;
    const char **module_files;
};

/* Reads the snapshot, and then becomes the config's User. It lasts as long as the process. */
bool inheritance_take(struct inheritance *inheritance, size_t listener_count,
                      struct diagnostics *diag);

/* The parts that a notifier process or a watcher process needs too. */
bool inheritance_read_config(struct inheritance *inheritance, int fd, struct diagnostics *diag);
const char *inheritance_module_path(struct arena *arena, int fd);
