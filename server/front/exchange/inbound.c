/* The generation may be damaged. So each number is checked before it is used, and a response gets
 * exactly the body that its head declares. */
#include "front/exchange/inbound.h"

#include "base/fd_passing.h"
#include "executor/close_later.h"
#include "front/exchange/record.h"

#include <errno.h>
#include <sys/param.h>

enum {
    ARENA_BODY_BYTES = 1024, /* a whole body up to this size needs no malloc */
    /* About what a generation holds for a stream that is held up: two queues, and an encoder. */
    STREAM_BACKLOG_BYTES = 640 << 10,
    /* How often a request goes to another generation: after a crash that was reported, and after a
     * death that the request itself may have caused. */
    MAX_CRASHES = 30,
    MAX_DEATHS = 3,
};

static const struct refusal CRASHED = {.status = 500};

/* ---- The request's body ---- */

static void ask_for_body(struct exchange *exchange) {
    struct request_head *head = &exchange->head;
    const struct upload *upload = &exchange->upload;
    exchange->owes_interim |= head->expects_continue && upload->size == 0 && !upload->is_complete &&
                              !upload->refusal.status && !exchange->has_response;
    head->expects_continue = false;
    exchange_notify(exchange);
}

void inbound_take_back_upload(struct exchange *exchange) {
    if (channel_withdraw(&exchange->link->channel, exchange->name) != CLAIM_WITHDRAWN)
        exchange_fail(exchange, CRASHED);
    exchange_unlink(exchange);
}

static bool take_collect(struct exchange *exchange, struct message *message) {
    struct upload *upload = &exchange->upload;
    int64_t limit;
    bool is_early = exchange->is_sending && exchange->outgoing.type != MESSAGE_CANCEL &&
                    exchange->outgoing.type != MESSAGE_PROBE;
    if (!message_read(message, &limit, sizeof limit) || exchange->reply.has_begun || is_early ||
        exchange->refusal.status || (exchange->notify && upload->mode != UPLOAD_UNJUDGED))
        return false;
    if (exchange->notify) {
        exchange->block = upload_collect(upload, limit, &exchange->link->channel.own_area);
        ask_for_body(exchange);
    }
    exchange->is_parked = true;
    if (exchange->link->is_retired)
        inbound_take_back_upload(exchange);
    else
        exchange_review(exchange);
    return true;
}

static bool take_want(struct exchange *exchange, struct message *message) {
    struct upload *upload = &exchange->upload;
    int64_t limit;
    if (!message_read(message, &limit, sizeof limit) || upload->mode == UPLOAD_COLLECTED)
        return false;
    if (upload->mode == UPLOAD_UNJUDGED) {
        upload_judge(upload, UPLOAD_STREAMED, limit);
        ask_for_body(exchange);
    }
    exchange->input_is_wanted = upload->mode == UPLOAD_STREAMED && !exchange->input_is_over;
    exchange_review(exchange);
    return true;
}

/* ---- The response ---- */

/* The rest of the response is dropped as it comes, and the setback is dealt with after it. */
static void give_up(struct exchange *exchange, struct refusal setback) {
    if (!exchange->is_responding) {
        exchange->has_response = false;
        output_clear(&exchange->output);
    }
    exchange->setback = setback;
    exchange->owes_cancel = true;
    exchange_tell_generation(exchange);
}

static bool is_wanted(const struct exchange *exchange) {
    return exchange->notify && !exchange->end && !exchange->setback.status;
}

/* For when the generation is done with the request. */
static void let_go(struct exchange *exchange) {
    exchange->block_is_lent = false;
    exchange_unlink(exchange);
}

static void end_reply(struct exchange *exchange, enum response_end end, bool lingers) {
    if (is_wanted(exchange)) {
        exchange->end = end;
        if (end == END_DROPPED)
            output_clear(&exchange->output);
        exchange_notify(exchange);
    }
    exchange->reply.is_over = true;
    if (!lingers)
        let_go(exchange);
    else if (exchange->setback.status)
        exchange_unlink(exchange);
    else
        exchange_log_if_due(exchange);
}

static void present_head(struct exchange *exchange) {
    const struct response_message *fixed = &exchange->reply.fixed;
    struct upload *upload = &exchange->upload;
    if (exchange->response.is_streamed && fixed->status < 300)
        ask_for_body(exchange);
    bool body_is_being_sent = exchange->is_sending && upload_is_ready(upload);
    if ((fixed->flags & RESPONSE_AWAITS_BODY) && upload->mode == UPLOAD_UNJUDGED &&
        !body_is_being_sent && !exchange->response.is_streamed)
        upload_judge(upload, UPLOAD_DISCARDED, fixed->limit);
    exchange->closes |= (fixed->flags & RESPONSE_CLOSES) != 0;
    exchange->response.request_id = exchange->id;
    exchange->has_response = true;
    exchange_notify(exchange);
}

static bool take_strings(struct exchange *exchange, struct message *message) {
    struct reply *reply = &exchange->reply;
    size_t size = MIN(message->size, reply->fixed.strings_size - reply->strings_filled);
    if (reply->strings) {
        message_read(message, reply->strings + reply->strings_filled, size);
    } else {
        message->payload += size;
        message->size -= size;
    }
    reply->strings_filled += size;
    if (reply->strings_filled < reply->fixed.strings_size || !reply->strings)
        return true;
    if (!response_unpack(&reply->fixed, reply->strings, &exchange->response, &reply->labels,
                         &exchange->arena)) {
        bool lacks_memory = errno == ENOMEM;
        exchange->response = (struct response_head){0};
        give_up(exchange, lacks_memory ? OUT_OF_MEMORY : CRASHED);
        return lacks_memory;
    }
    if (reply->fixed.flags & RESPONSE_IS_UNANSWERED)
        exchange->logged_status = reply->fixed.status;
    else if (is_wanted(exchange))
        present_head(exchange);
    return true;
}

static bool has_head(const struct reply *reply) {
    return reply->has_begun && reply->strings_filled == reply->fixed.strings_size;
}

/* Counts bytes of the body, and ends a whole response with its last. */
static bool note_body(struct exchange *exchange, uint64_t size) {
    struct reply *reply = &exchange->reply;
    unsigned flags = reply->fixed.flags;
    reply->body_left -= size;
    if (size > 0)
        exchange_notify(exchange);
    if (flags & RESPONSE_IS_STREAMED)
        exchange_tell_generation(exchange);
    else if (reply->body_left == 0 && has_head(reply))
        end_reply(exchange, flags & RESPONSE_IS_UNANSWERED ? END_FAILED : END_WHOLE,
                  flags & RESPONSE_LINGERS);
    return true;
}

static bool take_bytes(struct exchange *exchange, const char *data, size_t size) {
    if (size > exchange->reply.body_left)
        return false;
    bool is_small = size == exchange->reply.fixed.body_size && size <= ARENA_BODY_BYTES &&
                    !exchange->response.is_streamed;
    if (size > 0 && is_wanted(exchange) &&
        !(is_small ? output_add(&exchange->output, data, size, &exchange->arena)
                   : output_borrow(&exchange->output, data, size)))
        give_up(exchange, OUT_OF_MEMORY);
    return note_body(exchange, size);
}

static bool take_more(struct exchange *exchange, struct message *message) {
    return exchange->reply.has_begun &&
           (has_head(&exchange->reply) || take_strings(exchange, message)) &&
           take_bytes(exchange, message->payload, message->size);
}

static void take_file(struct exchange *exchange, struct message *message) {
    const struct response_message *fixed = &exchange->reply.fixed;
    int64_t spooled_bytes =
        fixed->flags & RESPONSE_IS_SPOOLED ? (int64_t)MIN(fixed->body_size, INT64_MAX >> 24) : 0;
    if (!is_wanted(exchange))
        return;
    if (message->fd >= 0 && output_set_file(&exchange->output, message->fd, spooled_bytes))
        message->fd = NO_FD;
    else
        give_up(exchange,
                (struct refusal){503, "the server has no file descriptor for the download"});
}

static bool take_response(struct exchange *exchange, struct message *message) {
    struct reply *reply = &exchange->reply;
    struct response_message *fixed = &reply->fixed;
    if (reply->has_begun || !message_read(message, fixed, sizeof *fixed))
        return false;
    bool is_streamed = fixed->flags & RESPONSE_IS_STREAMED;
    if (fixed->strings_size > MAX_STRINGS_BYTES || (is_streamed && message->fd != NO_FD)) {
        *fixed = (struct response_message){0};
        return false;
    }
    reply->has_begun = true;
    reply->generation = exchange->link->generation;
    reply->pid = exchange->link->pid;
    exchange->is_parked = false;
    exchange->has_body = !(fixed->flags & RESPONSE_IS_UNANSWERED) &&
                         has_response_body(exchange->head.method, fixed->status);
    if (exchange->has_body)
        reply->body_left = is_streamed ? STREAM_WINDOW_BYTES : fixed->body_size;
    output_add_overhead(&exchange->output,
                        fixed->strings_size + (is_streamed ? STREAM_BACKLOG_BYTES : 0));
    reply->strings = arena_alloc(&exchange->arena, fixed->strings_size);
    if (!reply->strings)
        give_up(exchange, OUT_OF_MEMORY);
    if (message->fd != NO_FD)
        take_file(exchange, message);
    if (!take_strings(exchange, message))
        return false;
    if (!fixed->block)
        return take_bytes(exchange, message->payload, message->size);
    const char *body = area_find(exchange->link->channel.peer_area, fixed->block, fixed->body_size);
    return body && take_bytes(exchange, body, fixed->body_size);
}

static bool take_range(struct exchange *exchange, struct message *message) {
    struct range_message range;
    if (!has_head(&exchange->reply) || !message_read(message, &range, sizeof range) ||
        range.size == 0 || range.size > exchange->reply.body_left ||
        range.offset > INT64_MAX - range.size || (is_wanted(exchange) && exchange->output.fd < 0))
        return false;
    if (is_wanted(exchange) && !output_add_range(&exchange->output, range.offset, range.size))
        give_up(exchange, OUT_OF_MEMORY);
    return note_body(exchange, range.size);
}

static bool take_end(struct exchange *exchange, struct message *message) {
    struct reply *reply = &exchange->reply;
    struct end_message end;
    if (!reply->has_begun || !message_read(message, &end, sizeof end) || end.end < END_WHOLE ||
        end.end > END_DROPPED ||
        (end.end == END_WHOLE && !((reply->fixed.flags & RESPONSE_IS_STREAMED) && has_head(reply))))
        return false;
    if (end.run_us >= 0)
        reply->fixed.run_us = end.run_us;
    end_reply(exchange, end.end, end.lingers);
    return true;
}

/* ---- Giving a request up ---- */

void inbound_recall(struct exchange *exchange, enum claim claim, struct refusal if_begun) {
    bool is_crash = claim == CLAIM_CRASHED || claim == CLAIM_CRASHED_IN_HOOK;
    bool was_asked = exchange->refusal.status;
    exchange->crashes += exchange->link->has_failed;
    exchange->deaths += !exchange->link->has_failed || (is_crash && was_asked);
    exchange->skips_hooks |= claim == CLAIM_CRASHED_IN_HOOK;
    bool is_spent = exchange->crashes > MAX_CRASHES || exchange->deaths > MAX_DEATHS;

    if (exchange->reply.is_over || exchange->setback.status)
        ; /* the generation had said all that matters */
    else if (was_asked && is_spent)
        exchange->setback = exchange->refusal;
    else if (was_asked)
        exchange_fail(exchange, exchange->refusal);
    else if (is_crash)
        exchange_fail(exchange, CRASHED);
    else if (claim != CLAIM_WITHDRAWN || exchange->upload.mode == UPLOAD_STREAMED ||
             exchange->reply.has_begun)
        exchange_fail(exchange, if_begun);
    else if (is_spent)
        exchange_fail(exchange, SERVER_RESTARTING);
    exchange_unlink(exchange);
}

/* ---- A message ---- */

static bool take(struct exchange *exchange, struct message *message) {
    if (message->type == MESSAGE_RELEASE && exchange->reply.is_over) {
        let_go(exchange);
        return true;
    }
    if (message->type == MESSAGE_ABANDON) {
        inbound_recall(exchange, channel_withdraw(&exchange->link->channel, exchange->name),
                       SERVER_RESTARTING);
        return true;
    }
    switch (exchange->reply.is_over ? MESSAGE_RELEASE : message->type) {
    case MESSAGE_RESPONSE:
        return take_response(exchange, message);
    case MESSAGE_MORE:
        return take_more(exchange, message);
    case MESSAGE_RANGE:
        return take_range(exchange, message);
    case MESSAGE_END:
        return take_end(exchange, message);
    case MESSAGE_COLLECT:
        return take_collect(exchange, message);
    case MESSAGE_WANT:
        return take_want(exchange, message);
    case MESSAGE_INTERIM:
        exchange->owes_interim |= exchange->was_probed && !exchange->has_response;
        exchange_notify(exchange);
        return true;
    default:
        return false;
    }
}

bool inbound_take(struct link *link, struct message *message) {
    struct exchange *exchange = request_table_find(&link->table, message->name);
    bool makes_sense = !exchange || take(exchange, message);
    if (message->fd >= 0)
        close_later(link->loop->disk.executor, message->fd);
    return makes_sense;
}
