/* Runs a test's request. The calling thread does the work of both the event loop and the main
 * thread, but only while it is inside the kit's functions. Between those calls, an event stream
 * sees a slow client. */
#include "base/clock.h"
#include "base/must.h"
#include "kit/kit.h"
#include "servlet/api/send_file.h"
#include "servlet/async/async.h"
#include "servlet/lifecycle.h"
#include "servlet/output/error_response.h"
#include "servlet/pipeline/phases.h"
#include "servlet/request/request_log.h"

#include <stdlib.h>

enum {
    OPEN_CALLS_PERIOD_MS = 2
};

static struct call *call_of(struct eg_request *request) {
    return container_of(request, struct call, request);
}

/* ---- Other threads ---- */

static void announce(struct call *call, bool *fact) {
    uv_mutex_lock(&call->lock);
    *fact = call->notified = true;
    uv_cond_signal(&call->changed);
    uv_mutex_unlock(&call->lock);
}

static void on_notify(struct eg_request *request) {
    announce(call_of(request), &call_of(request)->notified);
}

static int on_open(struct eg_request *request) {
    if (atomic_exchange(&call_of(request)->is_detached, true))
        return EG_ECLOSED;
    announce(call_of(request), &call_of(request)->has_async);
    return 0;
}

static void on_overdue(struct task *task) {
    struct eg_request *request = request_of(task);
    request->give_up |= GIVE_UP_TIMED_OUT;
    if (atomic_exchange(&call_of(request)->is_detached, true))
        async_take_over(request->async, TOOK_TOO_LONG);
}

static void on_finish(struct task *task) {
    struct eg_request *request = request_of(task);
    if (request->async)
        async_task_ended(request->async);
    else
        announce(call_of(request), &call_of(request)->finished);
}

/* ---- The test's thread ---- */

static void send_body(struct call *call) {
    struct refusal refusal = ACCEPTED;
    struct buffer bytes = {0};
    struct parser *parser = &call->message.parser;
    parser->writer = &bytes;
    while (!refusal.status && !parser->complete && call->unsent_size > 0) {
        size_t size = call->unsent_size;
        refusal = http1_read_body(&call->message, call->unsent, &size);
        call->unsent += size;
        call->unsent_size -= size;
    }
    parser->writer = NULL;
    call->input_over = true;
    async_deliver(call->request.async, &bytes, true,
                  refusal.status || parser->complete ? refusal : ENDED_EARLY);
}

static struct async_state serve_async(struct call *call) {
    struct list pieces;
    list_init(&pieces);
    struct async_state state = async_poll(call->request.async, &pieces);
    list_each (link, &pieces) {
        struct piece *piece = container_of(link, struct piece, link);
        buffer_must_append(&call->received, piece->data, piece->size);
        free(piece);
    }
    if (state.wants_input && !call->input_over)
        send_body(call);
    if (state.is_suspended && !call->timed_out && clock_us() >= call->request.suspended_until_us) {
        call->timed_out = true;
        async_interrupt(call->request.async, EG_ETIMEDOUT);
    }
    return state;
}

/* The handler that the test waits for may itself be blocked in a write to another open call. */
static void serve_open_calls(struct eg_test *test, bool is_last_look) {
    for (struct call *call = test->open_calls; call; call = call->next) {
        serve_async(call);
        async_set_write_blocked(call->request.async, is_last_look);
    }
}

/* Returns whether the call has an async context or has finished. Neither is ever undone. */
static bool await_notification(struct call *call) {
    int64_t wait_ms = site_tick(&call->test->site);
    int64_t until_us = call->request.suspended_until_us, now_us = clock_us();
    if (until_us > now_us)
        wait_ms = earlier(wait_ms, (until_us - now_us) / 1000 + 1);
    if (call->test->open_calls)
        wait_ms = earlier(wait_ms, OPEN_CALLS_PERIOD_MS);
    serve_open_calls(call->test, false);
    uv_mutex_lock(&call->lock);
    if (!call->notified)
        uv_cond_timedwait(&call->changed, &call->lock, (uint64_t)wait_ms * 1000000);
    call->notified = false;
    bool is_known = call->has_async || call->finished;
    uv_mutex_unlock(&call->lock);
    return is_known;
}

void kit_catch_up(struct call *call) {
    struct eg_test_response *response = call->response;
    struct async_state state = serve_async(call);
    async_set_write_blocked(call->request.async, true);
    if (!state.response.is_streamed)
        return;
    if (state.end == STREAM_FAILED || state.end == STREAM_DROPPED)
        response->status = 0;
    if (call->received.size == response->body_size)
        return;
    response->body_size = call->received.size;
    response->body =
        must(arena_copy(&call->test->responses, call->received.data, call->received.size));
}

/* The module may still hold the request, so the response is encoded from a copy of its constant
 * fields. */
static void receive_from_async(struct call *call) {
    struct async_state state = serve_async(call);
    while (!state.returned_us || (!state.is_sse && state.end == STREAM_GOES_ON)) {
        await_notification(call);
        state = serve_async(call);
    }
    struct eg_request substitute = {.response = state.response};
    memcpy(&substitute, &call->request, offsetof(struct eg_request, task));
    if (state.answer == ANSWER_REFUSAL)
        response_refuse(&substitute, state.refusal);
    kit_receive(call->response, &call->message, &substitute, &call->test->responses);
    arena_release(&substitute.arena);
    call->response->call = call;
    kit_catch_up(call);
    call->input_over = true; /* the body's memory belongs to the caller */
    async_deliver(call->request.async, &(struct buffer){0}, true,
                  call->message.parser.complete ? ACCEPTED : ENDED_EARLY);
}

void kit_run(struct call *call) {
    static const struct async_ops async_ops = {on_open, on_notify};
    struct eg_request *request = &call->request;
    request->async_ops = &async_ops;
    request->task = request_task(request, on_finish, on_overdue);
    serve_open_calls(call->test, false);
    executor_submit(request->executor, &request->task);
    while (!await_notification(call))
        continue;

    if (call->has_async)
        receive_from_async(call);
    else if (request->task.timed_out)
        response_refuse(request, TOOK_TOO_LONG);
    else if (request->task.state == TASK_EXPIRED)
        response_refuse(request, (struct refusal){503, "the request waited too long for its turn"});
    else if (request->task.state != TASK_COMPLETED)
        response_refuse(request, TOO_BUSY);
    serve_open_calls(call->test, true);
}

void kit_free_call(struct call *call) {
    struct eg_request *request = &call->request;
    if (request->async)
        async_close(request->async);
    if (request->body.store)
        body_close(&request->body);
    file_close(&call->test->site.bodies, &request->file);
    handle_slot_free(request->slot);
    arena_release(&request->arena);
    buffer_free(&call->received);
    uv_cond_destroy(&call->changed);
    uv_mutex_destroy(&call->lock);
    free(call);
}

void kit_end_calls(struct eg_test *test) {
    int64_t begun_ms = clock_ms(), timeout_ms = test->config.lifecycle.graceful_timeout_ms;
    for (struct call *call = test->open_calls; call; call = call->next)
        async_interrupt(call->request.async, EG_ESTOPPING);
    for (struct call *call; (call = test->open_calls);) {
        while (!serve_async(call).is_done) {
            await_notification(call);
            if (timeout_ms == 0 || clock_ms() - begun_ms < timeout_ms)
                continue;
            request_log(&call->request, LEVEL_ERROR,
                        "suspended, and never given to eg_finish: %s %s", call->request.method,
                        call->request.target);
            exit(1);
        }
        test->open_calls = call->next;
        kit_free_call(call);
    }
}
