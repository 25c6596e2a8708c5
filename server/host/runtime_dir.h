/* RuntimeDir, and the pid file whose lock says that a server is using it. A lock dies with its
 * process, so a pid file that a killed server left behind misleads nobody. */
#pragma once

#include "config/config.h"

#include <sys/un.h>

#define CONTROL_SOCKET "control.sock"

struct runtime_dir {
    int folder, pid_file; /* descriptors */
    bool was_abandoned;   /* by a server that was killed */
};

/* Creates the folder if need be, and writes this process's pid. One with a layout that it does not
 * know is refused untouched. docs/deploying.md has the layout. */
bool runtime_dir_claim(struct runtime_dir *runtime, struct word path, struct report *report);
void runtime_dir_release(struct runtime_dir *runtime);

/* The pid of the server that has claimed the folder, or 0. */
pid_t runtime_dir_owner(int folder);

/* It goes through the folder's descriptor, since a socket's path may have only 107 bytes. */
struct sockaddr_un runtime_dir_control_address(int folder);
