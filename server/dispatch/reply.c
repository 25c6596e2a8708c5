/* A response is one message with its head and its body. If the body is a file, that crosses as a
 * descriptor, and further messages say which ranges of it to send. */
#include "dispatch/reply.h"

#include "base/clock.h"
#include "dispatch/call.h"
#include "servlet/output/error_response.h"
#include "servlet/output/finalize.h"
#include "servlet/pipeline/no_route.h"
#include "servlet/request/request_log.h"

#include <errno.h>

enum {
    SMALL_RESPONSE_BYTES = 16 << 10 /* the front has no trouble to log about such a one */
};

void reply_say(struct call *call, enum message_type type, const void *payload, size_t size) {
    call->reply.outgoing =
        (struct outgoing){.type = (uint16_t)type, .pieces = {{(void *)payload, size}}};
    call->reply.is_sending = true;
}

/* ---- The head ---- */

static uint32_t lane_of(const struct call *call, const struct eg_request *request) {
    const struct route *route = request->route ? request->route : &no_route;
    size_t lane = request->route ? request->mount->first_lane + route->number : 0;
    const char *_Atomic *name = &call->dispatcher->dispatch->lane_names[lane];
    if (!atomic_load_explicit(name, memory_order_relaxed))
        atomic_store_explicit(name, route->label, memory_order_relaxed);
    return (uint32_t)lane;
}

static void add_times(struct response_message *fixed, const struct call *call) {
    const struct task *task = &call->request.task;
    bool is_running = call->detachment != CALL_ATTACHED;
    fixed->queue_us = fixed->run_us = -1;
    if (!is_running && task->state != TASK_COMPLETED)
        return;

    int64_t returned_us = is_running ? call->reply.request->task.returned_us : task->returned_us;
    fixed->queue_us = task->started_us - task->submitted_us;
    fixed->run_us = (returned_us ? returned_us : clock_us()) - task->started_us;
}

static struct iovec pack_head(struct call *call, struct eg_request *request, unsigned flags,
                              uint64_t block) {
    const struct response *response = &request->response;
    struct response_message fixed = {
        .body_size = response->body_size,
        .block = block,
        .limit = request->location ? request->location->limits.body : 0,
        .peer = request->peer,
        .lane = lane_of(call, request),
        .status = (uint16_t)response->status,
        .flags = (uint16_t)(flags | (response->is_streamed ? RESPONSE_IS_STREAMED : 0) |
                            (response->is_finalized ? RESPONSE_IS_FINALIZED : 0))};
    add_times(&fixed, call);
    if (request->site->config->logs.access_file_count == 0 && !response->is_streamed &&
        response->body_size <= SMALL_RESPONSE_BYTES)
        return response_pack(&fixed, &response->headers, NULL, &request->arena);

    struct labels labels = {.route = request->route ? request->route->label : NULL,
                            .module =
                                request->route ? module_log_name(request->mount->module) : NULL,
                            .executor = request->executor ? executor_name(request->executor) : NULL,
                            .user = call->request.user};
    return response_pack(&fixed, &response->headers, &labels, &request->arena);
}

/* ---- The response ---- */

static void give_up(struct call *call) {
    call->reply.flags = 0;
    reply_say(call, MESSAGE_ABANDON, NULL, 0);
}

static void finalize(struct call *call, struct eg_request *request) {
    struct call *outer = current_call;
    current_call = call;
    response_finalize(request);
    current_call = outer;
}

void reply_respond(struct call *call, struct eg_request *request, unsigned flags) {
    struct reply *reply = &call->reply;
    struct response *response = &request->response;
    reply->request = request;
    if (!(flags & RESPONSE_IS_UNANSWERED) && !response->is_streamed)
        finalize(call, request);
    if (call->request.give_up & GIVE_UP_CLIENT_LEFT) {
        flags |= RESPONSE_IS_UNANSWERED;
        *response = (struct response){.status = STATUS_CLIENT_LEFT};
    }

    bool has_body = !(flags & RESPONSE_IS_UNANSWERED) && response->body_size > 0 &&
                    has_response_body(request->method, response->status);
    int fd = -1;
    uint64_t block = 0;
    if (has_body && response->file) {
        fd = response->file->source->fd;
    } else if (has_body && response->body_size > LARGE_BODY_BYTES) {
        fd = large_body_file(call->request.large_bodies, response->body);
        flags |= fd >= 0 ? RESPONSE_IS_SPOOLED : 0;
        block = area_name(&call->dispatcher->channel.own_area, response->body);
    }
    reply->flags = flags;
    reply->ranges_left = fd < 0                                    ? 0
                         : response->file && response->file->parts ? 2 * response->file->part_count
                                                                   : 1;

    struct iovec head = pack_head(call, request, flags, block);
    bool is_in_message = has_body && fd < 0 && !block;
    reply->outgoing = (struct outgoing){
        .type = MESSAGE_RESPONSE,
        .has_fd = fd >= 0,
        .fd = fd,
        .pieces = {head, {(void *)response->body, is_in_message ? response->body_size : 0}}};
    reply->is_sending = true;
    if (head.iov_base)
        return;
    reply->ranges_left = 0;
    give_up(call);
}

void reply_refuse(struct call *call, struct refusal refusal) {
    if (refusal.cause)
        request_log(&call->request, LEVEL_INFO, "refused with %d: %s", refusal.status,
                    refusal.cause);
    response_refuse(&call->request, refusal);
    reply_respond(call, &call->request, call->message.refusal ? 0 : RESPONSE_CLOSES);
}

/* A refusal keeps the headers that the filters had set, such as those of CORS. */
void reply_in_place_of_module(struct call *call, const struct response *response,
                              struct refusal refusal) {
    const struct headers *of_filters = call->request.filters_headers;
    struct eg_request *substitute = call->substitute ? call->substitute : call_substitute(call);
    if (!substitute) {
        call->reply.request = &call->request;
        give_up(call);
        return;
    }

    if (response) {
        substitute->response = *response;
    } else {
        response_refuse(substitute, refusal);
        if (of_filters)
            response_keep_headers(substitute, of_filters);
    }
    reply_respond(call, substitute, RESPONSE_LINGERS);
}

/* ---- Sending ---- */

static enum channel_result send_message(struct dispatcher *dispatcher, struct request_name name,
                                        struct outgoing *message) {
    if (dispatcher->is_closed)
        return CHANNEL_SENT;

    pthread_mutex_lock(&dispatcher->send_lock);
    enum channel_result result = channel_send(&dispatcher->channel, name, message);
    pthread_mutex_unlock(&dispatcher->send_lock);
    int error = errno;
    channel_flush(&dispatcher->channel);
    errno = error;
    return result;
}

bool reply_abandon(struct dispatcher *dispatcher, struct request_name name) {
    return send_message(dispatcher, name, &(struct outgoing){.type = MESSAGE_ABANDON}) ==
           CHANNEL_SENT;
}

/* A part is its text, and then its range. One that is empty is no message. */
static void prepare_range(struct call *call) {
    struct reply *reply = &call->reply;
    const struct response *response = &reply->request->response;
    const struct response_file *file = response->file;
    struct file_part part = {.offset = file ? file->offset : 0, .size = response->body_size};
    if (file && file->parts)
        part = file->parts[file->part_count - (reply->ranges_left + 1) / 2];

    bool is_text = reply->ranges_left-- % 2 == 0;
    reply->payload.range = (struct range_message){(uint64_t)part.offset, part.size};
    if (is_text && part.text_size > 0)
        reply_say(call, (enum message_type)MESSAGE_MORE, part.text, part.text_size);
    else if (!is_text && part.size > 0)
        reply_say(call, MESSAGE_RANGE, &reply->payload, sizeof reply->payload.range);
}

static void refuse_for_descriptor(struct call *call) {
    struct eg_request *request = call->reply.request;
    if (errno != EPIPE && errno != ECONNRESET)
        request_log(request, LEVEL_ERROR, "cannot pass the response's file on: %s; sending 503",
                    strerror(errno));
    response_refuse(request, (struct refusal){503, "the server cannot send the file"});
    reply_respond(call, request, call->reply.flags & ~(unsigned)RESPONSE_IS_SPOOLED);
}

/* The rest of a whole response is of no use once its client has left. */
static void break_off_if_unwanted(struct call *call) {
    struct reply *reply = &call->reply;
    if (!(call->request.give_up & GIVE_UP_CLIENT_LEFT) || reply->outgoing.type != MESSAGE_MORE ||
        reply->request->response.is_streamed)
        return;
    reply->ranges_left = 0;
    reply->payload.end =
        (struct end_message){-1, END_DROPPED, (reply->flags & RESPONSE_LINGERS) != 0};
    reply_say(call, MESSAGE_END, &reply->payload, sizeof reply->payload.end);
}

bool reply_flush(struct call *call) {
    struct reply *reply = &call->reply;
    while (reply->is_sending || reply->ranges_left > 0) {
        if (!reply->is_sending) {
            prepare_range(call);
            continue;
        }

        break_off_if_unwanted(call);
        enum channel_result result = send_message(call->dispatcher, call->name, &reply->outgoing);
        if (result == CHANNEL_FULL)
            return false;
        reply->is_sending = false;
        if (result == CHANNEL_FAILED)
            refuse_for_descriptor(call);
    }
    return true;
}
