/* A session's life, and moving its bytes. */
#include "net/session.h"

#include "base/log.h"
#include "base/must.h"
#include "net/wire.h"
#include "servlet/api/server_state.h"

#include <errno.h>

enum {
    SESSION_WINDOW_BYTES = 16 << 20,
    GATHERED_BYTES = 64 << 10,
    TURN_BYTES = 1 << 20,
    MAX_QUEUED_FRAMES = 1000, /* beyond a few for each stream */
    PING_WAIT_MS = 1000,      /* at a stop */
};

static int64_t now_ms(const struct session *session) {
    return session->connection->loop->now_us / 1000;
}

/* ---- Opening and closing ---- */

bool session_may_begin(const struct connection *connection, struct input input) {
    const struct config *config = connection->loop->network->config;
    size_t size = input.size < NGHTTP2_CLIENT_MAGIC_LEN ? input.size : NGHTTP2_CLIENT_MAGIC_LEN;
    return !connection->is_secure && memcmp(input.data, NGHTTP2_CLIENT_MAGIC, size) == 0 &&
           config_choose_host(config, connection->host_key, NULL, 0)->protocols.has_h2c;
}

static void *library_malloc(size_t size, void *context) {
    (void)context;
    return malloc(size);
}

static void library_free(void *memory, void *context) {
    (void)context;
    free(memory);
}

static void *library_calloc(size_t count, size_t size, void *context) {
    (void)context;
    return calloc(count, size);
}

/* nghttp2 1.52 frees a response twice if the queue of streams with data cannot grow. */
static void *library_realloc(void *old, size_t size, void *context) {
    (void)context;
    return realloc_retrying(old, size);
}

static bool start_library(struct session *session, const struct config *config) {
    /* The old priorities cost a tree that a client can keep reshuffling. RFC 9218's header is
     * obeyed. nghttp2 skips its PRIORITY_UPDATE frame, since it is not asked for that. */
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, (uint32_t)config->http2.max_streams},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, (uint32_t)config->http2.stream_window},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, (uint32_t)head_limit(config)},
        {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1}};
    const nghttp2_session_callbacks *callbacks = session_callbacks();
    nghttp2_option *options;
    if (!callbacks || nghttp2_option_new(&options) != 0)
        return false;
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
    nghttp2_option_set_max_continuations(options, 8 + head_limit(config) / 8192);
    nghttp2_option_set_max_send_header_block_length(options, 1 << 20); /* eg_set_header's is less */
    nghttp2_mem memory = {NULL, library_malloc, library_free, library_calloc, library_realloc};
    int error =
        nghttp2_session_server_new3(&session->library, callbacks, session, options, &memory);
    nghttp2_option_del(options);
    if (error)
        session->library = NULL;
    return !error &&
           !nghttp2_submit_settings(session->library, NGHTTP2_FLAG_NONE, settings,
                                    array_length(settings)) &&
           !nghttp2_session_set_local_window_size(session->library, NGHTTP2_FLAG_NONE, 0,
                                                  SESSION_WINDOW_BYTES);
}

void session_open(struct connection *connection) {
    struct session *session = connection->session = malloc(sizeof *session);
    connection->state = CONN_CLOSING;
    if (!session)
        return;
    *session = (struct session){.connection = connection,
                                .stream_slots = calloc(1, sizeof *session->stream_slots),
                                .idle_since_ms = connection->loop->now_us / 1000};
    list_init(&session->h2_streams);
    list_init(&session->ready);
    list_init(&session->due);
    if (session->stream_slots && stream_slots_hold(session->stream_slots) &&
        start_library(session, connection->loop->network->config))
        connection->state = CONN_SESSION;
}

static void drop_h2_streams(struct session *session) {
    list_each (link, &session->h2_streams) {
        struct h2_stream *h2_stream =
            h2_stream_of(container_of(list_remove(link), struct connection, link));
        list_remove(&h2_stream->ready);
        if (h2_stream->is_open)
            nghttp2_session_set_stream_user_data(session->library, h2_stream->id, NULL);
        h2_stream->session = NULL;
        h2_stream->is_open = false;
        h2_stream->connection.broken = true;
        connection_advance(&h2_stream->connection);
    }
}

void session_close(struct connection *connection) {
    struct session *session = connection->session;
    drop_h2_streams(session);
    nghttp2_session_del(session->library);
    list_remove(&session->due);
    buffer_free(&session->unsent);
    stream_slots_release(session->stream_slots);
    free(session);
    connection->session = NULL;
}

void session_end(struct session *session, uint32_t error_code) {
    session->goaway = GOAWAY_FINAL;
    drop_h2_streams(session);
    session_check(session, nghttp2_session_terminate_session(session->library, error_code));
}

/* ---- Draining, as in RFC 9113, section 6.8 ---- */

/* During GracefulShutdownDelay this moves the clients of a TCP balancer to other servers. */
static bool is_leaving(const struct connection *connection) {
    return connection->loop->mode != MODE_SERVING || (server_is_stopping && connection->served);
}

static bool has_waited_enough(const struct session *session) {
    const struct loop *loop = session->connection->loop;
    return session->goaway == GOAWAY_HEARD || loop->asks_to_give_up || loop->network->has_crashed ||
           (loop->mode == MODE_STOPPING && now_ms(session) - session->announced_ms >= PING_WAIT_MS);
}

static void obey_mode(struct session *session) {
    const struct loop *loop = session->connection->loop;
    nghttp2_session *library = session->library;
    if (session->mode != loop->mode || session->asks_to_give_up != loop->asks_to_give_up) {
        session->mode = loop->mode;
        session->asks_to_give_up = loop->asks_to_give_up;
        list_each (link, &session->h2_streams) {
            session_wake(h2_stream_of(container_of(link, struct connection, link)));
        }
    }
    if (session->goaway == GOAWAY_NONE) {
        session->goaway = GOAWAY_ANNOUNCED;
        session->announced_ms = now_ms(session);
        session_check(session, nghttp2_submit_shutdown_notice(library));
    }
    if (session->goaway != GOAWAY_FINAL && has_waited_enough(session)) {
        session->goaway = GOAWAY_FINAL;
        session_check(session,
                      nghttp2_submit_goaway(library, NGHTTP2_FLAG_NONE,
                                            nghttp2_session_get_last_proc_stream_id(library),
                                            NGHTTP2_NO_ERROR, NULL, 0));
    }
}

/* ---- Bytes ---- */

void session_check(struct session *session, int result) {
    session->has_failed |= nghttp2_is_fatal(result);
    if (!session->is_stepping && list_empty(&session->due))
        list_append(&session->connection->loop->due_sessions, &session->due);
}

void sessions_flush(struct loop *loop) {
    while (!list_empty(&loop->due_sessions))
        connection_advance(
            container_of(list_remove(loop->due_sessions.next), struct session, due)->connection);
}

static void complain(const struct session *session, const char *cause) {
    const union address *peer = &session->connection->peer;
    char host[INET6_ADDRSTRLEN];
    log_core(LEVEL_INFO, "[client %s:%u] ending an HTTP/2 connection: %s",
             address_ip_text(peer, host), address_port(peer), cause);
}

/* It reads on while the client does not, or the two could wait for each other. */
static void receive(struct session *session, struct input *input) {
    const struct config *config = session->connection->loop->network->config;
    ssize_t result =
        input->size > 0 && !session->has_failed
            ? nghttp2_session_mem_recv(session->library, (const uint8_t *)input->data, input->size)
            : 0;
    input_use(input, input->size);
    if (result >= 0 && nghttp2_session_get_outbound_queue_size(session->library) >
                           (size_t)(MAX_QUEUED_FRAMES + 4 * config->http2.max_streams))
        result = NGHTTP2_ERR_FLOODED;
    if (result < 0) {
        complain(session, nghttp2_strerror((int)result));
        session->has_failed = true;
    }
}

/* Returns whether it has got anywhere. */
static bool gather(struct session *session) {
    const uint8_t *data = NULL;
    if (!list_empty(&session->ready)) {
        struct h2_stream *h2_stream =
            container_of(list_remove(session->ready.next), struct h2_stream, ready);
        connection_advance(&h2_stream->connection);
        return true;
    }
    if (session->unsent.size >= GATHERED_BYTES)
        return false;
    if (session->unsent.size == 0)
        session->connection->since_ms = now_ms(session);
    ssize_t size = nghttp2_session_mem_send(session->library, &data);
    session->has_failed |= size < 0 || !buffer_append(&session->unsent, data, (size_t)size);
    return size > 0 || !list_empty(&session->ready);
}

bool session_write(struct session *session) {
    ssize_t count = wire_send_buffer(session->connection, &session->unsent);
    session->has_failed |= count < 0 && errno != EAGAIN && errno != EINTR;
    if (count > 0)
        session->connection->since_ms = now_ms(session);
    return count > 0;
}

static void send_all(struct session *session) {
    for (size_t sent = 0; !session->has_failed;) {
        if (gather(session))
            continue;
        if (session->unsent.size == 0 || sent >= TURN_BYTES)
            return;
        sent += session->unsent.size;
        if (!session_write(session) || session->unsent.size > 0)
            return;
    }
}

bool session_step(struct connection *connection, struct input *input) {
    struct session *session = connection->session;
    session->is_stepping = true;
    receive(session, input);
    if (session->abuse && !session->has_failed) {
        complain(session, session->abuse);
        session->abuse = NULL;
        session_end(session, NGHTTP2_ENHANCE_YOUR_CALM);
    }
    if (is_leaving(connection) && !session->has_failed)
        obey_mode(session);
    if (!connection->input_ended)
        send_all(session);
    session->is_stepping = false;
    list_remove(&session->due);
    if (session->has_failed) {
        connection->state = CONN_CLOSING;
    } else if (connection->input_ended) {
        connection_end_after_client(connection);
    } else if (session->unsent.size == 0 && !nghttp2_session_want_read(session->library) &&
               !nghttp2_session_want_write(session->library)) {
        session_close(connection);
        connection->was_session = true;
        connection_linger(connection);
    }
    return connection->state != CONN_SESSION;
}
