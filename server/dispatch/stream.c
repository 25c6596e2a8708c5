/* Moves bytes between an async context and the channel. It takes from either only what the other
 * has room for, which is the back-pressure. */
#include "dispatch/stream.h"

#include "base/clock.h"
#include "dispatch/call.h"
#include "dispatch/reply.h"
#include "servlet/async/async.h"
#include "servlet/request/request_log.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    /* A slow client shows progress only each time that the kernel's buffer has drained far. */
    LEAST_CLIENT_STALL_MS = 5000
};

static const char COMMENT[] = ":\n";

/* It is in the request's arena. */
struct stream {
    struct call *call;
    struct async_context *async;
    struct list link; /* in the dispatcher's `streams` */
    uv_timer_t timer; /* a suspension's timeout, and then the wait for eg_finish */
    bool has_arrived, is_timed, told_to_stop, may_be_paced;
    int64_t moved_ms; /* when bytes last went either way */

    bool has_asked, has_read; /* for the request's body: just now, and ever */

    struct list pieces; /* taken from the async context, and not yet sent */
    size_t first_sent;  /* of the first piece */
    uint64_t credit;
    enum response_end end; /* to be sent after the pieces; or 0 */
    bool has_head, is_over;
    bool is_blocked, said_blocked;
    bool takes_comments, owes_comment; /* an event stream, at the start of a line */
};

struct stream *stream_new(struct call *call) {
    struct stream *stream = arena_alloc(&call->request.arena, sizeof *stream);
    if (!stream)
        return NULL;
    *stream =
        (struct stream){.call = call, .async = call->request.async, .credit = STREAM_WINDOW_BYTES};
    list_init(&stream->pieces);
    return stream;
}

static void note_progress(struct stream *stream) {
    stream->moved_ms = loop_now_ms(&stream->call->dispatcher->loop);
}

/* ---- Interruptions ---- */

static void on_timeout(uv_timer_t *timer) {
    async_interrupt(container_of(timer, struct stream, timer)->async, EG_ETIMEDOUT);
}

static void watch(struct stream *stream, const struct async_state *polled) {
    enum dispatch_mode mode = stream->call->dispatcher->dispatch->mode;
    int64_t until_us = stream->call->request.suspended_until_us;
    if (polled->is_suspended && !stream->is_timed && until_us != INT64_MAX) {
        stream->is_timed = true;
        uv_update_time(stream->timer.loop); /* it counts whole milliseconds, so two are added */
        int64_t left_us = until_us - clock_us();
        uv_timer_start(&stream->timer, on_timeout, left_us > 0 ? (uint64_t)left_us / 1000 + 2 : 0,
                       0);
    }

    /* An event stream has no end to wait for, and its client comes back by itself. */
    bool must_stop = polled->is_sse ? mode >= DISPATCH_DRAINING
                                    : polled->is_suspended && mode >= DISPATCH_GIVING_UP;
    if (must_stop && !stream->told_to_stop) {
        stream->told_to_stop = true;
        async_interrupt(stream->async, EG_ESTOPPING);
    }

    stream->may_be_paced = !polled->is_sse && (polled->response.is_streamed || stream->has_read) &&
                           (!polled->is_suspended || polled->is_encoded);
    stream->call->request.is_paced = stream->may_be_paced;
}

static void on_still_unfinished(uv_timer_t *timer) {
    struct stream *stream = container_of(timer, struct stream, timer);
    if (async_awaits_finish(stream->async))
        request_log(&stream->call->request, LEVEL_WARN,
                    "still suspended long after its response ended (StuckThreshold); it lasts "
                    "until it is given to eg_finish");
}

/* The client gets nothing more from the module. */
static void detach(struct stream *stream) {
    stream->is_over = true;
    stream->takes_comments = stream->may_be_paced = false;
    stream->call->request.is_paced = false;
    uv_timer_stop(&stream->timer);
    async_interrupt(stream->async, EG_ECLOSED);

    int64_t wait_ms = async_awaits_finish(stream->async)
                          ? executor_settings(stream->call->request.executor).stuck_threshold_ms
                          : 0;
    if (wait_ms > 0)
        uv_timer_start(&stream->timer, on_still_unfinished, (uint64_t)wait_ms, 0);
}

/* ---- Sending. Each of these prepares one message at most, and returns whether it has. ---- */

/* A crash is the front's to answer, by a generation that is sound. */
static bool answer(struct stream *stream, const struct async_state *polled) {
    struct call *call = stream->call;
    bool has_response = polled->answer == ANSWER_RESPONSE;
    if (!has_response && call->request.has_crashed) {
        channel_blame(&call->dispatcher->channel, call->name,
                      call->request.is_in_head_hook ? CLAIM_CRASHED_IN_HOOK : CLAIM_CRASHED);
        reply_say(call, MESSAGE_ABANDON, NULL, 0);
    } else {
        if (call_substitute(call))
            call->substitute->task.returned_us = polled->returned_us;
        reply_in_place_of_module(call, has_response ? &polled->response : NULL,
                                 polled->answer ? polled->refusal : SERVER_STOPPING);
    }

    stream->has_head =
        call->reply.outgoing.type == MESSAGE_RESPONSE && call->substitute->response.is_streamed;
    stream->takes_comments = polled->is_sse && polled->end == STREAM_GOES_ON;
    note_progress(stream);
    if (!stream->has_head)
        detach(stream);
    return true;
}

static void drop_pieces(struct stream *stream) {
    list_each (link, &stream->pieces) {
        free(container_of(list_remove(link), struct piece, link));
    }
}

static void take_pieces(struct stream *stream) {
    static const enum response_end ENDS[] = {
        [STREAM_WHOLE] = END_WHOLE, [STREAM_FAILED] = END_FAILED, [STREAM_DROPPED] = END_DROPPED};
    struct async_state polled = async_poll(stream->async, &stream->pieces);
    stream->end = ENDS[polled.end];
    if (!list_empty(&stream->pieces)) {
        const struct piece *last = container_of(stream->pieces.previous, struct piece, link);
        stream->takes_comments =
            polled.is_sse && (polled.is_encoded || last->data[last->size - 1] == '\n');
        stream->owes_comment = false;
    }
}

static bool say_bytes(struct stream *stream, const char *data, size_t size) {
    stream->credit -= size;
    note_progress(stream);
    reply_say(stream->call, (enum message_type)MESSAGE_MORE, data, size);
    return true;
}

static bool say_end(struct stream *stream, enum response_end end, int64_t returned_us) {
    struct call *call = stream->call;
    drop_pieces(stream);
    call->reply.payload.end = (struct end_message){
        (returned_us ? returned_us : clock_us()) - call->request.task.started_us, end, true};
    reply_say(call, MESSAGE_END, &call->reply.payload, sizeof call->reply.payload.end);
    detach(stream);
    return true;
}

static bool continue_stream(struct stream *stream, const struct async_state *polled) {
    if (polled->end == STREAM_DROPPED)
        request_log(&stream->call->request, LEVEL_INFO, "the client is too far behind its events");
    if (polled->end == STREAM_DROPPED || stream->call->is_cancelled)
        return say_end(stream, END_DROPPED, polled->returned_us);

    struct piece *first = container_of(stream->pieces.next, struct piece, link);
    if (!list_empty(&stream->pieces) && stream->first_sent == first->size) {
        free(container_of(list_remove_first(&stream->pieces), struct piece, link));
        stream->first_sent = 0;
    }
    if (list_empty(&stream->pieces) && !stream->end)
        take_pieces(stream);
    if (list_empty(&stream->pieces) && stream->end)
        return say_end(stream, stream->end, polled->returned_us);

    if (list_empty(&stream->pieces)) {
        bool comments =
            stream->owes_comment && stream->takes_comments && stream->credit >= strlen(COMMENT);
        stream->owes_comment = false;
        return comments && !async_comment(stream->async) &&
               say_bytes(stream, COMMENT, strlen(COMMENT));
    }
    first = container_of(stream->pieces.next, struct piece, link);
    size_t size = MIN(first->size - stream->first_sent, stream->credit);
    stream->first_sent += size;
    return size > 0 && say_bytes(stream, first->data + stream->first_sent - size, size);
}

static bool ask_for_input(struct stream *stream) {
    struct reply *reply = &stream->call->reply;
    stream->has_asked = stream->has_read = true;
    reply->payload.limit = stream->call->request.location->limits.body;
    reply_say(stream->call, MESSAGE_WANT, &reply->payload, sizeof reply->payload.limit);
    return true;
}

/* A client that has closed looks like one that has only stopped sending, until it is sent
 * something: then it answers with a reset. Any HTTP/1.1 client must accept an interim response. */
static bool probe(struct stream *stream, const struct async_state *polled) {
    bool is_unanswered = polled->is_suspended && polled->answer == ANSWER_NONE;
    stream->owes_comment |= stream->takes_comments;
    stream->call->wants_probe = !stream->takes_comments && !is_unanswered;
    if (is_unanswered)
        reply_say(stream->call, MESSAGE_INTERIM, NULL, 0);
    return is_unanswered;
}

static bool prepare_next(struct stream *stream) {
    struct call *call = stream->call;
    struct async_state polled = async_poll(stream->async, NULL);
    if (stream->is_over) {
        call->stage = polled.is_done ? CALL_RETURNED : call->stage;
        return false;
    }

    watch(stream, &polled);
    if (polled.wants_input && !stream->has_asked && !call->is_cancelled)
        return ask_for_input(stream);
    if (call->wants_probe && probe(stream, &polled))
        return true;
    if (stream->has_head)
        return continue_stream(stream, &polled);
    return (polled.answer != ANSWER_NONE || call->is_cancelled) && answer(stream, &polled);
}

bool stream_step(struct call *call) {
    struct stream *stream = call->stream;
    if (!stream->has_arrived) {
        stream->has_arrived = true;
        uv_timer_init(&call->dispatcher->loop.uv, &stream->timer);
        list_append(&call->dispatcher->streams, &stream->link);
        note_progress(stream);
    }

    bool has_room;
    while ((has_room = reply_flush(call)) && prepare_next(stream))
        continue;

    bool is_blocked = stream->is_blocked && stream->credit == 0;
    if (is_blocked != stream->said_blocked)
        async_set_write_blocked(stream->async, stream->said_blocked = is_blocked);
    return has_room;
}

/* ---- Receiving ---- */

static void take_input_end(struct stream *stream, struct message *message) {
    int32_t status = 500;
    message_read(message, &status, sizeof status);
    async_end_input(stream->async, status, message->payload, message->size);
}

void stream_take(struct call *call, struct message *message) {
    struct stream *stream = call->stream;
    struct credit_message credit;
    if (message->type == MESSAGE_CREDIT && message_read(message, &credit, sizeof credit)) {
        stream->credit += credit.bytes;
        stream->is_blocked = credit.is_blocked;
    } else if (message->type == MESSAGE_INPUT_END) {
        take_input_end(stream, message);
        stream->has_asked = false;
    } else {
        async_deliver(stream->async, message->payload, message->size);
        stream->has_asked = false;
        note_progress(stream);
    }
    call_schedule(call);
}

/* ---- All streams ---- */

static bool is_progressing(const struct stream *stream, int64_t now_ms, int64_t patience_ms) {
    bool waits_for_client = stream->has_asked || stream->is_blocked;
    return stream->may_be_paced &&
           now_ms - stream->moved_ms <=
               (waits_for_client ? MAX(patience_ms, LEAST_CLIENT_STALL_MS) : patience_ms);
}

void streams_sweep(struct dispatcher *dispatcher, int64_t now_ms) {
    const struct config *config = dispatcher->dispatch->site->config;
    bool has_paced_calls = false;
    list_each (link, &dispatcher->streams) {
        struct stream *stream = container_of(link, struct stream, link);
        bool is_paced = is_progressing(stream, now_ms, config->lifecycle.graceful_timeout_ms);
        stream->call->request.is_paced = is_paced;
        has_paced_calls |= is_paced;
        if (!stream->takes_comments || stream->is_blocked ||
            now_ms - stream->moved_ms <= config->connections.timeout_ms / 4)
            continue;
        stream->owes_comment = true;
        call_schedule(stream->call);
    }
    dispatcher->has_paced_calls = has_paced_calls;
}

void streams_log_unfinished(struct dispatcher *dispatcher) {
    list_each (link, &dispatcher->streams) {
        struct stream *stream = container_of(link, struct stream, link);
        const struct eg_request *request = &stream->call->request;
        if (async_awaits_finish(stream->async))
            request_log(request, LEVEL_ERROR, "suspended, and never given to eg_finish: %s %s",
                        request->method, request->target);
    }
}

static void on_closed(uv_handle_t *timer) {
    struct stream *stream = container_of(timer, struct stream, timer);
    if (!stream->call->request.has_crashed)
        async_close(stream->async);
    call_free(stream->call);
}

void stream_close(struct call *call) {
    if (uv_is_closing((uv_handle_t *)&call->stream->timer))
        return;
    list_remove(&call->stream->link);
    uv_close((uv_handle_t *)&call->stream->timer, on_closed);
}
