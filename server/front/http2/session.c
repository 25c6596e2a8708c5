/* A session's life, and moving its bytes. */
#include "front/http2/session.h"

#include "front/http2/frames.h"
#include "front/http2/stream.h"

#include <errno.h>

enum {
    SESSION_WINDOW_BYTES = 16 << 20,
    RESPONSE_TABLE_BYTES = 2048, /* HPACK's; when full, it takes thrice that of the heap */

    TURN_BYTES = 1 << 20,
    MAX_QUEUED_FRAMES = 1000, /* beyond a few for each stream */
    PING_WAIT_MS = 1000,      /* at a stop */
};

static const char ENDING[] = "ending an HTTP/2 connection";

/* ---- Opening and closing ---- */

static bool start_library(struct session *session, const struct config *config) {
    /* The old priorities cost a tree that a client can keep reshuffling. RFC 9218's header is
     * obeyed. nghttp2 skips its PRIORITY_UPDATE frame, since it is not asked for that. */
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, session->max_streams},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, (uint32_t)config->http2.stream_window},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, (uint32_t)head_limit(config)},
        {NGHTTP2_SETTINGS_NO_RFC7540_PRIORITIES, 1}};
    const nghttp2_session_callbacks *callbacks = session_callbacks();
    nghttp2_option *options;
    if (!callbacks || nghttp2_option_new(&options) != 0)
        return false;
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_max_deflate_dynamic_table_size(options, RESPONSE_TABLE_BYTES);
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
    nghttp2_option_set_max_continuations(options, 8 + head_limit(config) / 8192);
    nghttp2_option_set_max_send_header_block_length(options, 1 << 20); /* eg_set_header's is less */
    session->library = http2_library_new(&session->memory, callbacks, session, options);
    nghttp2_option_del(options);
    return session->library &&
           !nghttp2_submit_settings(session->library, NGHTTP2_FLAG_NONE, settings,
                                    array_length(settings)) &&
           !nghttp2_session_set_local_window_size(session->library, NGHTTP2_FLAG_NONE, 0,
                                                  SESSION_WINDOW_BYTES);
}

static void close_streams(struct session *session) {
    list_each (link, &session->streams) {
        struct h2_stream *stream = container_of(link, struct h2_stream, link);
        if (stream->is_open)
            nghttp2_session_set_stream_user_data(session->library, stream->id, NULL);
        stream->is_open = false;
        h2_stream_close(stream, NGHTTP2_NO_ERROR);
    }
}

static void on_close(struct connection *connection) {
    struct session *session = connection->state;
    close_streams(session);
    http2_library_free(&session->memory, session->library);
    free(session);
    connection->state = NULL;
}

/* Has the next step send a GOAWAY and end the session. */
static void end(struct session *session, uint32_t error_code) {
    sparse_use(&session->memory.pages);
    session->goaway = GOAWAY_FINAL;
    close_streams(session);
    session_check(session, nghttp2_session_terminate_session(session->library, error_code));
}

/* ---- Draining, as in RFC 9113, section 6.8 ---- */

/* During GracefulShutdownDelay this moves the clients of a TCP balancer to other servers. */
static bool is_leaving(const struct connection *connection) {
    return connection->loop->mode > FRONT_ANNOUNCED || connection->host.is_unlisted ||
           (connection->loop->mode == FRONT_ANNOUNCED && connection->served);
}

static void drain(struct session *session) {
    nghttp2_session *library = session->library;
    if (session->goaway == GOAWAY_NONE) {
        session->goaway = GOAWAY_ANNOUNCED;
        session->announced_ms = session_now_ms(session);
        session_check(session, nghttp2_submit_shutdown_notice(library));
    }
    bool has_waited_enough = session->connection->loop->mode >= FRONT_STOPPING &&
                             session_now_ms(session) - session->announced_ms >= PING_WAIT_MS;
    if (session->goaway == GOAWAY_HEARD ||
        (session->goaway == GOAWAY_ANNOUNCED && has_waited_enough)) {
        session->goaway = GOAWAY_FINAL;
        session_check(session,
                      nghttp2_submit_goaway(library, NGHTTP2_FLAG_NONE,
                                            nghttp2_session_get_last_proc_stream_id(library),
                                            NGHTTP2_NO_ERROR, NULL, 0));
    }
}

/* ---- Bytes ---- */

/* It reads on while the client does not, or the two could wait for each other. */
static void receive(struct session *session, struct input *input) {
    ssize_t result =
        input->size > 0 && !session->has_failed
            ? nghttp2_session_mem_recv(session->library, (const uint8_t *)input->data, input->size)
            : 0;
    input_use(input, input->size);
    if (result >= 0 && nghttp2_session_get_outbound_queue_size(session->library) >
                           MAX_QUEUED_FRAMES + 4 * (size_t)session->max_streams)
        result = NGHTTP2_ERR_FLOODED;
    if (result < 0) {
        connection_log(session->connection, ENDING, nghttp2_strerror((int)result));
        session->has_failed = true;
    }
}

static void review_streams(struct session *session) {
    while (!list_empty(&session->ready))
        h2_stream_review(container_of(list_remove_first(&session->ready), struct h2_stream, ready));
}

/* nghttp2 gives one frame at a time, of 16K at most, so the last one always fits. */
static void gather(struct session *session) {
    session->gathered = 0;
    for (bool goes_on = true; goes_on && session->gathered < GATHERED_BYTES;) {
        const uint8_t *data;
        ssize_t size = nghttp2_session_mem_send(session->library, &data);
        session->has_failed |= size < 0 || session->gathered + (size_t)size > FRAMES_BYTES;
        if (size > 0 && !session->has_failed) {
            memcpy(session->connection->loop->frames + session->gathered, data, (size_t)size);
            session->gathered += (size_t)size;
        }
        goes_on = !session->has_failed && (size > 0 || !list_empty(&session->ready));
        review_streams(session);
    }
}

static void send_all(struct session *session) {
    struct socket *socket = &session->connection->socket;
    for (size_t turn = 0; !socket->is_full && !socket->is_broken; turn += session->gathered) {
        gather(session);
        if (session->gathered == 0 || session->has_failed)
            break;
        socket_send_all(socket, session->connection->loop->frames, session->gathered);
        if (session->gathered < GATHERED_BYTES)
            break;
        if (turn > TURN_BYTES)
            socket_yield(socket);
    }
}

/* ---- The protocol ---- */

static void step(struct connection *connection, struct input *input) {
    struct session *session = connection->state;
    bool must_leave = connection->must_leave;
    session->is_stepping = true;
    sparse_use(&session->memory.pages);
    receive(session, input);
    if (session->abuse && !session->has_failed) {
        connection_log(connection, ENDING, session->abuse);
        session->abuse = NULL;
        end(session, NGHTTP2_ENHANCE_YOUR_CALM);
    }
    connection->must_leave = must_leave &= list_empty(&session->streams);
    if (must_leave && session->goaway != GOAWAY_FINAL)
        end(session, NGHTTP2_NO_ERROR);
    if (is_leaving(connection) && !session->has_failed)
        drain(session);
    if (!connection->socket.input_ended && !session->has_failed) {
        review_streams(session);
        send_all(session);
    }
    session->is_stepping = false;

    if (session->has_failed) {
        connection->is_closing = true;
    } else if (connection->socket.input_ended || must_leave) {
        on_close(connection);
        connection_end_now(connection);
    } else if (!nghttp2_session_want_read(session->library) &&
               !nghttp2_session_want_write(session->library)) {
        on_close(connection);
        connection_linger(connection);
    }
}

/* After a first GOAWAY, each step checks whether it has waited enough. */
static bool sweep(struct connection *connection, int64_t now_ms) {
    struct session *session = connection->state;
    bool has_late_head = false;
    list_each (link, &session->streams) {
        has_late_head |= !h2_stream_sweep(container_of(link, struct h2_stream, link), now_ms);
    }
    if (socket_has_stalled(&connection->socket, now_ms,
                           connection->loop->config->connections.timeout_ms))
        connection_reset(connection);
    else if (has_late_head || (list_empty(&session->streams) && !connection->socket.queue &&
                               connection_has_idled(connection, now_ms)))
        end(session, NGHTTP2_NO_ERROR);
    else if (list_empty(&session->streams))
        sparse_sweep(&session->memory.pages, now_ms);
    return connection->is_closing || session->goaway != GOAWAY_NONE;
}

void http2_open(struct connection *connection) {
    static const struct protocol HTTP2 = {step, sweep, on_close, NULL};
    struct session *session = malloc(sizeof *session);
    connection->is_closing = !session;
    if (!session)
        return;
    *session =
        (struct session){.connection = connection,
                         .max_streams = (uint32_t)connection->loop->config->http2.max_streams};
    list_init(&session->streams);
    list_init(&session->ready);

    connection->state = session;
    connection->protocol = &HTTP2;
    connection->sends_as_it_reads = true;
    connection->is_closing = !start_library(session, connection->loop->config);
}
