/* The task's callbacks run on other threads.
 *
 * When RunTimeout passes, the executor's lock keeps the task from finishing while the reply is
 * taken from it. The handler keeps its request, and the dispatcher answers from a substitute. A
 * handler that streams or suspends is detached from the reply in the same way. */
#include "dispatch/submit.h"

#include "base/clock.h"
#include "dispatch/call.h"
#include "dispatch/reply.h"
#include "dispatch/stream.h"
#include "servlet/async/async.h"
#include "servlet/output/error_response.h"
#include "servlet/pipeline/phases.h"
#include "servlet/request/request_log.h"

#include <inttypes.h>

enum {
    MAX_BATCH = 64
};

/* ---- Detaching ---- */

/* False if the call is detached already. */
static bool detach(struct call *call, enum detachment how) {
    if (!atomic_compare_exchange_strong(&call->detachment, &(enum detachment){CALL_ATTACHED}, how))
        return false;
    loop_post(&call->dispatcher->loop, &call->wake);
    return true;
}

static void on_overdue(struct task *task) {
    struct call *call = call_of(request_of(task));
    call->request.give_up |= GIVE_UP_TIMED_OUT;
    if (detach(call, CALL_OVERDUE))
        return;
    request_log(&call->request, LEVEL_WARN,
                "the handler has run for %" PRId64 " ms (RunTimeout); ending its response",
                (clock_us() - task->started_us) / 1000);
    async_take_over(call->request.async, TOOK_TOO_LONG);
}

static int on_open(struct eg_request *request) {
    struct call *call = call_of(request);
    call->stream = stream_new(call);
    if (!call->stream)
        return EG_ENOMEM;
    return detach(call, CALL_ASYNC) ? 0 : EG_ECLOSED;
}

static void on_notify(struct eg_request *request) {
    loop_post(&call_of(request)->dispatcher->loop, &call_of(request)->wake);
}

/* ---- The task ---- */

/* A provider that is asked before the body has no effect that would forbid asking again. */
static bool on_begin(struct task *task) {
    struct call *call = current_call = call_of(request_of(task));
    if (task->run == phases_admit || channel_begin(&call->dispatcher->channel, call->name))
        return true;
    call->request.give_up |= GIVE_UP_CLIENT_LEFT;
    return false;
}

static struct refusal refusal_for(const struct eg_request *request) {
    static _Atomic int64_t next_log_ms;
    if (request->task.state != TASK_EXPIRED)
        return request->task.state == TASK_CANCELLED ? SERVER_RESTARTING : TOO_BUSY;
    if (log_is_due(&next_log_ms))
        request_log(
            request, LEVEL_WARN,
            "requests wait too long in executor \"%s\" and get 503 (QueueTimeout or QueuePolicy)",
            executor_name(request->executor));
    return (struct refusal){503, "the request waited too long for its turn"};
}

/* False if there is nothing to send: the request has crashed, or goes to the next generation, or
 * has only been admitted. */
static bool prepare_reply(struct call *call) {
    struct eg_request *request = &call->request;
    const struct task *task = &request->task;
    bool has_left = request->give_up & GIVE_UP_CLIENT_LEFT;
    if (request->has_crashed || task->timed_out ||
        (task->state == TASK_CANCELLED && call->dispatcher->dispatch->has_crashed) ||
        (task->state == TASK_COMPLETED && !request->response.status && !has_left))
        return false;

    if (task->discarded)
        request->response = (struct response){.status = STATUS_DISCARDED};
    else if (task->state != TASK_COMPLETED)
        response_refuse(request, refusal_for(request));
    reply_respond(call, request, task->discarded || has_left ? RESPONSE_IS_UNANSWERED : 0);
    return true;
}

static void on_finish(struct task *task) {
    struct eg_request *request = request_of(task);
    struct call *call = call_of(request);
    if (current_call == call)
        current_call = NULL;
    if (task->stuck)
        request_log(request, LEVEL_WARN, "the stuck handler has ended after %" PRId64 " ms",
                    (task->returned_us - task->started_us) / 1000);

    if (request->async)
        async_task_ended(request->async);
    else
        call_give_back(call, prepare_reply(call) && reply_flush(call));
}

/* ---- The dispatcher's side ---- */

void calls_submit_batch(struct dispatcher *dispatcher, bool yields) {
    if (dispatcher->batch_size == 0)
        return;
    dispatcher->batch_size = 0;
    executor_submit_batch(dispatcher->batch_executor, &dispatcher->batch, yields);
}

void call_submit(struct call *call, void (*run)(struct task *task)) {
    static const struct async_ops ASYNC_OPS = {on_open, on_notify};
    struct dispatcher *dispatcher = call->dispatcher;
    struct eg_request *request = &call->request;
    request->async_ops = &ASYNC_OPS;
    request->task =
        (struct task){.begin = on_begin,
                      .run = run,
                      .finish = on_finish,
                      .overdue = on_overdue,
                      .lane_number = request->mount->first_lane + request->route->number,
                      .lane_name = request->route->label,
                      .submitted_us = dispatcher->loop.now_us};
    call->stage = CALL_SUBMITTED;

    if (request->executor != dispatcher->batch_executor || dispatcher->batch_size == MAX_BATCH)
        calls_submit_batch(dispatcher, false);
    dispatcher->batch_executor = request->executor;
    dispatcher->batch_size++;
    list_append(&dispatcher->batch, &request->task.link);
}

void call_cancel(struct call *call) {
    if (call->is_cancelled)
        return;
    call->is_cancelled = true;
    call->request.give_up |= GIVE_UP_CLIENT_LEFT;
    call_schedule(call);
    if (call->stage != CALL_SUBMITTED)
        return;
    calls_submit_batch(call->dispatcher, false);
    executor_cancel(call->request.executor, &call->request.task);
}
