/* Implements the control client with blocking I/O, since a command has nothing else to do. */
#include "cli/ctl/call.h"

#include "base/files.h"
#include "base/must.h"
#include "config/build/features.h"
#include "eagerd.h"
#include "ipc/control_protocol.h"
#include "os/runtime_dir.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum {
    SILENCE_SECONDS = 20 /* a server that is busy with a request says so every five */
};

/* Searches inside sections too, so that an unclosed section cannot hide the RuntimeDir line. */
static const char *last_runtime_dir(const struct node *node, const char *found) {
    for (; node; node = node->next) {
        if (eg_strcasecmp(node->name, "RuntimeDir") == 0 && node->word_count > 0)
            found = node->words[0];
        found = last_runtime_dir(node->children, found);
    }
    return found;
}

/* Two configs in one folder have the same RuntimeDir by default. */
static bool runs_another_config(const char *folder, const char *config) {
    char running[PATH_MAX];
    int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_another = runtime_dir_config(fd, running) && strcmp(running, config) != 0 &&
                      !is_same_file(running, config);
    close(fd);
    if (is_another)
        warnx("the server on RuntimeDir %s runs %s, not %s; name that file with -f, or the "
              "folder with eagerctl -r",
              folder, running, config);
    return is_another;
}

char *control_find_folder(const struct document_source *source) {
    struct diagnostics ignored = {0};
    struct document document;
    if (!document_read(&document, source, &ignored))
        fprintf(stderr, "%s", ignored.lines.data);
    const char *written = last_runtime_dir(document.first, directive_find("RuntimeDir")->fallback);
    char *folder = must(strdup(path_resolve(&document.arena, document.root, written)));
    if (document.path && runs_another_config(folder, document.path)) {
        free(folder);
        folder = NULL;
    }
    document_free(&document);
    diag_free(&ignored);
    return folder;
}

struct server {
    pid_t pid;   /* 0 if none runs */
    int socket;  /* -1 if it cannot be reached */
    int problem; /* the errno, if so */
};

static struct server connect_to_server(const char *path) {
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return (struct server){.socket = -1, .problem = errno};
    struct server server = {.pid = runtime_dir_owner(folder),
                            .socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    struct sockaddr_un address = runtime_dir_control_address(folder);
    struct timeval timeout = {.tv_sec = SILENCE_SECONDS};
    setsockopt(server.socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(server.socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    if (connect(server.socket, (struct sockaddr *)&address, sizeof address) != 0) {
        server.problem = errno;
        close(server.socket);
        server.socket = -1;
    }
    close(folder);
    return server;
}

static bool lacks_socket(const struct server *server) {
    return server->problem == ENOENT || server->problem == ECONNREFUSED;
}

static void explain_unreachable(const char *folder, const struct server *server) {
    if (lacks_socket(server) && server->pid)
        warnx("the server on RuntimeDir %s (pid %d) has no control socket: it runs with -X, or is "
              "only just starting",
              folder, server->pid);
    else if (lacks_socket(server))
        warnx("no server is running on RuntimeDir %s; if it was started with another, name that "
              "with eagerctl -r",
              folder);
    else
        warnx("cannot reach the server on RuntimeDir %s: %s%s", folder, strerror(server->problem),
              server->problem == EACCES ? "; only its owner and root may" : "");
}

static json_t *read_result(FILE *stream) {
    json_t *result = NULL;
    for (bool waiting = true; waiting;) {
        errno = 0;
        json_t *message = json_loadf(stream, JSON_DISABLE_EOF_CHECK, NULL);
        const char *text = json_text_at(message, "text");
        waiting = message_is(message, "waiting");
        if (waiting)
            warnx("waiting for %s", text);
        else if (message_is(message, "result") && json_object_get(message, "body"))
            result = json_incref(json_object_get(message, "body"));
        else if (message_is(message, "error") && strchr(text, '\n'))
            fputs(text, stderr);
        else if (message_is(message, "error"))
            warnx("%s", text);
        else if (errno == EAGAIN)
            warnx("the server has said nothing for %d seconds; it may still act later",
                  SILENCE_SECONDS);
        else if (!message && (feof(stream) || ferror(stream)))
            warnx("the server closed the connection without an answer");
        else
            warnx("cannot understand the server's answer; is it of another release?");
        json_decref(message);
    }
    return result;
}

static json_t *call(const char *folder, const struct server *server, json_t *request) {
    json_put_integer(request, "protocol", CONTROL_PROTOCOL);
    char *line = must(json_dumps(request, JSON_COMPACT));
    json_t *result = NULL;
    json_decref(request);
    if (server->socket < 0) {
        explain_unreachable(folder, server);
    } else {
        /* If these fail, the server has either said why or gone, and reading shows which. */
        send(server->socket, line, strlen(line), MSG_NOSIGNAL);
        send(server->socket, "\n", 1, MSG_NOSIGNAL);
        FILE *stream = must(fdopen(server->socket, "r"));
        result = read_result(stream);
        fclose(stream);
    }
    free(line);
    return result;
}

json_t *control_call(const char *folder, json_t *request) {
    struct server server = connect_to_server(folder);
    return call(folder, &server, request);
}

bool control_reload(const char *folder) {
    json_t *result = control_call(folder, message_new("reload"));
    if (result)
        puts(json_text_at(result, "text"));
    json_decref(result);
    return result != NULL;
}

/* A stop at once needs two signals. They differ, so that the kernel cannot merge them. */
static bool signal_to_stop(pid_t pid, bool at_once) {
    if (kill(pid, SIGTERM) != 0) {
        warn("cannot signal pid %d", pid);
        return false;
    }
    if (at_once)
        kill(pid, SIGINT);
    return true;
}

bool control_stop(const char *folder, bool at_once) {
    struct server server = connect_to_server(folder);
    int process = server.pid > 0 ? (int)syscall(SYS_pidfd_open, server.pid, 0) : -1;
    bool by_signal = server.pid > 0 && lacks_socket(&server), stopped;
    if (by_signal) {
        stopped = signal_to_stop(server.pid, at_once);
    } else {
        json_t *result =
            call(folder, &server, json_pack("{s:s, s:b}", "type", "stop", "now", at_once));
        stopped = result != NULL;
        json_decref(result);
    }
    /* A supervisor that has answered is done, so wait only briefly: its pid may even be from
     * another namespace. */
    if (stopped && process >= 0)
        poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, by_signal ? -1 : 2000);
    if (process >= 0)
        close(process);
    return stopped;
}
