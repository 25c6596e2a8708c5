/* An HTTP/2 stream's slot in its session, and the outbox from which nghttp2 takes its response. */
#include "net/h2_stream.h"

#include "net/exchange.h"
#include "net/request_reader.h"
#include "net/session.h"

#include <errno.h>
#include <stdlib.h>

enum {
    OUTBOX_BYTES = 80 << 10,
    REFILL_BYTES = 16 << 10, /* a frame */
};

/* ---- Its life ---- */

struct h2_stream *h2_stream_new(struct session *session, int32_t id) {
    struct connection *parent = session->connection;
    struct h2_stream *h2_stream = malloc(sizeof *h2_stream);
    if (!h2_stream)
        return NULL;
    *h2_stream = (struct h2_stream){.connection = {.loop = parent->loop,
                                                   .fd = -1,
                                                   .peer = parent->peer,
                                                   .from_own_address = parent->from_own_address,
                                                   .host_key = parent->host_key,
                                                   .is_secure = parent->is_secure,
                                                   .is_h2_stream = true,
                                                   .served = parent->served,
                                                   .read_ms = parent->read_ms,
                                                   .registered = true},
                                    .session = session,
                                    .id = id,
                                    .reset_code = NGHTTP2_INTERNAL_ERROR,
                                    .is_open = true};
    reader_begin(&h2_stream->connection);
    if (!h2_stream->connection.exchange) {
        free(h2_stream);
        return NULL;
    }
    list_init(&h2_stream->connection.mail);
    list_init(&h2_stream->ready);
    list_append(&session->h2_streams, &h2_stream->connection.link);
    parent->served += parent->served < UINT32_MAX;
    parent->loop->network->detached_exchanges++;
    return h2_stream;
}

bool h2_stream_take_slot(struct h2_stream *h2_stream) {
    struct session *session = h2_stream->session;
    int64_t left_behind = session->stream_slots->holders - 1;
    h2_stream->has_slot = session->slots_used + left_behind <
                          h2_stream->connection.loop->network->config->http2.max_streams;
    session->slots_used += h2_stream->has_slot;
    if (!h2_stream->has_slot) {
        h2_stream->reset_code = NGHTTP2_REFUSED_STREAM;
        h2_stream->connection.state = CONN_CLOSING;
    }
    return h2_stream->has_slot;
}

/* A handler that streams or is suspended outlives its HTTP/2 stream, so its exchange takes the
 * stream slot. */
void h2_stream_release_slot(struct h2_stream *h2_stream) {
    struct exchange *exchange = h2_stream->connection.exchange;
    if (!h2_stream->session || !h2_stream->has_slot)
        return;
    h2_stream->session->slots_used--;
    if (exchange && exchange->detached)
        exchange->detached->stream_slots = stream_slots_hold(h2_stream->session->stream_slots);
}

void h2_stream_free(struct h2_stream *h2_stream) {
    struct session *session = h2_stream->session;
    struct network *network = h2_stream->connection.loop->network;
    if (session && h2_stream->is_open) {
        nghttp2_session_set_stream_user_data(session->library, h2_stream->id, NULL);
        session_check(session, nghttp2_submit_rst_stream(session->library, NGHTTP2_FLAG_NONE,
                                                         h2_stream->id, h2_stream->reset_code));
    }
    if (session)
        session->idle_since_ms = h2_stream->connection.loop->now_us / 1000;
    list_remove(&h2_stream->connection.link);
    list_remove(&h2_stream->ready);
    buffer_free(&h2_stream->head.cookies);
    buffer_free(&h2_stream->outbox);
    free(h2_stream);
    network_release_detached(network);
}

/* ---- Sending ---- */

static ssize_t provide(nghttp2_session *library, int32_t id, uint8_t *data, size_t room,
                       uint32_t *flags, nghttp2_data_source *source, void *session) {
    (void)source;
    struct h2_stream *h2_stream = nghttp2_session_get_stream_user_data(library, id);
    if (!h2_stream)
        return NGHTTP2_ERR_DEFERRED; /* its reset is on the way */
    struct connection *connection = &h2_stream->connection;
    struct buffer *outbox = &h2_stream->outbox;
    if (!ownership_is_held(&connection->owner) ||
        (outbox->size == 0 && h2_stream->end == H2_STREAM_GOES_ON)) {
        h2_stream->is_deferred = true;
        return NGHTTP2_ERR_DEFERRED;
    }
    if (outbox->size == 0 && h2_stream->end == H2_STREAM_FAILED)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    size_t size = outbox->size < room ? outbox->size : room;
    if (size > 0)
        memcpy(data, outbox->data, size);
    buffer_consume(outbox, size);
    connection->since_ms = ((struct session *)session)->data_sent_ms =
        connection->loop->now_us / 1000;
    if (outbox->size == 0 && h2_stream->end == H2_STREAM_WHOLE)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (outbox->size <= REFILL_BYTES && h2_stream->end == H2_STREAM_GOES_ON)
        session_wake(h2_stream);
    return (ssize_t)size;
}

void h2_stream_send_head(struct h2_stream *h2_stream) {
    struct http2_fields *fields = &h2_stream->fields;
    if (fields->count > 0 && h2_stream->is_open)
        session_check(
            h2_stream->session,
            nghttp2_submit_response(
                h2_stream->session->library, h2_stream->id, fields->items, fields->count,
                fields->has_body ? &(nghttp2_data_provider){.read_callback = provide} : NULL));
    fields->count = 0;
}

void h2_stream_send_continue(struct h2_stream *h2_stream) {
    static const nghttp2_nv status = {(uint8_t *)":status", (uint8_t *)"100", 7, 3, 0};
    if (h2_stream->is_open)
        session_check(h2_stream->session,
                      nghttp2_submit_headers(h2_stream->session->library, NGHTTP2_FLAG_NONE,
                                             h2_stream->id, NULL, &status, 1, NULL));
}

ssize_t h2_stream_send(struct h2_stream *h2_stream, const struct iovec pieces[2]) {
    size_t before = h2_stream->outbox.size, wanted = pieces[0].iov_len + pieces[1].iov_len;
    errno = EAGAIN;
    for (size_t i = 0; i < 2; i++) {
        size_t room = OUTBOX_BYTES - h2_stream->outbox.size;
        if (!buffer_append(&h2_stream->outbox, pieces[i].iov_base,
                           pieces[i].iov_len < room ? pieces[i].iov_len : room))
            break;
    }
    if (h2_stream->outbox.size == 0)
        errno = ENOMEM;
    return h2_stream->outbox.size > before || wanted == 0
               ? (ssize_t)(h2_stream->outbox.size - before)
               : -1;
}

/* The session's window is given back at once, so a body that nobody reads holds no other up. */
void h2_stream_update_session(struct h2_stream *h2_stream, bool is_held) {
    struct session *session = h2_stream->session;
    size_t used = h2_stream->received - h2_stream->connection.input.size;
    if (!h2_stream->is_open)
        return;
    h2_stream->received -= used;
    if (used > 0 && !h2_stream->connection.input_ended)
        session_check(session,
                      nghttp2_session_consume_stream(session->library, h2_stream->id, used));
    if (is_held && h2_stream->is_deferred &&
        (h2_stream->outbox.size > 0 || h2_stream->end != H2_STREAM_GOES_ON)) {
        h2_stream->is_deferred = false;
        session_check(session, nghttp2_session_resume_data(session->library, h2_stream->id));
    }
}

bool h2_stream_has_room(const struct h2_stream *h2_stream) {
    return h2_stream->outbox.size <= REFILL_BYTES;
}

void h2_stream_extend_timeout(struct h2_stream *h2_stream) {
    struct connection *connection = &h2_stream->connection;
    struct session *session = h2_stream->session;
    int64_t moved_ms =
        session->unsent.size > 0 ? connection->loop->now_us / 1000 : session->data_sent_ms;
    if (ownership_is_held(&connection->owner) && h2_stream->outbox.size > 0 &&
        connection->since_ms < moved_ms &&
        nghttp2_session_get_stream_remote_window_size(session->library, h2_stream->id) > 0)
        connection->since_ms = moved_ms;
}
