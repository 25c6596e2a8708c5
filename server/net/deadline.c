/* Timeout, KeepAliveTimeout, RequestReadTimeout and the lingering close. */
#include "net/deadline.h"

#include "base/clock.h"
#include "net/download.h"
#include "net/reply.h"
#include "net/request_reader.h"
#include "net/session.h"
#include "net/stream.h"
#include "servlet/request/request_log.h"

enum {
    LINGER_SILENT_MS = 2000,
    LINGER_MAX_MS = 30000,
    /* After a close, an HTTP/2 client's next WINDOW_UPDATE would destroy what the kernel holds. */
    SENDING_TIMEOUTS = 10,
    FIRST_REQUEST_WHEN_STOPPING_MS = 1000,
};

static int64_t capped(int64_t duration_ms, int64_t cap_ms) {
    return cap_ms > 0 ? earlier(duration_ms, cap_ms) : duration_ms;
}

int64_t deadline_period_ms(const struct config *config) {
    int64_t shortest_ms =
        earlier(config->connections.timeout_ms, config->connections.keep_alive_timeout_ms);
    shortest_ms = capped(shortest_ms, config->connections.handshake_timeout.initial_ms);
    shortest_ms = capped(shortest_ms, config->connections.head_timeout.initial_ms);
    return tick_period_ms(capped(shortest_ms, config->connections.body_timeout.initial_ms));
}

static int64_t allowance_ms(const struct read_timeout *stage, uint64_t bytes) {
    if (stage->initial_ms == 0)
        return INT64_MAX / 2;
    int64_t earned_ms = stage->min_rate ? (int64_t)(bytes * 1000) / stage->min_rate : 0;
    return capped(stage->initial_ms + earned_ms, stage->max_ms);
}

static int64_t idle_allowance_ms(const struct connection *connection, const struct config *config) {
    if (connection->served > 0)
        return config->connections.keep_alive_timeout_ms;
    bool shakes_hands = connection->state == CONN_HANDSHAKE;
    int64_t first_ms = capped(config->connections.timeout_ms,
                              shakes_hands ? config->connections.handshake_timeout.initial_ms
                                           : config->connections.head_timeout.initial_ms);
    return connection->loop->mode == MODE_STOPPING
               ? earlier(first_ms, FIRST_REQUEST_WHEN_STOPPING_MS)
               : first_ms;
}

static int64_t stream_deadline_ms(const struct connection *connection,
                                  const struct config *config) {
    const struct stream *stream = connection->exchange->stream;
    int64_t asked_ms = stream->asked_ms;
    if (stream->unsent.size > 0)
        return connection->since_ms + config->connections.timeout_ms;
    if (asked_ms)
        return earlier((connection->read_ms > asked_ms ? connection->read_ms : asked_ms) +
                           config->connections.timeout_ms,
                       asked_ms - stream->waited_ms +
                           allowance_ms(&config->connections.body_timeout,
                                        connection->exchange->body_wire_bytes));
    return stream->takes_comments ? connection->since_ms + config->connections.timeout_ms / 4
                                  : INT64_MAX;
}

/* While it has HTTP/2 streams, each has its own. */
static int64_t session_deadline_ms(const struct connection *connection,
                                   const struct config *config) {
    const struct session *session = connection->session;
    if (session->unsent.size > 0)
        return connection->since_ms + config->connections.timeout_ms;
    return list_empty(&session->h2_streams)
               ? session->idle_since_ms + idle_allowance_ms(connection, config)
               : INT64_MAX;
}

static int64_t deadline_ms(const struct connection *connection) {
    const struct config *config = connection->loop->network->config;
    int64_t since_ms = connection->since_ms;
    int64_t heard_ms = connection->read_ms > since_ms ? connection->read_ms : since_ms;
    switch (connection->state) {
    case CONN_SESSION:
        return session_deadline_ms(connection, config);
    case CONN_HANDSHAKE:
    case CONN_IDLE:
        return since_ms + idle_allowance_ms(connection, config);
    case CONN_HEAD:
        return earlier(heard_ms + config->connections.timeout_ms,
                       since_ms +
                           allowance_ms(&config->connections.head_timeout, connection->input.size));
    case CONN_BODY:
        return earlier(heard_ms + config->connections.timeout_ms,
                       since_ms + allowance_ms(&config->connections.body_timeout,
                                               connection->exchange->body_wire_bytes));
    case CONN_STREAMING:
        return stream_deadline_ms(connection, config);
    case CONN_MOVING:
        return INT64_MAX;
    case CONN_LINGERING:
        if (connection->is_h2_stream && !h2_stream_has_answered(connection))
            return since_ms + config->connections.timeout_ms;
        if (connection->was_session && connection_is_sending(connection))
            return earlier(heard_ms + config->connections.timeout_ms,
                           since_ms + SENDING_TIMEOUTS * config->connections.timeout_ms);
        return earlier(heard_ms + LINGER_SILENT_MS, since_ms + LINGER_MAX_MS);
    default:
        return since_ms + config->connections.timeout_ms;
    }
}

static bool is_due(const struct connection *connection) {
    return connection->loop->now_us / 1000 > deadline_ms(connection);
}

/* A socket reports room only once much is free, so a slow reader's progress shows only by trying.
 */
static bool reads_after_all(struct connection *connection) {
    if (connection->is_h2_stream)
        return false;
    if (connection->state == CONN_DOWNLOADING)
        return download_try_again(connection);
    if (connection->state == CONN_STREAMING)
        return !stream_flush(connection) || !is_due(connection);
    reply_resume(connection->exchange);
    return !is_due(connection) || connection->state != CONN_WRITING;
}

static void cut_unread_response(struct connection *connection) {
    if (reads_after_all(connection))
        return;
    request_log(&connection->exchange->request, LEVEL_INFO,
                "the client read nothing of the response within Timeout");
    connection_reset(connection);
}

/* libuv runs timers before it polls, so after a stall of ours the client's bytes may be unread. */
static bool has_sent_meanwhile(struct connection *connection) {
    const struct connection *reader =
        connection->is_h2_stream ? h2_stream_of(connection)->session->connection : connection;
    if (reader->watched != UV_READABLE || recv(reader->fd, &(char){0}, 1, MSG_PEEK) <= 0)
        return false;
    connection->read_ms = connection->loop->now_us / 1000;
    /* In these two, only a request puts the deadline off, and the next poll shows if it is one. */
    return connection->state == CONN_IDLE || connection->state == CONN_SESSION ||
           !is_due(connection);
}

static void enforce_on_stream(struct connection *connection) {
    struct stream *stream = connection->exchange->stream;
    if (stream->unsent.size > 0)
        cut_unread_response(connection);
    else if (stream->asked_ms)
        stream_end_input(stream, CAME_TOO_SLOWLY);
    else
        stream_send_comment(connection);
}

/* Returns whether a head is overdue, which holds up the whole session. */
static bool enforce_on_h2_streams(struct session *session) {
    list_each (link, &session->h2_streams) {
        struct connection *h2_stream = container_of(link, struct connection, link);
        h2_stream_extend_timeout(h2_stream_of(h2_stream));
        if (h2_stream_of(h2_stream)->head.complete)
            deadline_enforce(h2_stream);
        else if (is_due(h2_stream) && !has_sent_meanwhile(h2_stream))
            return true;
    }
    return false;
}

static void enforce_on_session(struct connection *connection) {
    struct session *session = connection->session;
    bool has_late_head = enforce_on_h2_streams(session), is_late = is_due(connection);
    if (!has_late_head && !is_late && session->goaway != GOAWAY_ANNOUNCED)
        return; /* after a first GOAWAY, the next step checks whether it has waited enough */
    bool is_sending = session->unsent.size > 0;
    if (has_late_head || (is_late && !is_sending && !has_sent_meanwhile(connection)))
        session_end(session, NGHTTP2_NO_ERROR);
    else if (is_late && is_sending && !session_write(session))
        connection_reset(connection);
    connection_advance(connection);
}

void deadline_enforce(struct connection *connection) {
    if (connection->session) {
        enforce_on_session(connection);
        return;
    }
    if (!ownership_is_held(&connection->owner) || !is_due(connection) ||
        has_sent_meanwhile(connection))
        return;
    if (connection->state == CONN_HEAD || connection->state == CONN_BODY)
        reader_refuse(connection, CAME_TOO_SLOWLY);
    else if (connection->state == CONN_STREAMING)
        enforce_on_stream(connection);
    else if (connection->state == CONN_WRITING || connection->state == CONN_DOWNLOADING)
        cut_unread_response(connection);
    else if (connection->state == CONN_IDLE)
        connection_end_idle(connection);
    else
        connection->state = CONN_CLOSING;
    connection_advance(connection);
}
