/* Feeds a connection's bytes to its protocol, and ends the connection. */
#include "front/connection/connection.h"

#include "base/clock.h"
#include "base/log.h"
#include "front/connection/budget.h"
#include "front/io/tls.h"

#include <openssl/ssl.h>
#include <sys/param.h>

enum {
    LINGER_SILENT_MS = 2000,
    LINGER_MAX_MS = 30000,
    /* After a close, an HTTP/2 client's next WINDOW_UPDATE would destroy what the kernel holds. */
    SENDING_TIMEOUTS = 10,
    FIRST_REQUEST_WHEN_STOPPING_MS = 1000,
};

static struct connection *connection_of(struct socket *socket) {
    return container_of(socket, struct connection, socket);
}

/* ---- The send queue of a full socket counts in the budget ---- */

struct queue_holder {
    struct holder holder;
    struct connection *connection;
};

static void charge(struct connection *connection, int64_t bytes) {
    struct holder *holder = &connection->holder->holder;
    holder->progress_ms = MAX(holder->progress_ms, connection->socket.progress_ms);
    if (bytes != holder->bytes)
        budget_charge(connection->loop, holder, bytes - holder->bytes);
}

static void on_cut(struct holder *holder, const char *why) {
    struct connection *connection = container_of(holder, struct queue_holder, holder)->connection;
    connection_log(connection, "cutting a connection", why);
    socket_drop_queue(&connection->socket);
    connection->socket.is_broken = true;
    charge(connection, 0);
    connection_reset(connection);
    connection_schedule(connection);
}

static void count_queue(struct connection *connection) {
    int64_t bytes =
        connection->socket.is_full ? (int64_t)socket_queue_bytes(&connection->socket) : 0;
    if (bytes > 0 && !connection->holder &&
        (connection->holder = calloc(1, sizeof *connection->holder))) {
        connection->holder->connection = connection;
        holder_init(&connection->holder->holder, connection, on_cut);
    }
    if (connection->holder)
        charge(connection, bytes);
}

/* ---- Closing ---- */

void connection_release(struct connection *connection) {
    if (--connection->references > 0)
        return;
    connection->loop->load--;
    free(connection);
}

static void on_closed(struct socket *socket) {
    struct front *front = connection_of(socket)->loop->front;
    front->open_connections--;
    if (front->acceptor.is_paused)
        loop_post(front->acceptor.loop, &front->loops[0].resume_accepting);
    connection_release(connection_of(socket));
}

static void close_now(struct connection *connection) {
    connection->protocol->close(connection);
    connection->protocol = NULL;
    buffer_free(&connection->input);
    list_remove(&connection->link);
    list_remove(&connection->idle);
    if (connection->holder)
        charge(connection, 0);
    free(connection->holder);
    socket_close(&connection->socket);
}

/* ---- Stepping ---- */

static bool is_over(const struct connection *connection) {
    return connection->is_closing || connection->socket.is_broken;
}

/* Usually all of `fresh` is used here, and never copied. */
static void advance(struct socket *socket, struct input fresh) {
    struct connection *connection = connection_of(socket);
    struct buffer *kept = &connection->input;
    bool was_kept = kept->size > 0;
    socket->is_broken |= was_kept && !buffer_append(kept, fresh.data, fresh.size);
    struct input input = was_kept ? (struct input){kept->data, kept->size} : fresh;

    while (!is_over(connection)) {
        const struct protocol *protocol = connection->protocol;
        connection->needs_input = false;
        protocol->step(connection, &input);
        if (connection->protocol == protocol) /* else it has handed over to another */
            break;
    }
    if (was_kept)
        buffer_consume(kept, kept->size - input.size);
    else if (input.size > 0 && !is_over(connection))
        socket->is_broken = !buffer_append(kept, input.data, input.size);

    if (is_over(connection)) {
        close_now(connection);
        return;
    }
    count_queue(connection);
    socket_watch(socket, connection->needs_input || kept->size < READ_BYTES);
}

static struct iovec find_room(struct socket *socket) {
    struct connection *connection = connection_of(socket);
    return connection->protocol->room && connection->input.size == 0
               ? connection->protocol->room(connection)
               : (struct iovec){0};
}

void connection_look(struct connection *connection) {
    struct socket *socket = &connection->socket;
    advance(socket, socket->reads ? socket_receive(socket) : NO_INPUT);
}

/* ---- Opening ---- */

static void on_arrival(struct callback *callback) {
    static const struct socket_ops OPS = {advance, on_closed, find_room};
    struct connection *connection = container_of(callback, struct connection, socket.event);
    struct front_loop *loop = connection->loop;
    socket_open(&connection->socket, &loop->sockets, &OPS, connection->socket.fd);
    /* Through the uring, some kernels miss the half-close of a Unix socket. */
    connection->socket.avoids_uring = address_port(&connection->peer) == 0;
    list_append(&loop->connections, &connection->link);
    connection_set_idle(connection, true);
    connection->is_closing = loop->mode == FRONT_CUTTING;
    advance(&connection->socket, NO_INPUT);
}

bool connection_start(struct front_loop *loop, int fd, const union address *peer, bool is_secure,
                      unsigned config_serial, const struct protocol *protocol) {
    struct connection *connection = malloc(sizeof *connection);
    if (!connection)
        return false;
    *connection = (struct connection){.socket.fd = fd,
                                      .loop = loop,
                                      .protocol = protocol,
                                      .peer = *peer,
                                      .accepted_under = config_serial,
                                      .references = 1,
                                      .is_secure = is_secure};
    list_init(&connection->idle);
    callback_init(&connection->socket.event, on_arrival);
    loop->load++;
    loop->front->open_connections++;
    loop->front->accepted++;
    if (&loop->loop == loop->front->acceptor.loop)
        on_arrival(&connection->socket.event);
    else
        loop_post(&loop->loop, &connection->socket.event);
    return true;
}

/* ---- Facts about the client ---- */

/* It is kept, since a request can be logged under a later config once the socket is closed. */
static bool knows_own_address(struct connection *connection) {
    union address *own = &connection->own;
    return own->any.sa_family != AF_UNSPEC ||
           getsockname(connection->socket.fd, &own->any, &(socklen_t){sizeof *own}) == 0;
}

/* A Unix socket's address is all zero here, so any Listen for one will do. */
static bool is_listened_to(struct connection *connection) {
    const struct front_config *setup = connection->loop->setup;
    if (connection->accepted_under == setup->serial || !knows_own_address(connection))
        return true;
    struct host_address own = host_address_of(&connection->own), any = {.port = own.port};
    for (size_t i = 0; i < setup->config->listen_count; i++) {
        const struct host_address *bound = &setup->bound_addresses[i];
        if (setup->config->listens[i].is_secure == connection->is_secure &&
            (host_address_compare(bound, &own) == 0 || host_address_compare(bound, &any) == 0))
            return true;
    }
    return false;
}

void connection_choose_host(struct connection *connection) {
    const struct config *config = connection->loop->config;
    struct host_choice *host = &connection->host;
    *host = (struct host_choice){.config_serial = connection->loop->setup->serial,
                                 .is_unlisted = !is_listened_to(connection)};
    if (config->needs_local_address && knows_own_address(connection)) {
        host->from_own_address = address_has_same_ip(&connection->own, &connection->peer);
        host->key = config_find_host_key(config, &connection->own);
    }
    if (!tls_is_ready(&connection->socket))
        return;
    const char *name =
        SSL_get_servername(tls_ssl_of(&connection->socket), TLSEXT_NAMETYPE_host_name);
    host->handshake_host =
        (uint32_t)(config_choose_host(config, host->key, name, name ? strlen(name) : 0) -
                   config->hosts + 1);
}

void connection_log(const struct connection *connection, const char *what, const char *cause) {
    char host[INET6_ADDRSTRLEN];
    log_core(LEVEL_INFO, "[client %s:%u] %s: %s", address_ip_text(&connection->peer, host),
             address_port(&connection->peer), what, cause);
}

/* ---- Timeouts ---- */

static int64_t capped(int64_t duration_ms, int64_t cap_ms) {
    return cap_ms > 0 ? MIN(duration_ms, cap_ms) : duration_ms;
}

int64_t read_allowance_ms(const struct read_timeout *stage, uint64_t bytes) {
    if (stage->initial_ms == 0)
        return INT64_MAX / 2;
    int64_t earned_ms = stage->min_rate ? (int64_t)(bytes * 1000) / stage->min_rate : 0;
    return capped(stage->initial_ms + earned_ms, stage->max_ms);
}

/* A stop leaves a new connection a moment, since its request is surely on its way. */
bool connection_has_idled(const struct connection *connection, int64_t now_ms) {
    const struct connection_config *limits = &connection->loop->config->connections;
    int64_t idle_ms = now_ms - connection->since_ms;
    if (connection->served > 0)
        return idle_ms > limits->keep_alive_timeout_ms;
    bool shakes_hands = connection->is_secure && !tls_is_ready(&connection->socket);
    const struct read_timeout *stage =
        shakes_hands ? &limits->handshake_timeout : &limits->head_timeout;
    return idle_ms > capped(limits->timeout_ms, stage->initial_ms) ||
           (connection->loop->mode >= FRONT_STOPPING && idle_ms > FIRST_REQUEST_WHEN_STOPPING_MS);
}

/* ---- The lingering close, as a protocol of its own ---- */

static void linger_step(struct connection *connection, struct input *input) {
    input_use(input, input->size);
    connection->is_closing = connection->socket.input_ended && !connection->socket.queue;
}

static bool linger_sweep(struct connection *connection, int64_t now_ms) {
    int64_t timeout_ms = connection->loop->config->connections.timeout_ms;
    int64_t spent_ms = now_ms - connection->since_ms;
    int64_t silent_ms = MIN(spent_ms, now_ms - connection->socket.read_ms);
    if (connection->socket.queue) {
        connection->since_ms = now_ms;
        if (socket_has_stalled(&connection->socket, now_ms, timeout_ms))
            connection_reset(connection);
    } else if (connection->sends_as_it_reads && socket_is_sending(&connection->socket))
        connection->is_closing = silent_ms > timeout_ms || spent_ms > SENDING_TIMEOUTS * timeout_ms;
    else
        connection->is_closing = silent_ms > LINGER_SILENT_MS || spent_ms > LINGER_MAX_MS;
    return connection->is_closing;
}

static void linger_close(struct connection *connection) {
    (void)connection;
}

static const struct protocol LINGERING = {linger_step, linger_sweep, linger_close, NULL};

void connection_linger(struct connection *connection) {
    connection->protocol = &LINGERING;
    connection_set_idle(connection, false);
    socket_shut(&connection->socket);
}

void connection_end_now(struct connection *connection) {
    struct socket *socket = &connection->socket;
    socket->transport->end(socket);
    socket_flush(socket, true);
    connection->protocol = &LINGERING;
    connection->is_closing = !socket->queue;
    if (socket->queue)
        connection_linger(connection);
}

void connection_end(struct connection *connection) {
    if (!connection->socket.input_ended && socket_is_sending(&connection->socket))
        connection_linger(connection);
    else
        connection_end_now(connection);
}

void connection_reset(struct connection *connection) {
    socket_reset_on_close(&connection->socket, true);
    connection->is_closing = true;
}
