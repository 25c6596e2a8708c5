/* Forks, and reports to the parent through a pipe: one byte for the outcome, and then text. */
#include "os/detach.h"

#include "base/files.h"
#include "base/must.h"
#include "os/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static _Noreturn void await_outcome(int fd) {
    struct buffer outcome = {0};
    buffer_read(&outcome, fd, 1 << 24);
    bool serving = outcome.size > 0 && outcome.data[0] == '+';
    fputs(outcome.size > 0 ? outcome.data + 1 : "eagerd: the server ended before it was serving\n",
          stderr);
    _exit(serving ? EXIT_SUCCESS : EXIT_FAILURE);
}

int detach_begin(void) {
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0) {
        fprintf(stderr, "eagerd: cannot detach: %s\n", strerror(errno));
        _exit(EXIT_FAILURE);
    }
    close(ends[child == 0 ? 0 : 1]);
    if (child > 0)
        await_outcome(ends[0]);
    setsid();
    return ends[1];
}

static bool replace_unless_file(int stream) {
    struct stat status;
    if (fstat(stream, &status) == 0 && S_ISREG(status.st_mode))
        return false;
    int fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return false;
    dup2(fd, stream);
    close(fd);
    return true;
}

const char *detach_streams(const struct config *config, struct arena *arena) {
    const char *fallback = path_resolve(arena, config->process.runtime_dir.text, "error.log");
    replace_unless_file(STDIN_FILENO);
    replace_unless_file(STDOUT_FILENO);
    if (!replace_unless_file(STDERR_FILENO))
        return NULL;
    descriptors_replace_standard_error(fallback);
    return config->logs.error_log.text ? NULL : fallback;
}

void detach_tell(int fd, bool serving, const char *text) {
    write_all(fd, serving ? "+" : "-", 1, NULL);
    write_all(fd, text, strlen(text), NULL);
    close(fd);
}
