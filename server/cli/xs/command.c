/* Builds a command's arguments, and runs it with posix_spawn. */
#include "base/must.h"
#include "cli/xs/eagerxs.h"
#include "config/syntax/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

void args_add(struct args *args, struct arena *arena, const char *word) {
    *ARENA_ADD(arena, args->items, args->count) = word;
}

void args_add_all(struct args *args, struct arena *arena, const char *const *items, size_t count) {
    for (size_t i = 0; i < count; i++)
        args_add(args, arena, items[i]);
}

bool args_split(struct args *args, struct arena *arena, const char *text) {
    struct diagnostics diag = {0};
    struct node line = {.name = ""}; /* so that the first word is not taken for a name */
    split_words(&line, text, arena, &diag);
    args_add_all(args, arena, line.words, line.word_count);
    bool split = diag.count == 0 || xs_fail("cannot make words of %s: %.*s", text,
                                            (int)diag.lines.size - 1, diag.lines.data);
    diag_free(&diag);
    return split;
}

/* Returns 0 or an errno. The child starts with no signal blocked. If `output` is not -1, it is the
 * child's standard output, and standard error is discarded. */
static int spawn(const struct args *command, int output, pid_t *child) {
    char **arguments = must(calloc(command->count + 1, sizeof *arguments));
    memcpy(arguments, command->items, command->count * sizeof *arguments);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    if (output >= 0) {
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    }
    int error = posix_spawnp(child, command->items[0], &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    free(arguments);
    return error;
}

bool command_run(const struct args *command, bool echo) {
    for (size_t i = 0; echo && i < command->count; i++)
        printf("%s%c", command->items[i], i + 1 < command->count ? ' ' : '\n');
    const char *program = command->items[0];
    pid_t child;
    int status, error = spawn(command, -1, &child);
    if (error)
        return xs_fail("cannot run %s: %s; install it, or name a compiler in CC or CXX", program,
                       strerror(error));
    if (waitpid(child, &status, 0) < 0)
        return xs_fail("cannot wait for %s: %s", program, strerror(errno));
    if (WIFSIGNALED(status))
        return xs_fail("%s was ended by a signal: %s", program, strsignal(WTERMSIG(status)));
    return status == 0;
}

void command_read(const struct args *command, struct buffer *output) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        xs_fail("cannot run %s: %s", command->items[0], strerror(errno));
        return;
    }
    pid_t child;
    int error = spawn(command, ends[1], &child);
    close(ends[1]);
    buffer_read(output, ends[0], 16 << 20);
    close(ends[0]);
    if (!error)
        waitpid(child, NULL, 0);
}
