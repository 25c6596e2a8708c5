/* RuntimeDir, and the pid file whose lock says that a server is using it. A lock dies with its
 * process, so a pid file that a killed server left behind misleads nobody. */
#pragma once

#include "config/config.h"

#include <limits.h>
#include <sys/un.h>

#define CONTROL_SOCKET "control.sock"

struct runtime_dir {
    int folder, pid_file; /* descriptors */
    bool was_abandoned;   /* by a server that was killed */
};

/* Creates and locks the folder, and writes this process's pid and its config's path. A folder with
 * an unknown layout is refused untouched. docs/operating/deploying.md has the layout. */
bool runtime_dir_claim(struct runtime_dir *runtime, const struct config *config,
                       struct diagnostics *diag);
void runtime_dir_release(struct runtime_dir *runtime);

/* The pid of the server that has claimed the folder, or 0. */
pid_t runtime_dir_owner(int folder);

/* Gives the absolute path of that server's config file. False if it is not known. */
bool runtime_dir_config(int folder, char path[PATH_MAX]);

/* The address uses the folder's descriptor, since a socket's path may have only 107 bytes. */
struct sockaddr_un runtime_dir_control_address(int folder);
