/* The task's callbacks run on other threads, with the connection lent to them.
 *
 * When RunTimeout passes, the executor's lock keeps the task from finishing while the connection is
 * taken from it. The handler keeps its exchange, now a detached request that leads to no socket,
 * and the loop answers from a second one. So the connection can go on, move or close, however long
 * the handler hangs. A handler that streams or suspends is detached from its connection in the same
 * way. */
#include "net/dispatch.h"

#include "base/clock.h"
#include "net/exchange.h"
#include "net/handover.h"
#include "net/reply.h"
#include "net/stream.h"
#include "servlet/output/error_response.h"
#include "servlet/pipeline/phases.h"
#include "servlet/request/request_log.h"

#include <inttypes.h>

/* Gives the connection back while the handler runs on. False if that has happened already. */
static bool detach(struct exchange *exchange, enum connection_state state) {
    if (atomic_exchange(&exchange->is_detached, true))
        return false;
    exchange->extra_references = 1; /* the handler and the loop */
    exchange->loop->network->detached_exchanges++;
    exchange->connection->state = state;
    connection_give_back(exchange->connection, exchange);
    return true;
}

static void on_overdue(struct task *task) {
    struct exchange *exchange = exchange_of(task);
    exchange->request.give_up |= GIVE_UP_TIMED_OUT;
    if (detach(exchange, CONN_OVERDUE))
        return;
    request_log(&exchange->request, LEVEL_WARN,
                "the handler has run for %" PRId64 " ms (RunTimeout); ending its response",
                (clock_us() - task->started_us) / 1000);
    async_take_over(exchange->request.async, TOOK_TOO_LONG);
}

static int on_open(struct eg_request *request) {
    struct exchange *exchange = exchange_of(&request->task);
    exchange->stream = stream_new(exchange);
    if (!exchange->stream)
        return EG_ENOMEM;
    return detach(exchange, CONN_OPENING) ? 0 : EG_ECLOSED;
}

static void on_notify(struct eg_request *request) {
    stream_notify(exchange_of(&request->task)->stream);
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

static void on_finish(struct task *task) {
    struct exchange *exchange = exchange_of(task);
    struct eg_request *request = &exchange->request;
    if (task->stuck)
        request_log(request, LEVEL_WARN, "the stuck handler has ended after %" PRId64 " ms",
                    (task->returned_us - task->started_us) / 1000);
    if (request->async) {
        async_task_ended(request->async);
        return;
    }
    if (task->timed_out) {
        exchange_release_detached(exchange);
        return;
    }
    struct connection *connection = exchange->connection;
    if (task->state == TASK_COMPLETED && task->run == phases_admit && !request->response.status) {
        connection->state = CONN_ADMITTED;
    } else if (task->state == TASK_COMPLETED) {
        reply_begin(exchange, task->returned_us / 1000);
    } else if (task->state == TASK_CANCELLED && handover_is_due(connection) &&
               !(request->give_up & GIVE_UP_CLIENT_LEFT)) {
        connection->state = CONN_UNSTARTED;
    } else if (task->discarded) {
        reply_with_nothing(exchange);
    } else {
        response_refuse(request, refusal_for(request));
        reply_begin(exchange, clock_ms());
    }
    connection_give_back(connection, exchange);
}

void dispatch_request(struct connection *connection, void (*run)(struct task *task)) {
    static const struct async_ops async_ops = {on_open, on_notify};
    struct eg_request *request = &connection->exchange->request;
    request->async_ops = &async_ops;
    request->task = request_task(request, on_finish, on_overdue);
    request->task.run = run;
    connection->exchange->dispatched = true;
    if (connection->loop->network->asks_to_give_up)
        request->give_up = GIVE_UP_DRAIN_ENDS;
    connection_lend(connection, request->executor, &request->task, CONN_HANDLING);
}

void dispatch_answer_overdue(struct connection *connection) {
    struct loop *loop = connection->loop;
    struct exchange *detached = connection->exchange;
    const struct eg_request *request = request_as_submitted(&detached->request);
    struct exchange *exchange = exchange_substitute(detached, request);
    const struct task *task = &detached->request.task;
    request_log(request, LEVEL_WARN, "the handler has run for %" PRId64 " ms (RunTimeout)%s",
                (loop->now_us - task->started_us) / 1000,
                connection->broken ? "" : "; sending 504");
    connection->exchange = exchange;
    if (!exchange) {
        exchange_free(detached);
        connection->state = CONN_CLOSING;
        return;
    }
    if (connection->broken)
        return;
    response_refuse(&exchange->request, TOOK_TOO_LONG);
    reply_from_loop(exchange);
}
