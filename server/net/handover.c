/* Sends connections, and queues those that the relay has no room for. */
#include "net/handover.h"

#include "base/clock.h"
#include "net/exchange.h"
#include "net/relay.h"
#include "net/request_reader.h"

#include <errno.h>

static void on_room(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    struct loop *loop = container_of(poll, struct loop, relay_room);
    loop->now_us = clock_us();
    uv_poll_stop(poll);
    handover_retry(loop);
}

bool handover_send(struct connection *connection) {
    struct loop *loop = connection->loop;
    struct handover_state handover_state = {connection->peer, connection->served,
                                            connection->since_ms};
    int error = loop->relay_blocked ? 0
                                    : relay_send(loop->network->inputs.relay_send, connection->fd,
                                                 &handover_state, &connection->input);
    if (!error && !loop->relay_blocked)
        return true;
    loop->relay_blocked = true;
    loop->waits_to_move = true;
    list_append(&loop->moving, list_remove(&connection->mail));
    if (error == EAGAIN) /* after another error, such as too many in flight, the sweep retries */
        uv_poll_start(&loop->relay_room, UV_WRITABLE, on_room);
    return false;
}

void handover_retry(struct loop *loop) {
    loop->relay_blocked = false;
    while (!loop->relay_blocked && !list_empty(&loop->moving))
        connection_advance(container_of(list_remove(loop->moving.next), struct connection, mail));
    loop->waits_to_move = loop->relay_blocked;
}

/* A streamed route's body is still in the input, or yet to come: only its handler reads it. */
void handover_put_back(struct connection *connection) {
    struct exchange *exchange = connection->exchange;
    struct buffer bytes = {0};
    if (exchange->request.body.spooled ||
        !http1_restore(&exchange->message, &exchange->request, &bytes) ||
        !buffer_append(&bytes, connection->input.data, connection->input.size)) {
        buffer_free(&bytes);
        reader_refuse(connection, SERVER_RESTARTING);
        return;
    }
    buffer_free(&connection->input);
    connection->input = bytes;
    reader_forget(connection);
}
