/* Reads from a connection and steps it through its states.
 *
 * The loop goes on reading while the connection is lent, since changing what it watches costs two
 * system calls. If anything arrives meanwhile, it keeps that and recalls the connection. */
#include "net/connection.h"

#include "base/clock.h"
#include "base/private_fds.h"
#include "net/dispatch.h"
#include "net/download.h"
#include "net/exchange.h"
#include "net/handover.h"
#include "net/reply.h"
#include "net/request_reader.h"
#include "net/session.h"
#include "net/stream.h"
#include "net/wire.h"
#include "tls/connection.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_BLANK_LINES = 4,
    REQUESTS_PER_TURN = 16, /* of a pipeline that the loop answers by itself */
};

static void on_event(uv_poll_t *poll, int status, int events);

/* ---- Opening and closing ---- */

static void read_local_address(struct connection *connection, const struct config *config) {
    union address own = {0};
    if (getsockname(connection->fd, &own.any, &(socklen_t){sizeof own}) != 0)
        return;
    connection->from_own_address = address_has_same_ip(&own, &connection->peer);
    connection->host_key = config_find_host_key(config, &own);
}

struct connection *connection_new(struct loop *loop, int fd,
                                  const struct handover_state *handover_state, bool is_secure) {
    struct connection *connection = malloc(sizeof *connection);
    if (!connection)
        return NULL;
    *connection = (struct connection){.loop = loop,
                                      .fd = fd,
                                      .peer = handover_state->peer,
                                      .is_secure = is_secure,
                                      .state = is_secure ? CONN_HANDSHAKE : CONN_IDLE,
                                      .served = handover_state->served,
                                      .since_ms = handover_state->since_ms};
    if (loop->network->config->needs_local_address)
        read_local_address(connection, loop->network->config);
    list_init(&connection->mail);
    loop->load++;
    loop->network->open_connections++;
    loop->network->accepted++;
    return connection;
}

static void on_closed(uv_handle_t *handle) {
    free(container_of(handle, struct connection, poll));
}

static void close_now(struct connection *connection) {
    struct loop *loop = connection->loop;
    struct network *network = loop->network;
    int fd = connection->fd;
    if (connection->is_h2_stream)
        h2_stream_release_slot(h2_stream_of(connection));
    if (connection->exchange && connection->exchange->stream)
        stream_detach(connection->exchange->stream);
    if (connection->exchange)
        reply_abandon(connection->exchange);
    buffer_free(&connection->input);
    list_remove(&connection->mail);
    if (connection->is_h2_stream) {
        h2_stream_free(h2_stream_of(connection));
        return;
    }
    if (connection->session)
        session_close(connection);
    tls_connection_free(connection->tls);
    if (connection->registered) {
        list_remove(&connection->link);
        uv_close((uv_handle_t *)&connection->poll, on_closed);
    } else {
        free(connection);
    }
    private_fd_close(fd);

    loop->load--;
    if (--network->open_connections == 0 && network->mode != MODE_SERVING)
        network->inputs.notify(network->inputs.argument);
    if (network->paused)
        loop_wake(&network->loops[0]);
}

/* ---- Lending ---- */

void connection_lend(struct connection *connection, struct executor *executor, struct task *task,
                     enum connection_state state) {
    connection->state = state;
    connection->lent = connection->exchange;
    ownership_lend(&connection->owner);
    loop_submit(connection->loop, executor, task);
}

void connection_give_back(struct connection *connection, struct exchange *exchange) {
    /* In these states there is nothing to do until the client sends, which the loop watches for. */
    bool at_rest = connection->state == CONN_IDLE || connection->state == CONN_LINGERING;
    if (at_rest && !connection->is_h2_stream && ownership_give_back(&connection->owner))
        exchange_free(exchange);
    else
        loop_post(connection->loop, &connection->mail);
}

/* False if the connection has come back instead. */
static bool await_return(struct connection *connection, size_t unused_bytes) {
    bool polled = unused_bytes > 0 || connection->input_ended || connection->broken ||
                  connection->loop->mode != MODE_SERVING;
    if (!polled)
        return true;
    if (!ownership_recall(&connection->owner))
        return false;
    if (connection->broken) {
        struct eg_request *request = &connection->lent->request;
        request->give_up |= GIVE_UP_CLIENT_LEFT;
        loop_flush(connection->loop);
        if (connection->lent->dispatched)
            executor_cancel(request->executor, &request->task);
    }
    return true;
}

/* ---- Stepping. Each of these returns whether a further step may get somewhere. ---- */

/* RFC 9112, section 2.2: some clients end a POST's body with a CR LF that it does not count. */
static bool awaits_request(struct connection *connection, struct input *input) {
    while (input->size >= 2 && memcmp(input->data, "\r\n", 2) == 0 &&
           connection->blank_lines < MAX_BLANK_LINES) {
        connection->blank_lines++;
        input_use(input, 2);
    }
    return input->size == 0 || (input->size == 1 && input->data[0] == '\r');
}

/* A stop leaves a new connection a moment, since its request is surely on its way. TLS cannot move
 * in a reload, so it waits for a request whose response can say that it is the last. */
static bool must_leave(const struct connection *connection) {
    const struct loop *loop = connection->loop;
    if (loop->mode != MODE_RETIRING)
        return loop->mode == MODE_STOPPING && connection->served;
    return connection->is_secure &&
           (loop->asks_to_give_up || (connection->served && loop->network->has_crashed));
}

static bool step_handshake(struct connection *connection, struct input *input) {
    if (connection->tls && connection->tls->is_ready) {
        connection_enter(connection, CONN_IDLE);
        if (tls_has_chosen_http2(connection->tls))
            session_open(connection);
    } else if (input->size > 0) {
        connection->is_secure = false;
        reader_begin(connection);
        if (connection->exchange)
            reader_refuse(connection, bad_request("this port speaks TLS; use https://"));
    } else if (connection->input_ended || must_leave(connection)) {
        connection->state = CONN_CLOSING;
    }
    return connection->state != CONN_HANDSHAKE;
}

static bool step_idle(struct connection *connection, struct input *input) {
    if (handover_is_due(connection) && (input->size > 0 || !connection->input_ended)) {
        connection->state = CONN_MOVING;
    } else if (awaits_request(connection, input)) {
        if (connection->input_ended)
            connection_end_after_client(connection);
        else if (must_leave(connection))
            connection_end_idle(connection);
    } else if (!connection->served && !connection->input_ended &&
               session_may_begin(connection, *input)) {
        if (input->size >= NGHTTP2_CLIENT_MAGIC_LEN)
            session_open(connection);
    } else if (++connection->begun_this_turn <= REQUESTS_PER_TURN) {
        connection->blank_lines = 0;
        reader_begin(connection);
    }
    return connection->state != CONN_IDLE;
}

static bool step(struct connection *connection, struct input *input) {
    switch (connection->state) {
    case CONN_HANDSHAKE:
        return step_handshake(connection, input);
    case CONN_SESSION:
        return session_step(connection, input);
    case CONN_IDLE:
        return step_idle(connection, input);
    case CONN_HEAD:
        if (!handover_is_due(connection))
            return reader_head(connection, input);
        reader_forget(connection);
        return true;
    case CONN_MOVING:
        if (handover_is_due(connection))
            return false;
        list_remove(&connection->mail);
        connection->state = CONN_IDLE;
        return true;
    case CONN_ADMITTED:
        return reader_admitted(connection, input);
    case CONN_BODY:
        return reader_body(connection, input);
    case CONN_WRITING:
        reply_resume(connection->exchange);
        return connection->state != CONN_WRITING;
    case CONN_STREAMING:
        return stream_step(connection, input);
    case CONN_DOWNLOADING:
        return download_step(connection);
    case CONN_LINGERING:
        input_use(input, input->size);
        if (connection->input_ended && !connection->is_h2_stream) /* that waits for its outbox */
            connection->state = CONN_CLOSING;
        return connection->state == CONN_CLOSING;
    default:
        abort(); /* a connection in another state is lent or closed */
    }
}

static bool may_keep_more(const struct connection *connection) {
    return connection->input.size + (connection->tls ? connection->tls->ciphertext.size : 0) <
           READ_BYTES;
}

static void watch(struct connection *connection, bool held) {
    bool streams = held && connection->state == CONN_STREAMING;
    /* Room to write is also how a connection that has had its turn gets the next. */
    bool writes =
        held && (connection->state == CONN_WRITING || connection->state == CONN_DOWNLOADING ||
                 (streams && connection->exchange->stream->unsent.size > 0) ||
                 (connection->session && connection->session->unsent.size > 0) ||
                 (connection->tls && connection->tls->wants_room) ||
                 connection->begun_this_turn > REQUESTS_PER_TURN);
    int events = writes ? UV_WRITABLE : 0;
    if (!connection->input_ended && ((held && !writes && !streams) || may_keep_more(connection)))
        events |= UV_READABLE;
    /* libuv must watch for something to report a reset, and urgent data is as good as nothing. */
    if (!events && !connection->cannot_watch_reset)
        events = UV_PRIORITIZED;
    if (connection->broken || (held && connection->state == CONN_MOVING))
        events = 0;
    if (events != connection->watched)
        uv_poll_start(&connection->poll, events, on_event);
    connection->watched = (uint8_t)events;
}

/* `fresh` is in the loop's shared memory. Usually all of it is used here, and never copied. */
static void advance(struct connection *connection, struct input fresh) {
    struct buffer *kept = &connection->input;
    if (wire_has_ciphertext(connection))
        fresh = wire_decrypt(connection, fresh);
    bool was_kept = kept->size > 0;
    if (was_kept && !buffer_append(kept, fresh.data, fresh.size))
        connection->broken = true;
    struct input input = was_kept ? (struct input){kept->data, kept->size} : fresh;

    bool held;
    connection->begun_this_turn = 0;
    for (bool going = true; going;) {
        held = ownership_is_held(&connection->owner);
        if (held && (connection->broken || connection->state == CONN_CLOSING)) {
            close_now(connection);
            return;
        }
        going = held ? step(connection, &input) : !await_return(connection, input.size);
    }
    if (was_kept) {
        buffer_consume(kept, kept->size - input.size);
    } else if (!buffer_append(kept, input.data, input.size)) {
        connection->broken = true;
        connection_advance(connection);
        return;
    }
    if (connection->is_h2_stream)
        h2_stream_update_session(h2_stream_of(connection), held);
    else if (held && connection->state == CONN_MOVING && handover_send(connection))
        close_now(connection);
    else
        watch(connection, held);
}

void connection_advance(struct connection *connection) {
    advance(connection, (struct input){"", 0});
}

/* ---- Events ---- */

static void receive(struct connection *connection) {
    struct loop *loop = connection->loop;
    ssize_t count = recv(connection->fd, loop->read_memory, READ_BYTES, 0);
    if (count > 0)
        connection->read_ms = loop->now_us / 1000;
    else if (count == 0)
        connection->input_ended = true;
    else if (errno != EAGAIN && errno != EINTR)
        connection->broken = true;
    advance(connection, (struct input){loop->read_memory, count > 0 ? (size_t)count : 0});
}

static void on_event(uv_poll_t *poll, int status, int events) {
    struct connection *connection = container_of(poll, struct connection, poll);
    connection->loop->now_us = clock_us();
    if (status < 0) { /* libuv has stopped watching */
        connection->watched = 0;
        connection->broken = true;
    } else if (events & UV_PRIORITIZED) {
        connection->cannot_watch_reset = true;
    }
    connection->has_room = events & UV_WRITABLE;
    if (status == 0 && (events & UV_READABLE))
        receive(connection);
    else
        connection_advance(connection);
}

void connection_obey_mode(struct connection *connection) {
    if (connection->loop->mode == MODE_CUTTING)
        connection->broken = true;
    /* One that cannot move may be ended for being idle, but not with a request in its socket. */
    bool cannot_move = connection->loop->mode == MODE_STOPPING || connection->is_secure;
    if (cannot_move && !connection->is_h2_stream && !connection->broken &&
        !connection->input_ended && may_keep_more(connection))
        receive(connection);
    else
        connection_advance(connection);
}

void connection_arrive(struct connection *connection) {
    struct loop *loop = connection->loop;
    if (connection->registered) {
        ownership_receive(&connection->owner);
        if (connection->exchange != connection->lent)
            exchange_free(connection->lent);
        connection->lent = NULL;
        connection->read_ms = loop->now_us / 1000; /* the time away was not the client's */
        if (connection->state == CONN_UNSTARTED)
            handover_put_back(connection);
        else if (connection->state == CONN_OVERDUE)
            dispatch_answer_overdue(connection);
        else if (connection->state == CONN_OPENING)
            stream_attach(connection);
    } else if (uv_poll_init_socket(&loop->uv, &connection->poll, connection->fd) == 0) {
        connection->registered = true;
        list_append(&loop->connections, &connection->link);
        connection->read_ms = loop->now_us / 1000;
    } else {
        connection->broken = true;
    }
    if (loop->mode == MODE_SERVING)
        connection_advance(connection);
    else
        connection_obey_mode(connection);
}
