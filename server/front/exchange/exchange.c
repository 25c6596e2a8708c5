/* An exchange's life. Events only record what has happened, and exchange_review does what is due.
 * Exchanges are reused, so that an ordinary request needs no malloc. */
#include "front/exchange/exchange.h"

#include "front/exchange/record.h"
#include "http/request_id.h"

enum {
    EXCHANGE_BYTES = 4096,
    /* How long a request waits while no generation serves, and how long a refusal does. */
    REQUEST_WAIT_MS = 60000,
    REFUSAL_WAIT_MS = 3000,
};

void exchange_notify(struct exchange *exchange) {
    if (exchange->notify)
        exchange->notify(exchange);
}

void exchange_tell_generation(struct exchange *exchange) {
    if (exchange->link && list_empty(&exchange->queue))
        list_append(&exchange->link->outbox, &exchange->queue);
}

/* ---- Its memory ---- */

void exchanges_trim(struct front_loop *loop, size_t kept) {
    for (; loop->spare_count > kept; loop->spare_count--) {
        struct exchange *spare = loop->spare_exchanges;
        loop->spare_exchanges = spare->next_spare;
        free(spare);
    }
}

void exchange_release(struct exchange *exchange) {
    struct front_loop *loop = exchange->loop;
    if (--exchange->references > 0)
        return;
    upload_free(&exchange->upload);
    arena_release(&exchange->arena);
    connection_release(exchange->connection);
    exchange->next_spare = loop->spare_exchanges;
    loop->spare_exchanges = exchange;
    loop->spare_count++;
    if (memory_is_checked) /* reuse would hide a use after free */
        exchanges_trim(loop, 0);
}

/* ---- Failures ---- */

static void drop_response(struct exchange *exchange) {
    output_clear(&exchange->output);
    exchange->end = END_DROPPED;
    exchange->owes_cancel = exchange->link && !exchange->reply.is_over;
    exchange_tell_generation(exchange);
    exchange_notify(exchange);
}

static void on_cut(struct holder *holder, const char *why) {
    struct exchange *exchange = container_of(holder, struct exchange, output.holder);
    exchange_log(exchange, LEVEL_INFO, "cutting its response: %s", why);
    drop_response(exchange);
}

void exchange_time_out(struct exchange *exchange) {
    exchange_log(exchange, LEVEL_INFO, "the client read nothing of the response within Timeout");
    drop_response(exchange);
}

static void forget_response(struct exchange *exchange) {
    output_clear(&exchange->output);
    exchange->has_response = false;
    exchange->end = 0;
    exchange->reply = (struct reply){0};
}

/* What a stream has written is still sent, so that the outcome does not depend on timing. */
void exchange_fail(struct exchange *exchange, struct refusal refusal) {
    if (exchange->is_responding || (exchange->has_response && exchange->response.is_streamed)) {
        exchange->end = exchange->end ? exchange->end : END_FAILED;
        exchange_notify(exchange);
    } else if (exchange->notify && exchange->end != END_DROPPED) {
        forget_response(exchange);
        exchange->refusal = refusal;
    }
}

void exchange_answer_bare(struct exchange *exchange, struct refusal refusal) {
    static const struct header LINES[] = {{"Content-Type", "text/plain; charset=utf-8", 12, 25},
                                          {"Retry-After", "1", 11, 1}};
    const char *body =
        arena_format(&exchange->arena, "%d %s%s%s\n", refusal.status, status_reason(refusal.status),
                     refusal.cause ? ": " : "", refusal.cause ? refusal.cause : "");
    list_remove(&exchange->queue);
    upload_free(&exchange->upload);
    forget_response(exchange);
    exchange->has_body = has_response_body(exchange->head.method, refusal.status);
    if (body && exchange->has_body && !output_add(&exchange->output, body, strlen(body), NULL))
        body = NULL;
    exchange->response =
        (struct response_head){.status = refusal.status,
                               .headers = {(struct header *)LINES, refusal.status == 503 ? 2 : 1},
                               .header_bytes = 64,
                               .body_size = body ? strlen(body) : 0,
                               .request_id = exchange->id};
    exchange->has_response = true;
    exchange->end = END_WHOLE;
    exchange_notify(exchange);
}

/* ---- The review ---- */

static void free_slot(struct exchange *exchange) {
    exchange->connection->busy -= exchange->is_busy;
    exchange->is_busy = false;
}

void exchange_log_if_due(struct exchange *exchange) {
    if (exchange->notify || exchange->is_logged || (exchange->link && !exchange->reply.is_over))
        return;
    exchange->is_logged = true;
    exchange_record(exchange);
}

static bool has_bad_body(const struct exchange *exchange) {
    const struct upload *upload = &exchange->upload;
    return upload->refusal.status &&
           (upload->mode == UPLOAD_COLLECTED || upload->mode == UPLOAD_DISCARDED);
}

/* For an exchange that has begun and that no generation has. */
static void offer_if_due(struct exchange *exchange) {
    struct upload *upload = &exchange->upload;
    if (exchange->setback.status && exchange->refusal.status && !exchange->is_responding)
        exchange_answer_bare(exchange, exchange->refusal);
    else if (exchange->setback.status)
        exchange_fail(exchange, exchange->setback);
    exchange->setback = ACCEPTED;
    if (has_bad_body(exchange) && !exchange->is_responding) {
        exchange->closes = true;
        exchange_fail(exchange, upload->refusal);
    }
    if (exchange->refusal.status || (exchange->end && upload->mode != UPLOAD_DISCARDED))
        upload_free(upload);
    bool is_due =
        exchange->refusal.status || upload->mode == UPLOAD_UNJUDGED || upload_is_ready(upload);
    if (!is_due || exchange->has_response || exchange->end || !list_empty(&exchange->queue))
        return;
    exchange->waiting_since_ms = front_now_ms(exchange->loop);
    list_append(&exchange->loop->waiting, &exchange->queue);
}

void exchange_review(struct exchange *exchange) {
    if (exchange->link) {
        if (exchange->is_parked || exchange->input_is_wanted)
            exchange_tell_generation(exchange);
    } else if (!exchange->notify) {
        free_slot(exchange);
        exchange_log_if_due(exchange);
    } else if (exchange->id[0]) {
        offer_if_due(exchange);
    }
}

static void leave_block(struct exchange *exchange) {
    if (!exchange->notify || exchange->end || exchange->refusal.status || exchange->setback.status)
        upload_free(&exchange->upload);
    upload_leave_block(&exchange->upload);
    if (!exchange->block_is_lent)
        area_free(&exchange->link->channel.own_area, exchange->block);
    exchange->block = NULL;
    exchange->block_is_lent = false;
}

void exchange_unlink(struct exchange *exchange) {
    if (exchange->block)
        leave_block(exchange);
    request_table_remove(&exchange->link->table, exchange->name);
    list_remove(&exchange->queue);
    if (exchange->input.data)
        buffer_free(&exchange->input);
    exchange->link = NULL;
    exchange->is_sending = exchange->is_parked = exchange->input_is_wanted = false;
    exchange->owes_cancel = false;
    exchange->owes_probe = exchange->was_probed;
    exchange_review(exchange);
    exchange_release(exchange);
}

/* ---- The protocol's side ---- */

static void on_upload_change(struct upload *upload) {
    struct exchange *exchange = container_of(upload, struct exchange, upload);
    exchange_review(exchange);
    exchange_notify(exchange);
}

static void on_output_change(struct output *output) {
    struct exchange *exchange = container_of(output, struct exchange, output);
    if (output->error) {
        exchange_log(exchange, LEVEL_ERROR,
                     "cannot send the response's %s: %s; cutting the connection",
                     output->fd >= 0 ? "file" : "body", output->error);
        drop_response(exchange);
        exchange->end = END_FAILED;
    }
    exchange_notify(exchange);
}

struct exchange *exchange_new(struct connection *connection, size_t stream_bytes,
                              void (*notify)(struct exchange *exchange)) {
    struct front_loop *loop = connection->loop;
    struct exchange *exchange = loop->spare_exchanges;
    if (exchange) {
        loop->spare_exchanges = exchange->next_spare;
        loop->spare_count--;
    } else if (!(exchange = malloc(EXCHANGE_BYTES))) {
        return NULL;
    }
    memset(exchange, 0, sizeof *exchange);
    exchange->connection = connection;
    exchange->loop = exchange->upload.loop = loop;
    exchange->notify = notify;
    exchange->head.arena = exchange->upload.arena = &exchange->arena;
    exchange->upload.on_change = on_upload_change;
    exchange->number = loop->requests++ * loop->front->loop_count + loop->index + 1;
    exchange->begun_us = loop->loop.now_us;
    exchange->earlier_requests = connection->served;
    exchange->references = 1;
    list_init(&exchange->queue);
    output_init(&exchange->output, loop, on_output_change);
    holder_init(&exchange->output.holder, connection, on_cut);
    exchange->output.overhead = EXCHANGE_BYTES;
    if (!memory_is_checked)
        arena_init(&exchange->arena, exchange->memory, EXCHANGE_BYTES - sizeof *exchange);
    connection->references++;
    connection->served += connection->served < UINT32_MAX;
    exchange->stream = arena_zalloc(&exchange->arena, stream_bytes);
    if (exchange->stream)
        return exchange;
    exchange_release(exchange);
    return NULL;
}

static void start(struct exchange *exchange) {
    request_id_make(exchange->id, &exchange->head.headers, exchange->number);
    exchange->is_busy = true;
    exchange->connection->busy++;
    offer_if_due(exchange);
}

void exchange_begin(struct exchange *exchange) {
    struct upload *upload = &exchange->upload;
    exchange->has_good_head = true;
    upload->declared_size = exchange->head.declared_size;
    if (upload->declared_size > upload->size)
        upload_announce(upload, upload->declared_size - upload->size);
    start(exchange);
}

void exchange_refuse_head(struct exchange *exchange, struct refusal refusal) {
    exchange->refusal = refusal;
    exchange->closes = true;
    start(exchange);
}

void exchange_probe(struct exchange *exchange) {
    if (exchange->was_probed)
        return;
    exchange->was_probed = exchange->owes_probe = true;
    exchange_tell_generation(exchange);
}

void exchange_use_output(struct exchange *exchange, size_t size) {
    output_use(&exchange->output, size);
    if (exchange->response.is_streamed)
        exchange_tell_generation(exchange);
}

void exchange_sweep(struct exchange *exchange, int64_t now_ms) {
    bool is_waiting = !exchange->link && !list_empty(&exchange->queue);
    int64_t waited_ms = now_ms - exchange->waiting_since_ms;
    if (is_waiting && exchange->refusal.status && waited_ms > REFUSAL_WAIT_MS)
        exchange_answer_bare(exchange, exchange->refusal);
    else if (is_waiting &&
             (waited_ms > REQUEST_WAIT_MS || upload_crowds_reserve(&exchange->upload, waited_ms)))
        exchange_answer_bare(exchange, SERVER_RESTARTING);
    else if (upload_sweep(&exchange->upload, now_ms))
        on_upload_change(&exchange->upload);
}

/* Only a request that is cut while its handler runs keeps its connection's place. */
void exchange_finish(struct exchange *exchange, char outcome) {
    struct link *link = exchange->link;
    if (!exchange->notify)
        return;
    exchange->notify = NULL;
    exchange->outcome = outcome;
    if (exchange->loop->mode == FRONT_CUTTING && outcome == 'X' && exchange->is_responding &&
        exchange->head.target)
        exchange_log(exchange, LEVEL_WARN, "cut while its response was being sent: %s %s",
                     exchange->head.method, exchange->head.target);
    output_clear(&exchange->output);
    if (!link || !exchange->is_sending)
        upload_free(&exchange->upload);
    if (!link) {
        list_remove(&exchange->queue);
        exchange_review(exchange);
        return;
    }
    if (outcome == '+' || channel_withdraw(&link->channel, exchange->name) == CLAIM_WITHDRAWN)
        free_slot(exchange);
    exchange->owes_cancel = !exchange->reply.is_over;
    exchange_tell_generation(exchange);
    exchange_log_if_due(exchange);
}
