/* Accepts clients, and limits their number, their requests' size and their time. */
#include "supervisor/control/socket.h"

#include "base/clock.h"
#include "base/must.h"
#include "ipc/control_protocol.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    MAX_CLIENTS = 256,
    MAX_REQUEST_BYTES = 65536,
    CLIENT_TIMEOUT_MS = 10000, /* for a client to send its request, or to read its answer */
};

static bool is_understood(const json_t *request) {
    const json_t *protocol = json_object_get(request, "protocol");
    return !protocol || json_integer_value(protocol) == CONTROL_PROTOCOL ||
           message_is(request, "stop");
}

static void on_message(struct ipc_socket *ipc, json_t *message) {
    struct client *client = container_of(ipc, struct client, ipc);
    struct control *control = ipc->poll.data;
    if (client->stage != CLIENT_CONNECTED)
        return;
    client->stage = CLIENT_WAITING;
    client->stage_ms = client->progress_ms = clock_ms();
    if (is_understood(message))
        control->on_request(client, message);
    else
        client_fail(client, "the running server is eagerd " PACKAGE_VERSION
                            ", and this command is of another release, with another protocol; "
                            "stop the server and start it again");
    client->supervisor->review(client->supervisor);
}

static void on_end(struct ipc_socket *ipc) {
    struct client *client = container_of(ipc, struct client, ipc);
    if (client->stage == CLIENT_CONNECTED)
        client_fail(client, "a request is one line of JSON, of at most 64K; use eagerctl");
    client->supervisor->review(client->supervisor);
}

/* At the limit, drops the oldest client that is not waiting for an answer, so that stalled clients
 * keep nobody out. */
static bool make_room(struct supervisor *supervisor) {
    size_t count = 0;
    struct client *idle = NULL;
    list_each (link, &supervisor->clients) {
        count++;
        if (!idle && client_of(link)->stage != CLIENT_WAITING)
            idle = client_of(link);
    }
    if (count >= MAX_CLIENTS && idle)
        client_free(idle);
    return count < MAX_CLIENTS || idle;
}

static bool is_trusted(int fd) {
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid());
}

static void on_connection(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    struct control *control = container_of(poll, struct control, poll);
    struct supervisor *supervisor = control->supervisor;
    int fd = accept4(control->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        if (errno != EAGAIN && errno != EINTR)
            uv_poll_stop(poll); /* until the next review, rather than spin */
        return;
    }
    if (!is_trusted(fd)) {
        close(fd);
        return;
    }
    bool has_room = make_room(supervisor);
    struct client *client = must(malloc(sizeof *client));
    *client = (struct client){
        .supervisor = supervisor,
        .ipc = {.on_message = on_message, .on_end = on_end, .limit = MAX_REQUEST_BYTES},
        .stage_ms = clock_ms()};
    if (ipc_open(&client->ipc, &supervisor->uv, fd) != 0) {
        free(client);
        return;
    }
    client->ipc.poll.data = control;
    list_append(&supervisor->clients, &client->link);
    if (!has_room)
        client_fail(client, "256 commands are waiting already; try again later");
}

bool control_open(struct control *control, struct supervisor *supervisor,
                  struct diagnostics *diag) {
    struct sockaddr_un address = runtime_dir_control_address(supervisor->runtime.folder);
    /* This server holds the pid file's lock, so any socket that is there is stale. */
    unlinkat(supervisor->runtime.folder, CONTROL_SOCKET, 0);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* On Linux the file takes the socket's mode, so it is never open to others. */
    bool bound = fd >= 0 && fchmod(fd, 0600) == 0 &&
                 bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                 listen(fd, 1024) == 0;
    int error = bound ? -uv_poll_init(&supervisor->uv, &control->poll, fd) : errno;
    if (error) {
        if (fd >= 0)
            close(fd);
        return diag_add(diag, NOWHERE, "cannot make the control socket in RuntimeDir: %s",
                        strerror(error));
    }
    control->supervisor = supervisor;
    control->fd = fd;
    control_review(control);
    return true;
}

void control_review(struct control *control) {
    if (!control->supervisor)
        return;
    if (!uv_is_active((uv_handle_t *)&control->poll))
        uv_poll_start(&control->poll, UV_READABLE, on_connection);
    list_each (link, &control->supervisor->clients) {
        struct client *client = client_of(link);
        bool done = client->stage == CLIENT_ANSWERED && client->ipc.output.size == 0;
        if (done ||
            (client->stage != CLIENT_WAITING && clock_ms() - client->stage_ms > CLIENT_TIMEOUT_MS))
            client_free(client);
    }
}

void control_close(struct control *control) {
    if (!control->supervisor)
        return;
    unlinkat(control->supervisor->runtime.folder, CONTROL_SOCKET, 0);
    uv_close((uv_handle_t *)&control->poll, NULL);
    close(control->fd);
    control->supervisor = NULL;
}
