/* Reads the inherited descriptors, in the order that ipc/protocol.h gives. */
#include "generation/inherited.h"

#include "base/must.h"
#include "ipc/inherited.h"
#include "ipc/protocol.h"
#include "os/process.h"

#include <limits.h>
#include <string.h>

static int *take_slots(struct arena *arena, int *next, size_t count) {
    int *fds = must(arena_alloc(arena, count * sizeof *fds));
    for (size_t i = 0; i < count; i++)
        fds[i] = (*next)++;
    return fds;
}

/* A core dump and perf need the real path of the module's copy. If the User cannot read that path,
 * the descriptor's path in /proc is used. The descriptor stays open for the tracer. */
const char *inherited_module_path(struct arena *arena, int fd) {
    char target[PATH_MAX] = "";
    const char *link = must(arena_format(arena, "/proc/%d/fd/%d", getpid(), fd));
    bool reachable = readlink(link, target, sizeof target - 1) > 0 && access(target, R_OK) == 0;
    return reachable ? must(arena_string(arena, target)) : link;
}

bool inherited_read_config(struct inherited *inherited, int fd, struct diagnostics *diag) {
    if (!inherited_read_document(&inherited->document, fd, diag))
        return false;
    config_build(&inherited->config, &inherited->document, diag);
    return diag->count == 0;
}

bool inherited_read(struct inherited *inherited, struct diagnostics *diag) {
    struct config *config = &inherited->config;

    if (!inherited_read_config(inherited, SLOT_DOCUMENT, diag) ||
        !process_switch_user(config, diag))
        return false;

    int next = SLOT_LISTS;
    close(SLOT_DOCUMENT);
    inherited->logs =
        take_slots(&config->arena, &next, config->logs.file_count - config->logs.access_file_count);
    const int *modules = take_slots(&config->arena, &next, config->module_count);

    inherited->module_files =
        must(arena_alloc(&config->arena, config->module_count * sizeof(char *)));
    for (size_t i = 0; i < config->module_count; i++)
        inherited->module_files[i] = inherited_module_path(&config->arena, modules[i]);
    return true;
}
