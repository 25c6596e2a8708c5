/* A body is collected before its request is submitted, so a slow client holds no worker, unless the
 * route asks to stream it. */
#include "dispatch/inbound.h"

#include "base/fd_passing.h"
#include "dispatch/call.h"
#include "dispatch/reply.h"
#include "dispatch/stream.h"
#include "dispatch/submit.h"
#include "executor/close_later.h"
#include "http/over_limit.h"
#include "servlet/api/server_state.h"
#include "servlet/pipeline/access.h"
#include "servlet/pipeline/phases.h"
#include "servlet/request/request_log.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    /* A body up to this size is taken before its sender is let in. Refusing one unread ends the
     * connection, and asking first takes a second visit to a worker. */
    UNCHECKED_BODY_BYTES = 64 << 10
};

/* ---- Judging a request ---- */

static void answer_now(struct call *call) {
    call->stage = CALL_RETURNED;
    call_schedule(call);
}

static void refuse(struct call *call, struct refusal refusal) {
    reply_refuse(call, refusal);
    answer_now(call);
}

/* The front tries again a few times, and then answers by itself. */
static void give_up(struct call *call) {
    reply_say(call, MESSAGE_ABANDON, NULL, 0);
    answer_now(call);
}

static void ask_to_collect(struct call *call) {
    call->stage = CALL_PARKED;
    call->request.task = (struct task){0};
    call->reply.payload.limit = call->request.location->limits.body;
    reply_say(call, MESSAGE_COLLECT, &call->reply.payload, sizeof call->reply.payload.limit);
    call_schedule(call);
}

static bool must_admit_first(const struct call *call) {
    uint64_t size = call->message.declared_size; /* 0 if it is not known */
    return call->request.needs_provider &&
           (size == 0 || size > UNCHECKED_BODY_BYTES ||
            (call->message.flags & REQUEST_EXPECTS_CONTINUE)) &&
           access_precedes_body(&call->request);
}

static void decide(struct call *call) {
    struct eg_request *request = &call->request;
    int64_t limit = request->location->limits.body > 0 ? request->location->limits.body : INT64_MAX;
    bool is_whole = request->body.is_whole;
    /* A client that expects "100 Continue" may or may not send its body after a refusal. */
    bool ignores_body = !request->route && (call->message.flags & REQUEST_EXPECTS_CONTINUE);
    if (MAX(call->message.declared_size, ignores_body ? 0 : request->body.size) > (uint64_t)limit) {
        refuse(call, body_too_large(&request->arena, limit));
    } else if (!request->route) {
        unsigned flags = is_whole ? 0 : RESPONSE_AWAITS_BODY;
        reply_respond(call, request, ignores_body ? RESPONSE_CLOSES : flags);
        answer_now(call);
    } else if (is_whole && request->body.size > 0 && !request->body.data &&
               !request->body.is_spooled) {
        refuse(call, (struct refusal){503, "the server has no file descriptor for the body"});
    } else if (is_whole || request->route->is_streamed) {
        call_submit(call, phases_handle);
    } else if (must_admit_first(call)) {
        call_submit(call, phases_admit);
    } else {
        ask_to_collect(call);
    }
}

static bool read_head(struct call *call, const char **cause) {
    const struct request_message *message = &call->message;
    struct eg_request *request = &call->request;
    const struct config *config = request->site->config;
    struct request_head head = {.arena = &request->arena};
    if (!request_unpack(message, call->strings, &head, &request->id, cause) ||
        message->handshake_host > config->host_count ||
        (message->host_key.group > 0 && message->host_key.group >= config->group_count))
        return false;

    if (message->flags & REQUEST_SERVER_STOPS)
        server_is_stopping = true;
    request->method = head.method;
    request->target = head.target;
    request->protocol = head.protocol;
    request->path = head.path;
    request->path_size = head.path_size;
    request->query = head.query;
    request->extension_method = head.extension_method;
    request->headers = head.headers;
    request->is_secure = message->flags & REQUEST_IS_SECURE;
    request->from_own_address = message->flags & REQUEST_FROM_OWN_ADDRESS;
    request->skips_hooks = message->flags & REQUEST_SKIPS_HOOKS;
    request->peer = message->peer;
    request->host_key = message->host_key;
    request->host = message->handshake_host ? &config->hosts[message->handshake_host - 1] : NULL;
    request->number = message->number;
    request->channel = &call->dispatcher->channel;
    return true;
}

static void judge(struct call *call) {
    const char *cause;
    if (!read_head(call, &cause)) {
        give_up(call);
        return;
    }

    call->is_judged = true;
    current_call = call;
    if (call->message.refusal)
        phases_prepare_refusal(&call->request, call->message.flags & REQUEST_HAS_GOOD_HEAD);
    else
        phases_route(&call->request);
    current_call = NULL;

    if (call->message.refusal)
        refuse(call, (struct refusal){call->message.refusal, cause});
    else
        decide(call);
}

/* ---- Messages that may come in pieces ---- */

static void fill(struct call *call, struct message *message) {
    size_t size = MIN(message->size, call->unfilled_bytes);
    memcpy(call->unfilled, message->payload, size);
    call->unfilled += size;
    call->unfilled_bytes -= size;
    if (call->unfilled_bytes > 0)
        return;

    *call->unfilled = '\0';
    if (call->is_judged)
        decide(call);
    else
        judge(call);
}

/* Makes room for that many bytes of strings, and for the body if that is in the message. */
static void begin_filling(struct call *call, struct message *message, size_t strings_size,
                          const struct body_message *whole_body) {
    struct body *body = &call->request.body;
    if (whole_body)
        *body = (struct body){.is_whole = true,
                              .size = whole_body->size,
                              .is_spooled = message->fd >= 0,
                              .fd = message->fd};
    bool is_in_area = whole_body && whole_body->block;
    bool is_in_message = message->fd == NO_FD && !is_in_area;
    message->fd = NO_FD;

    call->stage = CALL_FILLING;
    call->unfilled_bytes = strings_size + (is_in_message ? body->size : 0);
    call->unfilled = call->strings = arena_alloc(&call->request.arena, call->unfilled_bytes + 1);
    if (!call->strings) {
        give_up(call);
        return;
    }
    if (is_in_message)
        body->data = call->strings + strings_size;
    else if (is_in_area)
        body->data = area_find(call->dispatcher->channel.peer_area, whole_body->block, body->size);
    if (is_in_area && body->data)
        fork_copy_add(&body->for_forks, body->data, body->size + 1);
    fill(call, message);
}

static void take_request(struct dispatcher *dispatcher, struct message *message) {
    struct call *call = call_new(dispatcher, message->name);
    if (!call)
        dispatcher->channel.is_damaged |= !reply_abandon(dispatcher, message->name);
    else if (!message_read(message, &call->message, sizeof call->message))
        give_up(call);
    else
        begin_filling(call, message, call->message.strings_size,
                      call->message.flags & REQUEST_IS_WHOLE ? &call->message.body : NULL);
}

static void take_for_parked(struct call *call, struct message *message) {
    struct body_message body;
    int32_t status;
    if (message->type == MESSAGE_COLLECTED && message_read(message, &body, sizeof body))
        begin_filling(call, message, 0, &body);
    else if (message->type == MESSAGE_INPUT_END && message_read(message, &status, sizeof status))
        refuse(call, (struct refusal){status, arena_copy(&call->request.arena, message->payload,
                                                         message->size)});
}

static void take_for_call(struct call *call, struct message *message) {
    if (message->type == MESSAGE_CANCEL) {
        call_cancel(call);
    } else if (message->type == MESSAGE_PROBE) {
        call->wants_probe = true;
        call_schedule(call);
    } else if (call->stage == CALL_FILLING) {
        fill(call, message);
    } else if (call->stage == CALL_PARKED) {
        take_for_parked(call, message);
    } else if (call->detachment == CALL_ASYNC) {
        stream_take(call, message);
    }
}

void dispatcher_take(struct dispatcher *dispatcher, struct message *message) {
    struct call *call;
    if (message->type == MESSAGE_REQUEST)
        take_request(dispatcher, message);
    else if ((call = call_find(dispatcher, message->name)))
        take_for_call(call, message);

    if (message->fd >= 0)
        close_later(dispatcher->dispatch->site->bodies.spooler, message->fd);
}

/* ---- The review ---- */

static void answer_overdue(struct call *call) {
    request_log(request_as_submitted(&call->request), LEVEL_WARN,
                "the handler has run for %" PRId64 " ms (RunTimeout)%s",
                (call->dispatcher->loop.now_us - call->request.task.started_us) / 1000,
                call->is_cancelled ? "" : "; sending 504");
    reply_in_place_of_module(call, NULL, TOOK_TOO_LONG);
}

/* For a call that has no async context. */
static bool step(struct call *call) {
    struct eg_request *request = &call->request;
    if (!reply_flush(call))
        return false;
    if (call->reply.request)
        return true;

    bool is_admitted = call->stage == CALL_RETURNED && call->detachment == CALL_ATTACHED &&
                       request->task.run == phases_admit && request->task.state == TASK_COMPLETED &&
                       !request->has_crashed;
    if (call->detachment == CALL_OVERDUE) {
        answer_overdue(call);
    } else if (call->is_cancelled && (is_admitted || call->stage == CALL_PARKED)) {
        reply_respond(call, request, RESPONSE_IS_UNANSWERED);
        call->stage = CALL_RETURNED;
    } else if (is_admitted) {
        ask_to_collect(call);
    }
    return reply_flush(call);
}

bool call_review(struct call *call) {
    enum detachment detachment = call->detachment;
    if (call->stage == CALL_SUBMITTED && detachment == CALL_ATTACHED)
        return true;
    if (!(detachment == CALL_ASYNC ? stream_step(call) : step(call)))
        return false;
    if (call->stage == CALL_SUBMITTED ||
        (call->stage != CALL_RETURNED && !call->dispatcher->is_retired))
        return true;

    if (call->reply.flags & RESPONSE_LINGERS) {
        call->reply.flags = 0;
        reply_say(call, MESSAGE_RELEASE, NULL, 0);
    }
    if (!reply_flush(call))
        return false;

    if (detachment == CALL_ASYNC)
        stream_close(call);
    else
        call_free(call);
    return true;
}
