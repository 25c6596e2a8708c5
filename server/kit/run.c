/* Runs both ends of the channel. The calling thread does the work of the front, the dispatcher and
 * the main thread, but only while it is inside the kit's functions. Between those calls, an event
 * stream sees a slow client. */
#include "base/clock.h"
#include "dispatch/call.h"
#include "kit/kit.h"
#include "servlet/async/async.h"
#include "servlet/lifecycle.h"

#include <poll.h>

/* ---- The front's end ---- */

void kit_say(struct eg_test *test, struct request_name name, struct outgoing message) {
    while (channel_send(&test->channel, name, &message) == CHANNEL_FULL)
        uv_run(&test->dispatcher->loop.uv, UV_RUN_NOWAIT);
    channel_flush(&test->channel);
}

/* A whole body goes with its request, so only one that is cut short or malformed is asked for. */
static void send_bad_body(struct eg_test_response *response) {
    struct iovec bytes = {response->upload.data, response->upload.size};
    const char *cause = response->upload_refusal.cause;
    int32_t status = response->upload_refusal.status;
    response->upload_refusal = ACCEPTED;
    kit_say(response->test, response->name,
            (struct outgoing){.type = MESSAGE_INPUT, .pieces = {bytes}});
    kit_say(
        response->test, response->name,
        (struct outgoing){.type = MESSAGE_INPUT_END,
                          .pieces = {{&status, sizeof status}, {(void *)cause, strlen(cause)}}});
}

static void take(struct eg_test_response *response, struct message *message) {
    if (message->type != MESSAGE_COLLECT && message->type != MESSAGE_WANT)
        kit_receive(response, message);
    else if (response->upload_refusal.status)
        send_bad_body(response);

    if (response->is_over) {
        request_table_remove(&response->test->table, response->name);
    } else if ((response->fixed.flags & RESPONSE_IS_STREAMED) &&
               response->received.size >= response->credited) {
        /* A test takes a body of any size. `is_blocked` keeps comments out of its events. */
        struct credit_message credit = {.bytes = UINT32_MAX, .is_blocked = true};
        response->credited += credit.bytes;
        kit_say(response->test, response->name,
                (struct outgoing){.type = MESSAGE_CREDIT, .pieces = {{&credit, sizeof credit}}});
    }
}

/* ---- Turns ---- */

/* Returns whether the dispatcher was held up by a full ring, or has just been told something. */
static bool turn(struct eg_test *test) {
    struct channel *channel = &test->channel;
    uint32_t position = channel->out.position;
    uv_run(&test->dispatcher->loop.uv, UV_RUN_NOWAIT);
    bool was_full = channel->in.shared->writer_needs_room;

    channel_poll(channel);
    for (struct message message; channel_next(channel, &message);) {
        struct eg_test_response *response = request_table_find(&test->table, message.name);
        if (response)
            take(response, &message);
    }
    return was_full || channel->out.position != position;
}

/* No message can say this, since the dispatcher does not run while the client is away. */
static void set_client_away(struct eg_test *test, bool is_away) {
    list_each (link, &test->dispatcher->calls) {
        struct call *call = container_of(link, struct call, link);
        if (call->detachment == CALL_ASYNC)
            async_set_write_blocked(call->request.async, is_away);
    }
}

void kit_wait(struct eg_test *test, int64_t most_ms) {
    uv_loop_t *uv = &test->dispatcher->loop.uv;
    struct pollfd files[] = {{.fd = test->dispatcher->channel.files.own_epoll, .events = POLLIN},
                             {.fd = test->channel.files.own_epoll, .events = POLLIN}};
    /* The handler that the test waits for may itself be writing to an open stream. */
    set_client_away(test, false);

    /* The loop's sweep is always due, so it has a timeout. */
    int64_t wait_ms = earlier(earlier(site_tick(&test->site), uv_backend_timeout(uv)), most_ms);
    if (list_empty(&test->dispatcher->due) && channel_prepare_to_sleep(&test->channel))
        poll(files, array_length(files), (int)wait_ms);
    channel_wait(&test->channel, 0);
    channel_wait(&test->dispatcher->channel, 0);
    turn(test);
}

/* The first turn may only find out which streams have been written to. */
void kit_catch_up(struct eg_test *test) {
    turn(test);
    while (turn(test))
        continue;
    set_client_away(test, true);
}

/* The front is not told when a handler returns, so this looks at the dispatcher's call. */
static bool is_settled(const struct eg_test_response *response) {
    calls_take_back(response->test->dispatcher);
    struct call *call = call_find(response->test->dispatcher, response->name);
    if (!call) { /* the spooler closes its files */
        struct task_counts tasks = executor_stats(response->test->site.bodies.spooler).tasks;
        return response->is_over && tasks.active + tasks.queued == 0;
    }
    if (call->detachment != CALL_ASYNC)
        return false;

    struct async_state state = async_poll(call->request.async, NULL);
    return state.returned_us && state.is_suspended && (state.is_sse || response->is_over);
}

/* A worker gives its call back just after the response, and wakes nobody for that. */
void kit_await(struct eg_test_response *response) {
    while (!is_settled(response))
        kit_wait(response->test, response->is_over ? 1 : INT64_MAX);
    kit_catch_up(response->test);
}
