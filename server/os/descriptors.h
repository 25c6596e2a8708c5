/* The open listeners and log files of a config. The front and the generations are given theirs,
 * and so need no right to open them. */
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

/* As descriptors_open, but only the logs. */
bool descriptors_open_logs(struct descriptors *descriptors, const struct config *config,
                           struct diagnostics *diag);
/* Takes the logs of `fresh`, which has the same config, and closes it. The error log keeps its
 * number. */
void descriptors_replace_logs(struct descriptors *descriptors, struct descriptors *fresh);
/* Opens one log. -1 with a diagnostic on failure. */
int descriptors_open_log(struct word path, struct diagnostics *diag);

/* Call it when the front is about to accept. Makes every listener listen, with the config's
 * backlog and permissions. */
bool descriptors_listen(const struct descriptors *descriptors, const struct descriptors *current,
                        struct diagnostics *diag);

/* From now on, a log on standard error goes to this file instead. Borrows the path. */
void descriptors_replace_standard_error(const char *path);

/* The index of that listener, or -1. */
int descriptors_find_listener(const struct descriptors *descriptors,
                              const struct listen_config *wanted);

/* Starts this process's error log, on a descriptor of its own. */
bool descriptors_start_log(const struct descriptors *descriptors, struct diagnostics *diag);

/* Also removes the socket files that no other set has. */
void descriptors_close_listeners(struct descriptors *descriptors);
void descriptors_close(struct descriptors *descriptors);
