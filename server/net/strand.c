/* A strand's seat in its session, and the outbox from which nghttp2 takes its response. */
#include "net/strand.h"

#include "net/exchange.h"
#include "net/intake.h"
#include "net/session.h"

#include <errno.h>
#include <stdlib.h>

enum {
    OUTBOX_BYTES = 80 << 10,
    REFILL_BYTES = 16 << 10, /* a frame */
};

/* ---- Its life ---- */

struct strand *strand_new(struct session *session, int32_t id) {
    struct connection *carrier = session->connection;
    struct strand *strand = malloc(sizeof *strand);
    if (!strand)
        return NULL;
    *strand = (struct strand){.connection = {.loop = carrier->loop,
                                             .fd = -1,
                                             .peer = carrier->peer,
                                             .from_own_address = carrier->from_own_address,
                                             .gate = carrier->gate,
                                             .is_secure = carrier->is_secure,
                                             .is_strand = true,
                                             .served = carrier->served,
                                             .read_ms = carrier->read_ms,
                                             .registered = true},
                              .session = session,
                              .id = id,
                              .verdict = NGHTTP2_INTERNAL_ERROR,
                              .is_open = true};
    intake_begin(&strand->connection);
    if (!strand->connection.exchange) {
        free(strand);
        return NULL;
    }
    list_init(&strand->connection.mail);
    list_init(&strand->ready);
    list_append(&session->strands, &strand->connection.link);
    carrier->served += carrier->served < UINT32_MAX;
    carrier->loop->network->orphans++;
    return strand;
}

bool strand_take_seat(struct strand *strand) {
    struct session *session = strand->session;
    int64_t left_behind = session->seats->holders - 1;
    strand->is_seated =
        session->seated + left_behind < strand->connection.loop->network->config->max_streams;
    session->seated += strand->is_seated;
    if (!strand->is_seated) {
        strand->verdict = NGHTTP2_REFUSED_STREAM;
        strand->connection.phase = PHASE_CLOSING;
    }
    return strand->is_seated;
}

/* A handler that streams or is suspended outlives its strand, so its exchange takes the seat. */
void strand_leave_seat(struct strand *strand) {
    struct exchange *exchange = strand->connection.exchange;
    if (!strand->session || !strand->is_seated)
        return;
    strand->session->seated--;
    if (exchange && exchange->orphan)
        exchange->orphan->seats = seats_hold(strand->session->seats);
}

void strand_free(struct strand *strand) {
    struct session *session = strand->session;
    struct network *network = strand->connection.loop->network;
    if (session && strand->is_open) {
        nghttp2_session_set_stream_user_data(session->library, strand->id, NULL);
        session_check(session, nghttp2_submit_rst_stream(session->library, NGHTTP2_FLAG_NONE,
                                                         strand->id, strand->verdict));
    }
    if (session)
        session->idle_since_ms = strand->connection.loop->now_us / 1000;
    list_remove(&strand->connection.link);
    list_remove(&strand->ready);
    buffer_free(&strand->head.cookies);
    buffer_free(&strand->outbox);
    free(strand);
    network_release_orphan(network);
}

/* ---- Sending ---- */

static ssize_t provide(nghttp2_session *library, int32_t id, uint8_t *data, size_t room,
                       uint32_t *flags, nghttp2_data_source *source, void *session) {
    (void)source;
    struct strand *strand = nghttp2_session_get_stream_user_data(library, id);
    if (!strand)
        return NGHTTP2_ERR_DEFERRED; /* its reset is on the way */
    struct connection *connection = &strand->connection;
    struct buffer *outbox = &strand->outbox;
    if (!ownership_is_held(&connection->owner) ||
        (outbox->size == 0 && strand->end == STRAND_GOES_ON)) {
        strand->is_deferred = true;
        return NGHTTP2_ERR_DEFERRED;
    }
    if (outbox->size == 0 && strand->end == STRAND_FAILED)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    size_t size = outbox->size < room ? outbox->size : room;
    if (size > 0)
        memcpy(data, outbox->data, size);
    buffer_consume(outbox, size);
    connection->since_ms = ((struct session *)session)->data_sent_ms =
        connection->loop->now_us / 1000;
    if (outbox->size == 0 && strand->end == STRAND_WHOLE)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (outbox->size <= REFILL_BYTES && strand->end == STRAND_GOES_ON)
        session_wake(strand);
    return (ssize_t)size;
}

void strand_send_head(struct strand *strand) {
    struct http2_fields *fields = &strand->fields;
    if (fields->count > 0 && strand->is_open)
        session_check(
            strand->session,
            nghttp2_submit_response(
                strand->session->library, strand->id, fields->items, fields->count,
                fields->has_body ? &(nghttp2_data_provider){.read_callback = provide} : NULL));
    fields->count = 0;
}

void strand_send_continue(struct strand *strand) {
    static const nghttp2_nv status = {(uint8_t *)":status", (uint8_t *)"100", 7, 3, 0};
    if (strand->is_open)
        session_check(strand->session,
                      nghttp2_submit_headers(strand->session->library, NGHTTP2_FLAG_NONE,
                                             strand->id, NULL, &status, 1, NULL));
}

ssize_t strand_send(struct strand *strand, const struct iovec pieces[2]) {
    size_t before = strand->outbox.size, wanted = pieces[0].iov_len + pieces[1].iov_len;
    errno = EAGAIN;
    for (size_t i = 0; i < 2; i++) {
        size_t room = OUTBOX_BYTES - strand->outbox.size;
        if (!buffer_append(&strand->outbox, pieces[i].iov_base,
                           pieces[i].iov_len < room ? pieces[i].iov_len : room))
            break;
    }
    if (strand->outbox.size == 0)
        errno = ENOMEM;
    return strand->outbox.size > before || wanted == 0 ? (ssize_t)(strand->outbox.size - before)
                                                       : -1;
}

/* The session's window is given back at once, so a body that nobody reads holds no other up. */
void strand_settle(struct strand *strand, bool is_held) {
    struct session *session = strand->session;
    size_t used = strand->received - strand->connection.input.size;
    if (!strand->is_open)
        return;
    strand->received -= used;
    if (used > 0 && !strand->connection.input_ended)
        session_check(session, nghttp2_session_consume_stream(session->library, strand->id, used));
    if (is_held && strand->is_deferred &&
        (strand->outbox.size > 0 || strand->end != STRAND_GOES_ON)) {
        strand->is_deferred = false;
        session_check(session, nghttp2_session_resume_data(session->library, strand->id));
    }
}

bool strand_has_room(const struct strand *strand) {
    return strand->outbox.size <= REFILL_BYTES;
}

void strand_excuse_wait(struct strand *strand) {
    struct connection *connection = &strand->connection;
    struct session *session = strand->session;
    int64_t moved_ms =
        session->unsent.size > 0 ? connection->loop->now_us / 1000 : session->data_sent_ms;
    if (ownership_is_held(&connection->owner) && strand->outbox.size > 0 &&
        connection->since_ms < moved_ms &&
        nghttp2_session_get_stream_remote_window_size(session->library, strand->id) > 0)
        connection->since_ms = moved_ms;
}
