/* Opens a config's logs and listeners, sharing the listeners that are open already. */
#include "os/descriptors.h"

#include "base/files.h"
#include "base/log.h"
#include "base/must.h"
#include "os/activation.h"
#include "os/listeners.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static const char *standard_error_file;

void descriptors_replace_standard_error(const char *path) {
    standard_error_file = path;
}

/* A descriptor, or -errno. */
static int open_log_file(const char *path) {
    if (standard_error_file && (!path || strcmp(path, "/dev/stderr") == 0))
        path = standard_error_file;
    /* Duplicated, not opened: they may be sockets, as under systemd, or another user's pipes. */
    if (!path || strcmp(path, "/dev/stderr") == 0 || strcmp(path, "/dev/stdout") == 0) {
        int standard = path && strcmp(path, "/dev/stdout") == 0 ? STDOUT_FILENO : STDERR_FILENO;
        int fd = fcntl(standard, F_DUPFD_CLOEXEC, 0);
        return fd < 0 ? -errno : fd;
    }
    int error = make_parent_folders(path);
    if (error)
        return error;
    /* Without O_NONBLOCK, a FIFO that has no reader would hang the start. */
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0640);
    if (fd < 0)
        return -errno;
    fcntl(fd, F_SETFL, O_APPEND);
    return fd;
}

int descriptors_open_log(struct word path, struct diagnostics *diag) {
    int fd = open_log_file(path.text);
    if (fd >= 0)
        return fd;
    diag_add(diag, path.pos, "cannot open the log %s: %s",
             path.text ? path.text : "on standard error",
             fd == -ENXIO ? "nothing reads that FIFO" : strerror(-fd));
    return -1;
}

int descriptors_find_listener(const struct descriptors *descriptors,
                              const struct listen_config *wanted) {
    for (size_t i = 0; descriptors && i < descriptors->listener_count; i++)
        if (listen_is_same(&descriptors->config->listens[i], wanted))
            return (int)i;
    return -1;
}

/* Returns whether `current` has any listener on that port. */
static bool allow_overlap_at(const struct descriptors *current, unsigned port, bool allowed) {
    bool any = false;
    for (size_t i = 0; current && i < current->listener_count; i++) {
        const struct listen_config *open = &current->config->listens[i];
        if (open->path || address_port(&open->address) != port)
            continue;
        listener_allow_overlap(current->listeners[i], allowed);
        any = true;
    }
    return any;
}

static int share(int listener, const struct listen_config *wanted, struct diagnostics *diag) {
    int fd = fcntl(listener, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        diag_add(diag, wanted->written.pos, "cannot keep listening: %s", strerror(errno));
    return fd;
}

static int open_listener(const struct listen_config *wanted, const struct config *config,
                         const struct descriptors *current, struct socket_file **file,
                         struct diagnostics *diag) {
    int index = descriptors_find_listener(current, wanted), passed = activation_find(wanted);
    /* A socket that has lost its file can never be reached again, so it is made anew. */
    if (index >= 0 && (!current->files[index] || socket_file_is_in_place(current->files[index]))) {
        *file = socket_file_keep(current->files[index]);
        return share(current->listeners[index], wanted, diag);
    }
    if (passed >= 0)
        return share(passed, wanted, diag);
    if (wanted->path)
        return listener_open_unix(wanted, config, file, diag);
    unsigned port = address_port(&wanted->address);
    int fd =
        listener_open(wanted, config->listen.backlog, allow_overlap_at(current, port, true), diag);
    allow_overlap_at(current, port, false);
    if (fd >= 0)
        listener_allow_overlap(fd, false);
    return fd;
}

/* Counts are raised one by one, so that descriptors_close works wherever memory runs out. */
bool descriptors_open_logs(struct descriptors *descriptors, const struct config *config,
                           struct diagnostics *diag) {
    unsigned earlier_errors = diag->count;
    *descriptors = (struct descriptors){.config = config, .error_log = -1};
    descriptors->logs = must(calloc(config->logs.file_count + 1, sizeof(int)));
    descriptors->error_log = descriptors_open_log(config->logs.error_log, diag);
    for (size_t i = 0; i < config->logs.file_count; descriptors->log_count = ++i)
        descriptors->logs[i] = descriptors_open_log(config->logs.files[i], diag);
    return diag->count == earlier_errors;
}

void descriptors_replace_logs(struct descriptors *descriptors, struct descriptors *fresh) {
    int *old = descriptors->logs;
    dup3(fresh->error_log, descriptors->error_log, O_CLOEXEC);
    descriptors->logs = fresh->logs;
    fresh->logs = old;
    descriptors_close(fresh);
}

bool descriptors_open(struct descriptors *descriptors, const struct config *config,
                      const struct descriptors *current, struct diagnostics *diag) {
    unsigned earlier_errors = diag->count;
    descriptors_open_logs(descriptors, config, diag);
    descriptors->listeners = must(calloc(config->listen_count + 1, sizeof(int)));
    descriptors->files = must(calloc(config->listen_count + 1, sizeof(struct socket_file *)));
    /* Binding beside a passed socket that nearly matches would only add a misleading error. */
    if (!activation_check(config, diag))
        return false;
    for (size_t i = 0; i < config->listen_count; descriptors->listener_count = ++i)
        descriptors->listeners[i] =
            open_listener(&config->listens[i], config, current, &descriptors->files[i], diag);
    return diag->count == earlier_errors;
}

bool descriptors_listen(const struct descriptors *descriptors, const struct descriptors *current,
                        struct diagnostics *diag) {
    for (size_t i = 0; i < descriptors->listener_count; i++) {
        const struct listen_config *wanted = &descriptors->config->listens[i];
        unsigned port = address_port(&wanted->address);
        int fd = descriptors->listeners[i];
        bool overlaps =
            descriptors_find_listener(current, wanted) < 0 && allow_overlap_at(current, port, true);
        listener_allow_overlap(fd, overlaps);
        int error = listen(fd, (int)descriptors->config->listen.backlog) == 0 ? 0 : errno;
        listener_allow_overlap(fd, false);
        allow_overlap_at(current, port, false);
        if (error)
            return diag_add(diag, wanted->written.pos, "cannot listen on %s: %s",
                            wanted->written.text, strerror(error));
    }
    for (size_t i = 0; i < descriptors->listener_count; i++)
        if (descriptors->files[i] &&
            !socket_file_set_access(descriptors->files[i], descriptors->config, diag))
            return false;
    return true;
}

bool descriptors_start_log(const struct descriptors *descriptors, struct diagnostics *diag) {
    int fd = fcntl(descriptors->error_log, F_DUPFD_CLOEXEC, 0);
    int error = fd < 0 ? -errno : log_start(fd, (enum log_level)descriptors->config->logs.level);
    return !error || diag_add(diag, NOWHERE, "cannot start the log: %s", strerror(-error));
}

static void close_all(const int *fds, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (fds[i] >= 0)
            close(fds[i]);
}

void descriptors_close_listeners(struct descriptors *descriptors) {
    for (size_t i = 0; i < descriptors->listener_count; i++)
        socket_file_release(descriptors->files[i]);
    close_all(descriptors->listeners, descriptors->listener_count);
    descriptors->listener_count = 0;
}

void descriptors_close(struct descriptors *descriptors) {
    descriptors_close_listeners(descriptors);
    close_all(descriptors->logs, descriptors->log_count);
    close_all(&descriptors->error_log, 1);
    free(descriptors->listeners);
    free(descriptors->files);
    free(descriptors->logs);
    *descriptors = (struct descriptors){.error_log = -1};
}
