/* It calls accept4 itself: when descriptors run out, libuv's listener closes every waiting
 * connection without a word. Here they wait in the kernel's backlog. */
#include "net/acceptor.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/must.h"
#include "base/private_fds.h"
#include "net/connection.h"
#include "net/relay.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    USUAL_MAX_CONNECTIONS = 16384,
    ACCEPTS_PER_EVENT = 64,
    EXPECTATION_MS = 1000,
};

struct listener {
    uv_poll_t poll;
    struct acceptor *acceptor;
    int fd;
    bool is_relay, is_secure;
    bool watched;
};

struct acceptor {
    struct network *network;
    int64_t limit;
    int64_t descriptor_limit;
    /* Room that is kept for a moment, or a full backlog would take that of the open connections. */
    int64_t expected, expected_until_ms;
    size_t next_loop;
    _Atomic int64_t next_log_ms;
    size_t count;
    struct listener listeners[];
};

static void on_connection(uv_poll_t *poll, int status, int events);

/* A connection that is handed over is open already, so MaxConnections does not turn it away. */
static bool has_room(const struct listener *listener) {
    struct network *network = listener->acceptor->network;
    if (listener->is_relay)
        return network_has_reserve(network);
    int64_t expected = listener->acceptor->expected;
    return network->open_connections + expected < listener->acceptor->limit &&
           network_spare_descriptors(network) > expected;
}

static void set_watched(struct listener *listener, bool watched) {
    if (watched != listener->watched)
        uv_poll_start(&listener->poll, watched ? UV_READABLE : 0, on_connection);
    listener->watched = watched;
    if (!watched)
        listener->acceptor->network->paused = true;
}

static void resume_where_possible(struct acceptor *acceptor) {
    bool any_paused = false;
    for (struct listener *each = acceptor->listeners; each < acceptor->listeners + acceptor->count;
         each++) {
        set_watched(each, each->watched || has_room(each));
        any_paused |= !each->watched;
    }
    acceptor->network->paused = any_paused;
}

static void pause_at_limit(struct listener *listener) {
    struct acceptor *acceptor = listener->acceptor;
    set_watched(listener, false);
    if (has_room(listener)) /* one closed too early to see the pause */
        resume_where_possible(acceptor);
    else if (acceptor->expected > 0 || !log_is_due(&acceptor->next_log_ms))
        return;
    else if (network_spare_descriptors(acceptor->network) <= 0)
        log_core(LEVEL_ERROR,
                 "accepting pauses at %" PRId64 " connections: the limit of %" PRId64
                 " file descriptors allows no more; raise it (ulimit -n, LimitNOFILE)",
                 atomic_load(&acceptor->network->open_connections), acceptor->descriptor_limit);
    else
        log_core(LEVEL_WARN, "accepting pauses at %" PRId64 " connections (MaxConnections)",
                 acceptor->limit);
}

/* The next close or sweep tries again. */
static void pause_for_error(struct listener *listener, int error) {
    set_watched(listener, false);
    if (log_is_due(&listener->acceptor->next_log_ms))
        log_core(LEVEL_ERROR, "accepting pauses: %s%s", strerror(error),
                 error == EMFILE || error == ENFILE
                     ? "; raise the limit on file descriptors, or find what leaks them"
                     : "");
}

static struct loop *least_loaded(struct acceptor *acceptor) {
    struct network *network = acceptor->network;
    size_t first = acceptor->next_loop++;
    struct loop *best = &network->loops[first % network->loop_count];
    for (size_t i = 1; i < network->loop_count; i++) {
        struct loop *loop = &network->loops[(first + i) % network->loop_count];
        if (loop->load < best->load)
            best = loop;
    }
    return best;
}

/* Returns 0 or an errno. */
static int accept_one(struct listener *listener) {
    struct handover_state handover_state = {.since_ms = clock_ms()};
    struct buffer input = {0};
    int fd = -1, error = 0;
    private_fds_begin();
    if (listener->is_relay)
        error = relay_receive(listener->fd, &fd, &handover_state, &input);
    else if ((fd = accept4(listener->fd, &handover_state.peer.any,
                           &(socklen_t){sizeof handover_state.peer},
                           SOCK_NONBLOCK | SOCK_CLOEXEC)) < 0)
        error = errno;
    if (!error)
        private_fd_add(fd);
    private_fds_end();
    if (error)
        return error == ECONNABORTED || error == EINTR ? 0 : error;
    if (handover_state.peer.any.sa_family == AF_UNIX)
        handover_state.peer = address_of_local_client();

    struct loop *loop = least_loaded(listener->acceptor);
    struct connection *connection = connection_new(loop, fd, &handover_state, listener->is_secure);
    if (!connection) {
        private_fd_close(fd);
        buffer_free(&input);
        return ENOMEM;
    }
    listener->acceptor->expected -= listener->is_relay && listener->acceptor->expected > 0;
    connection->input = input;
    connection->was_handed_over = input.size > 0;
    if (loop->index == 0)
        connection_arrive(connection);
    else
        loop_post(loop, &connection->mail);
    return 0;
}

static void on_connection(uv_poll_t *poll, int status, int events) {
    (void)events;
    struct listener *listener = container_of(poll, struct listener, poll);
    struct acceptor *acceptor = listener->acceptor;
    acceptor->network->loops[0].now_us = clock_us();
    if (acceptor->network->mode != MODE_SERVING) /* the loop is about to be told */
        return;
    if (!has_room(listener)) {
        pause_at_limit(listener);
        return;
    }
    int error = -status;
    for (int i = 0; !error && i < ACCEPTS_PER_EVENT && has_room(listener); i++)
        error = accept_one(listener);
    if (error && error != EAGAIN)
        pause_for_error(listener, error);
}

void acceptor_close(struct acceptor *acceptor) {
    if (!acceptor || !acceptor->network->accepting)
        return;
    struct network *network = acceptor->network;
    for (size_t i = 0; i < acceptor->count; i++) {
        uv_close((uv_handle_t *)&acceptor->listeners[i].poll, NULL);
        private_fd_close(acceptor->listeners[i].fd);
    }
    network->paused = false;
    network->accepting = false;
    network->inputs.notify(network->inputs.argument);
}

/* Their clients count as connected, and closing the listener would reset them. */
static void empty_backlog(struct listener *listener) {
    struct network *network = listener->acceptor->network;
    int64_t left = listener->is_relay ? INT32_MAX : network->config->listen.backlog + 1;
    while (left-- > 0 && network_spare_descriptors(network) > 0 && accept_one(listener) == 0)
        continue;
}

void acceptor_review(struct acceptor *acceptor) {
    if (!acceptor || !acceptor->network->accepting)
        return;
    struct network *network = acceptor->network;
    enum network_mode mode = network->loops[0].mode;
    if (mode == MODE_SERVING) {
        if (network->loops[0].now_us / 1000 > acceptor->expected_until_ms)
            acceptor->expected = 0;
        if (network->paused)
            resume_where_possible(acceptor);
        return;
    }
    for (size_t i = 0; i < acceptor->count; i++)
        if (mode == MODE_STOPPING ||
            (network->empties_backlogs && !acceptor->listeners[i].is_relay))
            empty_backlog(&acceptor->listeners[i]);
    acceptor_close(acceptor);
}

/* Some descriptors are kept back for the server's own files, and for those of handlers. */
static void choose_limit(struct acceptor *acceptor) {
    struct network *network = acceptor->network;
    int64_t wanted = network->config->connections.max_connections;
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    int64_t descriptors = files.rlim_cur < INT32_MAX ? (int64_t)files.rlim_cur : INT32_MAX;
    int64_t own = 25 + (int64_t)(network->config->module_count + network->config->logs.file_count) +
                  (int64_t)(4 * network->loop_count + acceptor->count);
    int64_t allowed = descriptors - own - earlier(descriptors / 8, 512);
    acceptor->limit = wanted == UNSET ? USUAL_MAX_CONNECTIONS : wanted;
    acceptor->descriptor_limit = descriptors;
    network->descriptor_budget = allowed > 0 ? allowed : 1;
    network->connection_limit = earlier(acceptor->limit, network->descriptor_budget);
    if (wanted != UNSET && wanted > network->descriptor_budget)
        log_core(LEVEL_WARN,
                 "MaxConnections is lowered to %" PRId64 " by the limit of %" PRId64
                 " file descriptors",
                 network->descriptor_budget, descriptors);
}

int acceptor_open(struct network *network) {
    const struct network_inputs *inputs = &network->inputs;
    size_t wanted = inputs->listener_count + (inputs->relay_receive >= 0);
    struct acceptor *acceptor =
        must(calloc(1, sizeof *acceptor + wanted * sizeof(struct listener)));
    acceptor->network = network;
    acceptor->expected = inputs->expected_connections;
    acceptor->expected_until_ms = clock_ms() + EXPECTATION_MS;
    network->acceptor = acceptor;
    network->accepting = true;
    for (; acceptor->count < wanted; acceptor->count++) {
        struct listener *listener = &acceptor->listeners[acceptor->count];
        listener->acceptor = acceptor;
        listener->is_relay = acceptor->count == inputs->listener_count;
        listener->is_secure = inputs->listener_kinds[acceptor->count] == 's';
        listener->fd =
            listener->is_relay ? inputs->relay_receive : inputs->listeners[acceptor->count];
        int error = uv_poll_init_socket(&network->loops[0].uv, &listener->poll, listener->fd);
        if (error)
            return error;
    }
    choose_limit(acceptor);
    resume_where_possible(acceptor);
    return 0;
}

void acceptor_free(struct acceptor *acceptor) {
    free(acceptor);
}
