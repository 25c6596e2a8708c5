/* Nothing is copied before there is room for it: an exchange only notes that it has something to
 * say, and its next message is made when its turn comes. */
#include "front/exchange/outbound.h"

#include <string.h>

enum {
    LEAST_CREDIT_BYTES = STREAM_WINDOW_BYTES / 4
};

static bool prepare(struct exchange *exchange, enum message_type type, struct iovec first,
                    struct iovec second) {
    exchange->outgoing = (struct outgoing){.type = (uint16_t)type, .pieces = {first, second}};
    return exchange->is_sending = true;
}

static bool prepare_empty(struct exchange *exchange, enum message_type type) {
    return prepare(exchange, type, (struct iovec){0}, (struct iovec){0});
}

static bool prepare_with_body(struct exchange *exchange, enum message_type type,
                              struct iovec head) {
    struct upload *upload = &exchange->upload;
    prepare(exchange, type, head, (struct iovec){upload->bytes.data, upload->bytes.size});
    exchange->outgoing.fd = upload_file(upload);
    exchange->outgoing.has_fd = exchange->outgoing.fd >= 0;
    return true;
}

/* ---- The request ---- */

static unsigned flags_of(struct exchange *exchange, bool is_whole) {
    return (is_whole ? REQUEST_IS_WHOLE : 0) |
           (exchange->connection->is_secure ? REQUEST_IS_SECURE : 0) |
           (exchange->connection->host.from_own_address ? REQUEST_FROM_OWN_ADDRESS : 0) |
           (exchange->has_good_head ? REQUEST_HAS_GOOD_HEAD : 0) |
           (exchange->loop->front->server_stops ? REQUEST_SERVER_STOPS : 0) |
           (exchange->skips_hooks ? REQUEST_SKIPS_HOOKS : 0);
}

/* False when memory runs out. */
static bool offer(struct exchange *exchange, struct link *link) {
    const struct host_choice *host = connection_host(exchange->connection);
    bool is_whole = !exchange->refusal.status && upload_is_ready(&exchange->upload);
    struct request_message fixed = {.number = exchange->number,
                                    .body.size = is_whole ? exchange->upload.size : 0,
                                    .peer = exchange->connection->peer,
                                    .host_key = host->key,
                                    .handshake_host = host->handshake_host,
                                    .refusal = (uint16_t)exchange->refusal.status,
                                    .flags = (uint16_t)flags_of(exchange, is_whole)};
    struct iovec head =
        request_pack(&fixed, &exchange->head, exchange->id, exchange->refusal.cause);
    if (!head.iov_base ||
        !request_table_add(&link->table, &link->channel, exchange, &exchange->name))
        return false;
    /* The head is kept both as it was parsed and as it was packed. */
    output_add_overhead(&exchange->output, 2 * (int64_t)head.iov_len);
    exchange->link = link;
    exchange->references++;
    list_append(&link->outbox, list_remove(&exchange->queue));
    return is_whole ? prepare_with_body(exchange, MESSAGE_REQUEST, head)
                    : prepare(exchange, MESSAGE_REQUEST, head, (struct iovec){0});
}

/* The generation's rules are not meant for that address and protocol, so it never sees the request.
 */
static void refuse_unlisted(struct exchange *exchange) {
    exchange->closes = true;
    exchange_answer_bare(exchange, (struct refusal){421, "the server no longer listens here"});
}

/* ---- Its body. Each of these returns whether it has prepared a message. ---- */

static bool prepare_input_end(struct exchange *exchange) {
    struct refusal refusal = exchange->upload.refusal;
    exchange->payload.status = refusal.status;
    return prepare(
        exchange, MESSAGE_INPUT_END,
        (struct iovec){&exchange->payload, sizeof exchange->payload.status},
        (struct iovec){(void *)refusal.cause, refusal.cause ? strlen(refusal.cause) : 0});
}

static bool prepare_collected(struct exchange *exchange) {
    const struct upload *upload = &exchange->upload;
    if (!upload->refusal.status && !upload_is_ready(upload))
        return false;
    exchange->is_parked = false;
    if (upload->refusal.status)
        return prepare_input_end(exchange);
    exchange->payload.body = (struct body_message){
        upload->size, area_name(&exchange->link->channel.own_area, upload->block)};
    exchange->block_is_lent = exchange->block != NULL;
    return prepare_with_body(exchange, MESSAGE_COLLECTED,
                             (struct iovec){&exchange->payload, sizeof exchange->payload.body});
}

static bool prepare_input(struct exchange *exchange) {
    struct upload *upload = &exchange->upload;
    bool has_ended = upload->is_complete || upload->refusal.status;
    if (upload->bytes.size > 0) {
        exchange->input = upload_take(upload);
        exchange->input_is_wanted = has_ended;
        exchange_notify(exchange); /* there is room for more */
        return prepare(exchange, MESSAGE_INPUT,
                       (struct iovec){exchange->input.data, exchange->input.size},
                       (struct iovec){0});
    }
    exchange->input_is_over = has_ended;
    exchange->input_is_wanted = !has_ended;
    return has_ended && prepare_input_end(exchange);
}

/* ---- Its response ---- */

/* The protocol has had its turn, so output that is left is what the client does not take. */
static bool prepare_credit(struct exchange *exchange) {
    struct reply *reply = &exchange->reply;
    uint64_t earned = exchange->output.used - reply->credited;
    bool is_blocked = exchange->output.size > 0;
    if (earned < LEAST_CREDIT_BYTES && is_blocked == reply->said_blocked)
        return false;
    reply->credited += earned;
    reply->body_left += earned;
    reply->said_blocked = is_blocked;
    exchange->payload.credit = (struct credit_message){(uint32_t)earned, is_blocked};
    return prepare(exchange, MESSAGE_CREDIT,
                   (struct iovec){&exchange->payload, sizeof exchange->payload.credit},
                   (struct iovec){0});
}

/* ---- The link ---- */

static bool prepare_next(struct exchange *exchange) {
    if (exchange->input.data)
        buffer_free(&exchange->input);
    if (exchange->owes_cancel) {
        exchange->owes_cancel = exchange->is_parked = exchange->input_is_wanted = false;
        return prepare_empty(exchange, MESSAGE_CANCEL);
    }
    if (!exchange->notify || exchange->end)
        return false;
    if (exchange->owes_probe) {
        exchange->owes_probe = false;
        return prepare_empty(exchange, MESSAGE_PROBE);
    }
    return (exchange->is_parked && prepare_collected(exchange)) ||
           (exchange->input_is_wanted && prepare_input(exchange)) ||
           (exchange->has_response && exchange->response.is_streamed && prepare_credit(exchange));
}

/* False if the ring is full. A descriptor fails to go only while the kernel is short of something,
 * so that is tried again too. */
static bool empty_outbox(struct link *link) {
    while (!list_empty(&link->outbox)) {
        struct exchange *exchange = container_of(link->outbox.next, struct exchange, queue);
        if (!exchange->is_sending && !prepare_next(exchange))
            list_remove(&exchange->queue);
        else if (channel_send(&link->channel, exchange->name, &exchange->outgoing) == CHANNEL_SENT)
            exchange->is_sending = false;
        else
            return false;
    }
    return true;
}

size_t outbound_flush(struct link *link) {
    struct front_loop *loop = link->loop;
    uint32_t position = link->channel.out.position;
    size_t offered = 0;
    bool has_room = empty_outbox(link);
    if (has_room && link->owes_retire)
        link->owes_retire =
            channel_send(&link->channel, (struct request_name){0},
                         &(struct outgoing){.type = MESSAGE_RETIRE}) != CHANNEL_SENT;
    for (; has_room && link == loop->serving && !list_empty(&loop->waiting); offered++) {
        struct exchange *exchange = container_of(loop->waiting.next, struct exchange, queue);
        if (connection_host(exchange->connection)->is_unlisted)
            refuse_unlisted(exchange);
        else if (!offer(exchange, link))
            exchange_answer_bare(exchange, OUT_OF_MEMORY);
        has_room = empty_outbox(link);
    }
    if (link->channel.out.position != position)
        channel_flush(&link->channel);
    return offered;
}
