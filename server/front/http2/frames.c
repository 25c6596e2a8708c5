/* nghttp2's callbacks: they pass frames on to HTTP/2 streams, and count those that do no work. */
#include "front/http2/frames.h"

#include "base/clock.h"
#include "front/http2/stream.h"

enum {
    RESETS_AT_ONCE = 500,
    RESETS_PER_SECOND = 30,
    CONTROLS_AT_ONCE = 1000,
    CONTROLS_PER_SECOND = 100,
    /* A client may well answer a frame of ours with two WINDOW_UPDATEs, a PING and a priority. */
    CONTROLS_PER_FRAME = 4,
    MOST_EARNED_CONTROLS = 100000,
};

static const uint8_t GOAWAY_PING[8] = "farewell";

/* ---- Rates ---- */

static bool spend(struct session *session, struct bucket *bucket, int at_once, int per_second) {
    int64_t now_ms = session_now_ms(session);
    if (bucket->spent > 0)
        bucket->spent -= earlier(bucket->spent, (now_ms - bucket->at_ms) * per_second);
    bucket->at_ms = now_ms;
    bucket->spent += 1000;
    return bucket->spent <= at_once * INT64_C(1000);
}

static void count_reset(struct session *session) {
    if (!spend(session, &session->resets, RESETS_AT_ONCE, RESETS_PER_SECOND))
        session->abuse = "it has too many streams reset or refused";
}

static int on_begin_frame(nghttp2_session *library, const nghttp2_frame_hd *frame, void *context) {
    (void)library;
    struct session *session = context;
    bool is_work = frame->type == NGHTTP2_HEADERS || frame->type == NGHTTP2_CONTINUATION ||
                   (frame->type == NGHTTP2_DATA &&
                    (frame->length > 0 || (frame->flags & NGHTTP2_FLAG_END_STREAM)));
    if (frame->type == NGHTTP2_RST_STREAM)
        count_reset(session);
    else if (!is_work && !spend(session, &session->controls, CONTROLS_AT_ONCE, CONTROLS_PER_SECOND))
        session->abuse = "it sends too many control frames";
    return 0;
}

/* ---- Requests ---- */

/* Or NULL. Most callbacks in a row are about one stream. */
static inline struct h2_stream *stream_at(struct session *session, int32_t id) {
    if (!session->recent || session->recent->id != id)
        session->recent = nghttp2_session_get_stream_user_data(session->library, id);
    return session->recent;
}

static int refuse(nghttp2_session *library, int32_t id, uint32_t error_code) {
    return nghttp2_submit_rst_stream(library, NGHTTP2_FLAG_NONE, id, error_code) == 0
               ? NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE
               : NGHTTP2_ERR_CALLBACK_FAILURE;
}

/* Not after the last GOAWAY, even if that has yet to leave: the client will send it again. */
static int on_begin_headers(nghttp2_session *library, const nghttp2_frame *frame, void *context) {
    struct session *session = context;
    int32_t id = frame->hd.stream_id;
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    struct h2_stream *stream =
        session->goaway == GOAWAY_FINAL || session->abuse ? NULL : h2_stream_new(session, id);
    if (!stream)
        return refuse(library, id, NGHTTP2_REFUSED_STREAM);
    /* Unless the client has priorities of its own, streams take turns. */
    nghttp2_extpri in_turns = {.urgency = NGHTTP2_EXTPRI_DEFAULT_URGENCY, .inc = 1};
    nghttp2_session_change_extpri_stream_priority(library, id, &in_turns, 0);
    session->recent = stream;
    return nghttp2_session_set_stream_user_data(library, id, stream);
}

/* Trailers are dropped, as in HTTP/1, but count like the head. */
static int on_header(nghttp2_session *library, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *context) {
    (void)flags;
    const struct config *config = ((struct session *)context)->connection->loop->config;
    struct h2_stream *stream = stream_at(context, frame->hd.stream_id);
    struct header field = {(const char *)name, (const char *)value, (uint32_t)name_size,
                           (uint32_t)value_size};
    if (!stream)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    bool is_bearable =
        stream->head.complete
            ? (stream->head.bytes += name_size + value_size) <= 3 * head_limit(config)
            : http2_add_field(&stream->head, &stream->exchange->head, field, config);
    if (is_bearable)
        return 0;
    if (!stream->head.complete)
        h2_stream_note_reset(stream, stream->head.refusal);
    return refuse(library, frame->hd.stream_id, NGHTTP2_ENHANCE_YOUR_CALM);
}

/* nghttp2 resets the stream by itself. */
static int on_invalid_frame(nghttp2_session *library, const nghttp2_frame *frame, int error,
                            void *context) {
    (void)library;
    struct h2_stream *stream = stream_at(context, frame->hd.stream_id);
    if (stream && !stream->head.complete && frame->hd.type == NGHTTP2_HEADERS)
        h2_stream_note_reset(stream, bad_request(nghttp2_strerror(error)));
    return 0;
}

static int on_data(nghttp2_session *library, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t size, void *context) {
    (void)flags;
    struct h2_stream *stream = stream_at(context, id);
    if (stream) {
        if (!stream->is_answered)
            upload_add(&stream->exchange->upload, (const char *)data, size);
        exchange_review(stream->exchange);
        stream->unacknowledged += size;
        stream->read_ms = session_now_ms(context);
        h2_stream_wake(stream);
    }
    return nghttp2_session_consume_connection(library, size) == 0 ? 0
                                                                  : NGHTTP2_ERR_CALLBACK_FAILURE;
}

static int on_frame(nghttp2_session *library, const nghttp2_frame *frame, void *context) {
    (void)library;
    struct session *session = context;
    uint8_t type = frame->hd.type, flags = frame->hd.flags;
    if (type == NGHTTP2_PING && (flags & NGHTTP2_FLAG_ACK) && session->goaway == GOAWAY_ANNOUNCED &&
        memcmp(frame->ping.opaque_data, GOAWAY_PING, sizeof GOAWAY_PING) == 0)
        session->goaway = GOAWAY_HEARD;
    struct h2_stream *stream = type == NGHTTP2_HEADERS || type == NGHTTP2_DATA
                                   ? stream_at(session, frame->hd.stream_id)
                                   : NULL;
    if (!stream)
        return 0;
    stream->head.complete = true;
    if (flags & NGHTTP2_FLAG_END_STREAM) {
        upload_end(&stream->exchange->upload, ACCEPTED);
        exchange_review(stream->exchange);
    }
    h2_stream_wake(stream);
    return 0;
}

static int on_close(nghttp2_session *library, int32_t id, uint32_t error_code, void *context) {
    (void)library, (void)error_code;
    struct session *session = context;
    struct h2_stream *stream = stream_at(session, id);
    session->recent = NULL;
    if (stream) {
        stream->is_open = false;
        h2_stream_wake(stream);
    }
    return 0;
}

/* ---- What has been sent ---- */

static void note_answered(struct h2_stream *stream) {
    stream->is_answered = true;
    h2_stream_wake(stream);
}

static int on_sent(nghttp2_session *library, const nghttp2_frame *frame, void *context) {
    struct session *session = context;
    int32_t id = frame->hd.stream_id;
    int error = 0;
    switch (frame->hd.type) {
    case NGHTTP2_GOAWAY: /* only now, since a PING would overtake it in the queue */
        if (session->goaway == GOAWAY_ANNOUNCED)
            error = nghttp2_submit_ping(library, NGHTTP2_FLAG_NONE, GOAWAY_PING);
        break;
    case NGHTTP2_RST_STREAM: /* a client can have us reset what it would not itself */
        if (frame->rst_stream.error_code != NGHTTP2_NO_ERROR &&
            frame->rst_stream.error_code != NGHTTP2_INTERNAL_ERROR)
            count_reset(session);
        break;
    case NGHTTP2_HEADERS:
    case NGHTTP2_DATA:
        if (session->controls.spent > MOST_EARNED_CONTROLS * INT64_C(-1000))
            session->controls.spent -= CONTROLS_PER_FRAME * INT64_C(1000);
        if ((frame->hd.flags & NGHTTP2_FLAG_END_STREAM) && stream_at(session, id))
            note_answered(stream_at(session, id));
        break;
    default:
        break;
    }
    return error ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static nghttp2_session_callbacks *callbacks;

static void make_callbacks(void) {
    if (nghttp2_session_callbacks_new(&callbacks) != 0)
        return;
    nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks, on_begin_frame);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_sent);
    nghttp2_session_callbacks_set_send_data_callback(callbacks, h2_stream_send_data);
}

/* Not by pthread_once, after which a moment without memory would last for ever. */
const nghttp2_session_callbacks *session_callbacks(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!callbacks)
        make_callbacks();
    const nghttp2_session_callbacks *made = callbacks;
    pthread_mutex_unlock(&lock);
    return made;
}
