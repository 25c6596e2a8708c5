/* A response's body goes from the exchange's output straight into the frames, as far as the
 * client's window allows. So a stream that is stalled holds no buffer, and reads no file. */
#include "front/http2/stream.h"

#include "front/exchange/record.h"

#include <sys/param.h>

enum {
    FRAME_HEADER_BYTES = 9,
    MAX_PIECES = 16,
    SESSION_HEAD_BYTES = 1 << 20, /* HPACK lets a few bytes stand for a large head */
    FILE_READ_BYTES = 64 << 10,
    /* What eg_set_header allows, and the server's own. A client answers a larger head by ending the
     * connection, with all its streams. */
    MAX_HEADER_BYTES = 80 << 10,
    LINGER_SILENT_MS = 2000,
    LINGER_MAX_MS = 30000,
};

/* ---- Its life ---- */

static void notify(struct exchange *exchange) {
    h2_stream_wake(exchange->stream);
}

struct h2_stream *h2_stream_new(struct session *session, int32_t id) {
    struct exchange *exchange = exchange_new(session->connection, sizeof(struct h2_stream), notify);
    if (!exchange)
        return NULL;
    struct h2_stream *stream = exchange->stream;
    stream->exchange = exchange;
    stream->session = session;
    stream->id = id;
    stream->since_ms = stream->read_ms = session_now_ms(session);
    stream->is_open = true;
    list_init(&stream->ready);
    if (list_empty(&session->streams))
        connection_set_idle(session->connection, false);
    list_append(&session->streams, &stream->link);
    return stream;
}

void h2_stream_close(struct h2_stream *stream, uint32_t error_code) {
    struct session *session = stream->session;
    if (stream->is_open) {
        nghttp2_session_set_stream_user_data(session->library, stream->id, NULL);
        session_check(session, nghttp2_submit_rst_stream(session->library, NGHTTP2_FLAG_NONE,
                                                         stream->id, error_code));
    }
    exchange_finish(stream->exchange, stream->is_answered ? '+' : 'X');
    session->head_bytes -= stream->head_bytes;
    session->recent = NULL;
    list_remove(&stream->link);
    list_remove(&stream->ready);
    if (list_empty(&session->streams))
        connection_set_idle(session->connection, true);
    buffer_free(&stream->head.cookies);
    exchange_release(stream->exchange);
}

void h2_stream_note_reset(struct h2_stream *stream, struct refusal refusal) {
    struct exchange *exchange = stream->exchange;
    exchange_log(exchange, LEVEL_INFO, "refused with a reset of its stream: %s", refusal.cause);
    exchange->head.protocol = "HTTP/2.0";
    exchange->logged_status = refusal.status;
}

/* ---- The response's body ---- */

static size_t bytes_in_memory(const struct output *output, size_t most) {
    struct iovec pieces[MAX_PIECES];
    output_peek(output, pieces, MAX_PIECES, &most);
    return most;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is nghttp2's. */
static ssize_t provide(nghttp2_session *library, int32_t id, uint8_t *data, size_t room,
                       uint32_t *flags, nghttp2_data_source *source, void *context) {
    (void)data, (void)source, (void)context;
    struct h2_stream *stream = nghttp2_session_get_stream_user_data(library, id);
    if (!stream)
        return NGHTTP2_ERR_DEFERRED; /* its reset is on the way */
    struct exchange *exchange = stream->exchange;
    struct output *output = &exchange->output;
    size_t size = bytes_in_memory(output, room);
    if (size == 0 && output->size > 0 && output_read_file(output, FILE_READ_BYTES))
        size = bytes_in_memory(output, room);
    if (output->size == 0 && exchange->end > END_WHOLE)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    bool is_last = size == output->size && exchange->end == END_WHOLE;
    stream->is_deferred = size == 0 && !is_last;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY | (is_last ? NGHTTP2_DATA_FLAG_EOF : 0);
    return stream->is_deferred ? NGHTTP2_ERR_DEFERRED : (ssize_t)size;
}

int h2_stream_send_data(nghttp2_session *library, nghttp2_frame *frame, const uint8_t *header,
                        size_t size, nghttp2_data_source *source, void *context) {
    (void)source;
    struct session *session = context;
    struct h2_stream *stream = nghttp2_session_get_stream_user_data(library, frame->hd.stream_id);
    struct iovec pieces[MAX_PIECES];
    char *at =
        mempcpy(session->connection->loop->frames + session->gathered, header, FRAME_HEADER_BYTES);
    int count = output_peek(&stream->exchange->output, pieces, MAX_PIECES, &size);
    for (int i = 0; i < count; i++)
        at = mempcpy(at, pieces[i].iov_base, pieces[i].iov_len);
    exchange_use_output(stream->exchange, size);
    stream->since_ms = session->data_sent_ms = session_now_ms(session);
    session->gathered += FRAME_HEADER_BYTES + size;
    return session->gathered < GATHERED_BYTES ? 0 : NGHTTP2_ERR_PAUSE;
}

/* ---- The review ---- */

/* A stream that the client has reset keeps its place until its handler has returned. */
static bool begin(struct h2_stream *stream) {
    struct exchange *exchange = stream->exchange;
    struct session *session = stream->session;
    if (exchange->connection->busy >= session->max_streams ||
        session->head_bytes > SESSION_HEAD_BYTES)
        return false;
    session->head_bytes += stream->head_bytes = stream->head.bytes;
    struct refusal refusal = http2_read_head(&stream->head, &exchange->head);
    stream->has_begun = true;
    if (refusal.status)
        exchange_refuse_head(exchange, refusal);
    else
        exchange_begin(exchange);
    return true;
}

/* The session's window is given back at once, so a body that nobody reads holds no other up. */
static void open_window(struct h2_stream *stream) {
    struct session *session = stream->session;
    session_check(session, nghttp2_session_consume_stream(session->library, stream->id,
                                                          stream->unacknowledged));
    stream->unacknowledged = 0;
}

static void send_interim(struct h2_stream *stream) {
    static const nghttp2_nv status = {(uint8_t *)":status", (uint8_t *)"100", 7, 3, 0};
    stream->exchange->owes_interim = false;
    session_check(stream->session,
                  nghttp2_submit_headers(stream->session->library, NGHTTP2_FLAG_NONE, stream->id,
                                         NULL, &status, 1, NULL));
}

static bool send_head(struct h2_stream *stream) {
    struct exchange *exchange = stream->exchange;
    const struct response_head *response = &exchange->response;
    if (response->header_bytes > MAX_HEADER_BYTES) {
        exchange_log(exchange, LEVEL_ERROR, "the response's headers are too large for HTTP/2");
        return false;
    }

    struct http2_fields fields =
        http2_encode(&stream->session->encoder, response, &exchange->arena);
    bool has_data = exchange->has_body && (response->is_streamed || response->body_size > 0);
    if (!fields.items)
        return false;
    exchange->is_responding = true;
    stream->since_ms = session_now_ms(stream->session);
    session_check(stream->session,
                  nghttp2_submit_response(
                      stream->session->library, stream->id, fields.items, fields.count,
                      has_data ? &(nghttp2_data_provider){.read_callback = provide} : NULL));
    return true;
}

/* False if the stream must be reset. */
static bool send_what_is_due(struct h2_stream *stream) {
    struct exchange *exchange = stream->exchange;
    if (exchange->end == END_DROPPED || (exchange->end && !exchange->has_response))
        return false;
    if (exchange->owes_interim && !exchange->is_responding)
        send_interim(stream);
    if (!exchange->is_responding)
        return !exchange_is_answered(exchange) || send_head(stream);
    if (stream->is_deferred && (exchange->output.size > 0 || exchange->end)) {
        stream->is_deferred = false;
        stream->since_ms = session_now_ms(stream->session);
        session_check(stream->session,
                      nghttp2_session_resume_data(stream->session->library, stream->id));
    }
    return true;
}

void h2_stream_review(struct h2_stream *stream) {
    struct exchange *exchange = stream->exchange;
    if (!stream->is_open || (stream->head.complete && !stream->has_begun && !begin(stream))) {
        h2_stream_close(stream, NGHTTP2_REFUSED_STREAM);
        return;
    }
    if (stream->is_answered)
        exchange_finish(exchange, '+');
    bool is_judged = exchange->upload.mode != UPLOAD_UNJUDGED;
    if (stream->unacknowledged > 0 &&
        (stream->is_answered || (is_judged && upload_wants_more(&exchange->upload))))
        open_window(stream);
    if (stream->has_begun && !stream->is_answered && !send_what_is_due(stream))
        h2_stream_close(stream, NGHTTP2_INTERNAL_ERROR);
}

/* ---- Timeouts ---- */

/* Waiting for other streams is not the client's fault, and the session times any wait for the
 * socket. */
static bool has_stalled(struct h2_stream *stream, int64_t now_ms, int64_t timeout_ms) {
    struct session *session = stream->session;
    if (!stream->exchange->is_responding || stream->is_deferred)
        return false;
    if (nghttp2_session_get_stream_remote_window_size(session->library, stream->id) > 0)
        stream->since_ms = MAX(
            stream->since_ms, session->connection->socket.is_full ? now_ms : session->data_sent_ms);
    return now_ms - stream->since_ms > timeout_ms;
}

/* Once the response has left, RFC 9113, section 8.1, would allow a reset that stops the rest of the
 * request, but curl, Java and Node then fail or hang. So, as in HTTP/1, that rest is read and
 * dropped for a while, and the reset comes only if it does not end. */
bool h2_stream_sweep(struct h2_stream *stream, int64_t now_ms) {
    const struct connection_config *limits = &stream->exchange->loop->config->connections;
    int64_t spent_ms = now_ms - stream->since_ms;
    int64_t silent_ms = MIN(spent_ms, now_ms - stream->read_ms);
    if (!stream->head.complete)
        return silent_ms <= limits->timeout_ms &&
               spent_ms <= read_allowance_ms(&limits->head_timeout, 0);
    if (stream->is_answered) {
        if (silent_ms > LINGER_SILENT_MS || spent_ms > LINGER_MAX_MS) {
            connection_schedule(stream->session->connection);
            h2_stream_close(stream, NGHTTP2_NO_ERROR);
        }
    } else if (has_stalled(stream, now_ms, limits->timeout_ms)) {
        exchange_time_out(stream->exchange);
    } else if (stream->has_begun) {
        exchange_sweep(stream->exchange, now_ms);
    }
    return true;
}
