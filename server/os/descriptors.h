/* The open listeners and log files of a config. A generation inherits them, and so needs no right
 * to open them itself. */
#pragma once

#include "os/socket_file.h"

/* -1 stands for a descriptor that is not open. */
struct descriptors {
    const struct config *config;
    int *listeners;             /* indexed like config.listens */
    struct socket_file **files; /* likewise; NULL except for a Unix socket that we have bound */
    int *logs;
    size_t listener_count, log_count;
    int error_log;
};

/* Opens them all. A listener that `current` (which may be NULL) has too is shared; logs are always
 * opened anew. Adds a diagnostic for each failure. Call descriptors_close either way. */
bool descriptors_open(struct descriptors *descriptors, const struct config *config,
                      const struct descriptors *current, struct diagnostics *diag);

/* Call it when a generation is about to accept. Makes every listener listen, with the config's
 * backlog and permissions. */
bool descriptors_listen(const struct descriptors *descriptors, const struct descriptors *current,
                        struct diagnostics *diag);

/* From now on, a log on standard error goes to this file instead. Borrows the path. */
void descriptors_replace_standard_error(const char *path);

/* The index of that listener, or -1. */
int descriptors_find_listener(const struct descriptors *descriptors,
                              const struct listen_config *wanted);

/* A letter for each listener: 's' if it is secure, else 'p'. */
const char *descriptors_listener_kinds(const struct descriptors *descriptors, struct arena *arena);

/* Starts this process's error log, on a descriptor of its own. */
bool descriptors_start_log(const struct descriptors *descriptors, struct diagnostics *diag);

/* Also removes the socket files that no other set has. */
void descriptors_close_listeners(struct descriptors *descriptors);
void descriptors_close(struct descriptors *descriptors);
