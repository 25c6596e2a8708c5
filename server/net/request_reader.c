/* A body is collected before dispatch, so a slow client holds no worker, unless the route asks to
 * stream it. */
#include "net/request_reader.h"

#include "net/dispatch.h"
#include "net/exchange.h"
#include "net/h2_stream.h"
#include "net/reply.h"
#include "net/session.h"
#include "servlet/output/error_response.h"
#include "servlet/pipeline/access.h"
#include "servlet/pipeline/phases.h"
#include "servlet/request/request_log.h"
#include "tls/connection.h"

enum {
    /* A body up to this size is taken before its sender is let in. Refusing one unread ends the
     * connection, and asking first takes a second visit to a worker. */
    UNCHECKED_BODY_BYTES = 64 << 10
};

void reader_begin(struct connection *connection) {
    struct exchange *exchange = connection->exchange = exchange_new(connection->loop);
    int64_t since_ms = connection->since_ms;
    connection_enter(connection, exchange ? CONN_HEAD : CONN_CLOSING);
    if (connection->was_handed_over) /* a reload buys a slow head no time */
        connection->since_ms = since_ms;
    connection->was_handed_over = false;
    if (!exchange)
        return;
    exchange->connection = connection;
    exchange->request.peer = connection->peer;
    exchange->request.is_secure = connection->is_secure;
    exchange->request.host_key = connection->host_key;
    const struct tls_connection *tls = connection->is_h2_stream
                                           ? h2_stream_of(connection)->session->connection->tls
                                           : connection->tls;
    exchange->request.host = tls ? tls->choice.host : NULL;
    exchange->request.from_own_address = connection->from_own_address;
}

void reader_forget(struct connection *connection) {
    exchange_free(connection->exchange);
    connection->exchange = NULL;
    connection->state = CONN_IDLE;
}

void reader_refuse(struct connection *connection, struct refusal refusal) {
    struct exchange *exchange = connection->exchange;
    if (!exchange->request.location)
        phases_choose_host(connection->loop->network->inputs.site, &exchange->request);
    request_log(&exchange->request, LEVEL_INFO, "refused with %d: %s", refusal.status,
                refusal.cause);
    response_refuse(&exchange->request, refusal);
    exchange->message.keep_alive = false;
    reply_from_loop(exchange);
}

/* ---- Spooling. These run on another thread, with the connection lent to it. ---- */

static void spool(struct task *task) {
    exchange_of(task)->spool_failed = !body_spool(&request_of(task)->body);
}

static void spooled(struct task *task) {
    struct exchange *exchange = exchange_of(task);
    exchange->spool_failed |= task->state != TASK_COMPLETED;
    exchange->connection->state = CONN_BODY;
    connection_give_back(exchange->connection, exchange);
}

/* ---- The loop again ---- */

static void dispatch(struct connection *connection) {
    if (connection->exchange->request.route)
        dispatch_request(connection, phases_handle);
    else
        reply_from_loop(connection->exchange);
}

static bool must_admit_first(const struct exchange *exchange) {
    const struct eg_request *request = &exchange->request;
    uint64_t size = exchange->message.parser.declared_size; /* 0 if it is not known */
    return request->needs_provider && !request->is_admitted &&
           (size == 0 || size > UNCHECKED_BODY_BYTES || exchange->message.expects_continue) &&
           access_precedes_body(request);
}

static struct refusal begin_body(struct connection *connection, bool has_begun) {
    struct exchange *exchange = connection->exchange;
    struct eg_request *request = &exchange->request;
    struct http1 *message = &exchange->message;
    struct refusal refusal = http1_limit_body(message, request->location->limits.body);
    if (!refusal.status && request->route && request->route->is_streamed) {
        message->expects_continue &= !has_begun;
        dispatch_request(connection, phases_handle);
        return ACCEPTED;
    }
    if (!refusal.status && must_admit_first(exchange)) {
        dispatch_request(connection, phases_admit);
        return ACCEPTED;
    }
    message->parser.keeps_body = request->route != NULL;
    if (!refusal.status && request->route)
        refusal = body_begin(&request->body, &connection->loop->network->inputs.site->bodies,
                             &request->arena, message->parser.declared_size);
    if (refusal.status)
        return refusal;

    connection_enter(connection, CONN_BODY);
    if (message->expects_continue && !request->route) {
        message->keep_alive = false; /* the client may or may not send the body now */
        reply_from_loop(exchange);
    } else if (message->expects_continue && !has_begun) {
        reply_continue(exchange);
    }
    return ACCEPTED;
}

bool reader_head(struct connection *connection, struct input *input) {
    struct exchange *exchange = connection->exchange;
    struct http1 *message = &exchange->message;
    struct network *network = connection->loop->network;
    struct refusal refusal;
    if (connection->is_h2_stream) {
        struct h2_stream *h2_stream = h2_stream_of(connection);
        if (!h2_stream->head.complete)
            return false;
        if (!h2_stream_take_slot(h2_stream))
            return true;
        refusal = http2_read_head(&h2_stream->head, message, &exchange->request,
                                  connection->input_ended && input->size == 0);
    } else {
        refusal =
            http1_read_head(message, &exchange->request, input->data, input->size, network->config);
        if (!refusal.status && !message->head.complete) {
            if (!connection->input_ended)
                return false;
            refusal = ENDED_EARLY;
        }
    }
    if (!refusal.status) {
        input_use(input, message->head.scanned);
        phases_route(network->inputs.site, &exchange->request);
        if (message->parser.complete)
            dispatch(connection);
        else
            refusal = begin_body(connection, input->size > 0);
    }
    if (refusal.status)
        reader_refuse(connection, refusal);
    return true;
}

bool reader_admitted(struct connection *connection, const struct input *input) {
    connection->exchange->dispatched = false;
    struct refusal refusal = begin_body(connection, input->size > 0);
    if (refusal.status)
        reader_refuse(connection, refusal);
    return true;
}

struct refusal reader_take(struct connection *connection, struct input *input, size_t most) {
    struct exchange *exchange = connection->exchange;
    size_t size = input->size < most ? input->size : most;
    struct refusal refusal = connection->is_h2_stream
                                 ? http2_read_body(&exchange->message, input->data, size)
                                 : http1_read_body(&exchange->message, input->data, &size);
    input_use(input, size);
    exchange->body_wire_bytes += size;
    if (connection->is_h2_stream)
        exchange->message.parser.complete = connection->input_ended && input->size == 0;
    return refusal;
}

bool reader_body(struct connection *connection, struct input *input) {
    struct exchange *exchange = connection->exchange;
    struct body *body = &exchange->request.body;
    bool must_spool = input->size > 0 && body_room(body) == 0;
    struct refusal refusal;
    if (exchange->spool_failed) {
        refusal = (struct refusal){500, "the server cannot store the body"};
    } else if (!reader_has_more(connection, input)) {
        if (!connection->input_ended)
            return false;
        refusal = ENDED_EARLY;
    } else if (must_spool && !body->counted && !network_has_reserve(exchange->loop->network)) {
        refusal = (struct refusal){503, "the server has no file descriptor to spool the body in"};
    } else if (must_spool) {
        body_count_file(body);
        exchange->request.task = (struct task){.run = spool, .finish = spooled};
        connection_lend(connection, body->store->spooler, &exchange->request.task, CONN_SPOOLING);
        return true;
    } else {
        refusal = reader_take(connection, input, body_room(body));
    }
    if (refusal.status)
        reader_refuse(connection, refusal);
    else if (exchange->message.parser.complete)
        dispatch(connection);
    return true;
}
