/* Wraps uv_spawn, adding an IPC socket and filtering the environment. */
#include "supervisor/spawn/spawn.h"

#include "base/must.h"
#include "ipc/protocol.h"
#include "os/systemd.h"

#include <errno.h>
#include <stdlib.h>

static uv_stdio_container_t inherited(int fd) {
    return (uv_stdio_container_t){.flags = UV_INHERIT_FD, .data.fd = fd};
}

static void run_as(uv_process_options_t *options, const struct account *account) {
    if (account->uid != UNSET && (uid_t)account->uid != geteuid())
        options->flags |= UV_PROCESS_SETUID;
    if (account->gid != UNSET && (gid_t)account->gid != getegid())
        options->flags |= UV_PROCESS_SETGID;
    options->uid = (uid_t)account->uid;
    options->gid = (gid_t)account->gid;
}

/* The caller frees the array. unsetenv in the child would not do, since it leaves the secret's
 * bytes in the child's memory. */
static char **environment_for(const struct spawn *spawn) {
    const struct config *config = spawn->config;
    size_t count = 0;
    while (environ[count])
        count++;
    char **kept = must(calloc(count + 1, sizeof *kept)), **end = kept;
    for (char **entry = environ; *entry; entry++) {
        if (systemd_owns_variable(*entry))
            continue;
        if (plugins_use_variable(spawn->own_lines, spawn->own_line_count, *entry) ||
            !(plugins_use_variable(config->notifiers, config->notifier_count, *entry) ||
              plugins_use_variable(config->centres, config->centre_count, *entry)))
            *end++ = *entry;
    }
    return kept;
}

int spawn_self(uv_loop_t *loop, uv_process_t *process, struct ipc_socket *ipc,
               const struct spawn *spawn) {
    int ends[2];
    *process = (uv_process_t){0};
    ipc->closed = true;
    ipc->limit = MAX_IPC_BYTES;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -errno;

    size_t count = SLOT_IPC + 1 + spawn->slot_count;
    uv_stdio_container_t *slots = must(calloc(count, sizeof *slots));
    slots[STDOUT_FILENO] = inherited(STDOUT_FILENO);
    slots[STDERR_FILENO] = inherited(spawn->error_log);
    slots[SLOT_IPC] = inherited(ends[1]);
    for (size_t i = 0; i < spawn->slot_count; i++)
        slots[SLOT_IPC + 1 + i] = inherited(spawn->slots[i]);
    char *arguments[] = {"eagerd", (char *)spawn->flag, (char *)spawn->argument, NULL};
    uv_process_options_t options = {.file = "/proc/self/exe",
                                    .args = arguments,
                                    .env = environment_for(spawn),
                                    .flags = spawn->leads_group ? UV_PROCESS_DETACHED : 0,
                                    .exit_cb = spawn->on_exit,
                                    .stdio = slots,
                                    .stdio_count = (int)count};
    if (spawn->account)
        run_as(&options, spawn->account);
    int error = ipc_open(ipc, loop, ends[0]);
    if (!error)
        error = uv_spawn(loop, process, &options);
    close(ends[1]);
    free(slots);
    free(options.env);
    return error;
}

struct closing {
    void *owner;
    int handles;
};

static void release(struct closing *closing) {
    if (--closing->handles > 0)
        return;
    free(closing->owner);
    free(closing);
}

static void on_closed(uv_handle_t *handle) {
    release(handle->data);
}

/* Closes both handles at once, since the loop may be closed before it runs again. */
void spawn_close(uv_process_t *process, struct ipc_socket *ipc, void *owner) {
    struct closing *closing = must(malloc(sizeof *closing));
    *closing = (struct closing){owner, 1 + (process->loop != NULL) + !ipc->closed};
    process->data = ipc->poll.data = closing;
    if (process->loop)
        uv_close((uv_handle_t *)process, on_closed);
    ipc_close(ipc, on_closed);
    release(closing);
}
