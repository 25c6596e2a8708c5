/* Whoever owns the connection writes to it, so most responses never pass through the loop. */
#include "net/reply.h"

#include "net/h2_stream.h"
#include "net/wire.h"
#include "servlet/output/finalize.h"
#include "servlet/pipeline/counters.h"
#include "servlet/pipeline/phases.h"
#include "servlet/request/request_log.h"

#include <errno.h>

static void record(struct exchange *exchange, char connection_state) {
    const struct network_inputs *inputs = &exchange->loop->network->inputs;
    struct access_logs *logs = inputs->logs;
    uint64_t sent = exchange->responding ? exchange->sent : 0;
    site_count_response(inputs->site, &exchange->request, exchange->responding, sent);
    if (logs->count == 0)
        return;
    const struct task *task = &exchange->request.task;
    bool ran = exchange->dispatched && task->state == TASK_COMPLETED;
    access_logs_write(
        logs,
        &(struct access_entry){
            .request = &exchange->request,
            .response = &exchange->request.response,
            .begun_us = exchange->begun_us,
            .queue_us = ran ? task->started_us - task->submitted_us : -1,
            .run_us = ran ? task->returned_us - task->started_us : -1,
            .body_bytes = sent > exchange->output.head_size ? sent - exchange->output.head_size : 0,
            .all_bytes = sent,
            .earlier_requests = exchange->connection->served,
            .connection_state = connection_state,
        });
}

bool reply_end_cut(struct exchange *exchange) {
    struct connection *connection = exchange->connection;
    if (!exchange->responding)
        exchange->request.response.status =
            exchange->request.task.discarded ? STATUS_DISCARDED : STATUS_CLIENT_LEFT;
    /* An HTTP/2 stream has its target before it has been received. */
    if (exchange->request.target && exchange->request.site)
        record(exchange, 'X');
    connection->exchange = NULL;
    connection->state = CONN_CLOSING;
    return true;
}

void reply_log_reset(struct exchange *exchange, struct refusal refusal) {
    struct eg_request *request = &exchange->request;
    phases_choose_host(exchange->loop->network->inputs.site, request);
    request_log(request, LEVEL_INFO, "refused with a reset of its stream: %s", refusal.cause);
    request->protocol = "HTTP/2.0";
    request->response.status = refusal.status;
    record(exchange, 'X');
    request->target = NULL; /* so that reply_end_cut does not log it again */
}

bool reply_end_sent(struct exchange *exchange) {
    struct connection *connection = exchange->connection;
    bool kept = exchange->message.keep_alive;
    record(exchange, kept || connection->is_h2_stream ? '+' : '-');
    connection->exchange = NULL;
    connection->served += connection->served < UINT32_MAX;
    connection->state = kept ? CONN_IDLE : CONN_LINGERING;
    if (!kept)
        wire_shut(connection);
    return true;
}

/* True if the exchange is over. */
static bool write_some(struct exchange *exchange, int64_t now_ms) {
    struct connection *connection = exchange->connection;
    struct iovec *pieces = exchange->output.pieces;
    bool is_followed =
        exchange->responding && (!exchange->message.keep_alive || exchange->request.response.file);
    ssize_t count =
        is_followed ? wire_send_part(connection, pieces) : wire_send(connection, pieces);
    if (count < 0)
        return errno != EAGAIN && errno != EINTR && reply_end_cut(exchange);

    connection->since_ms = now_ms;
    exchange->sent += (size_t)count;
    for (size_t i = 0, left = (size_t)count; i < 2 && left > 0; i++) {
        size_t taken = left < pieces[i].iov_len ? left : pieces[i].iov_len;
        pieces[i] = (struct iovec){(char *)pieces[i].iov_base + taken, pieces[i].iov_len - taken};
        left -= taken;
    }
    if (pieces[0].iov_len > 0 || pieces[1].iov_len > 0)
        return false;
    if (!exchange->responding)
        connection->state = CONN_BODY;
    else if (exchange->request.response.file)
        connection->state = CONN_DOWNLOADING;
    return connection->state == CONN_WRITING && reply_end_sent(exchange);
}

bool reply_may_keep_alive(const struct connection *connection) {
    const struct network *network = connection->loop->network;
    int64_t limit = network->config->connections.max_keep_alive_requests;
    return network->config->connections.keep_alive &&
           (limit == 0 || (int64_t)connection->served + 1 < limit) &&
           network->mode < (connection->is_secure ? MODE_RETIRING : MODE_STOPPING) &&
           connection->exchange->message.parser.complete;
}

bool reply_encode(struct exchange *exchange) {
    struct connection *connection = exchange->connection;
    return connection->is_h2_stream
               ? http2_encode(&exchange->request, &h2_stream_of(connection)->fields,
                              &exchange->output)
               : http1_encode(&exchange->message, &exchange->request, &exchange->output);
}

bool reply_begin(struct exchange *exchange, int64_t now_ms) {
    struct connection *connection = exchange->connection;
    struct eg_request *request = &exchange->request;
    body_discard(&request->body);
    exchange->message.keep_alive &= reply_may_keep_alive(connection);
    response_finalize(request);
    if ((request->give_up & GIVE_UP_CLIENT_LEFT) || !reply_encode(exchange))
        return reply_end_cut(exchange);
    exchange->responding = true;
    exchange->sent = 0;
    connection->state = CONN_WRITING;
    connection->since_ms = now_ms;
    return !connection->is_h2_stream &&
           write_some(exchange, now_ms); /* only the loop may call nghttp2 */
}

void reply_with_nothing(struct exchange *exchange) {
    body_discard(&exchange->request.body);
    reply_end_cut(exchange);
}

void reply_from_loop(struct exchange *exchange) {
    if (reply_begin(exchange, exchange->loop->now_us / 1000))
        exchange_free(exchange);
}

void reply_continue(struct exchange *exchange) {
    if (exchange->connection->is_h2_stream) {
        h2_stream_send_continue(h2_stream_of(exchange->connection));
        return;
    }
    exchange->output.pieces[0] = (struct iovec){(void *)HTTP1_CONTINUE, strlen(HTTP1_CONTINUE)};
    exchange->connection->state = CONN_WRITING;
}

void reply_resume(struct exchange *exchange) {
    if (exchange->connection->is_h2_stream)
        h2_stream_send_head(h2_stream_of(exchange->connection));
    if (write_some(exchange, exchange->loop->now_us / 1000))
        exchange_free(exchange);
}

void reply_abandon(struct exchange *exchange) {
    const struct eg_request *request = &exchange->request;
    if (exchange->loop->mode == MODE_CUTTING && exchange->responding && request->target)
        request_log(request, LEVEL_WARN, "cut while its response was being sent: %s %s",
                    request->method, request->target);
    reply_end_cut(exchange);
    exchange_free(exchange);
}
