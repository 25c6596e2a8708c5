/* Starts this same executable again, whatever has happened to its file since. */
#pragma once

#include "config/config.h"
#include "ipc/ipc_socket.h"

struct spawn {
    const char *flag, *argument; /* `argument` may be NULL */
    int error_log;
    const int *slots; /* the descriptors after SLOT_IPC */
    size_t slot_count;
    const struct account *account; /* to run as, or NULL */
    /* The process inherits no environment variable that holds a secret of this config's Notify or
     * ConfigCentre lines, except for those that `own_lines` use. */
    const struct config *config;
    const struct plugin_config *own_lines;
    size_t own_line_count;
    bool leads_group; /* of processes, so that the programs it starts can be killed with it */
    uv_exit_cb on_exit;
};

/* Starts the process and opens its IPC socket; set the IPC socket's callbacks first. Returns 0 or a
 * libuv error. Either way, call spawn_close once the process has ended or failed to start. */
int spawn_self(uv_loop_t *loop, uv_process_t *process, struct ipc_socket *ipc,
               const struct spawn *spawn);

/* Frees `owner`, the memory that holds both, once libuv is done with them. */
void spawn_close(uv_process_t *process, struct ipc_socket *ipc, void *owner);
