/* A retiring generation's side of the relay. All of it runs on the connection's loop. */
#pragma once

#include "net/connection.h"

/* Reads the network's mode and not the loop's. So once the main thread has set it, no request that
 * arrives later can begin here, although a loop may not have woken yet. */
static inline bool handover_is_due(const struct connection *connection) {
    return connection->loop->network->mode == MODE_RETIRING && !connection->is_secure &&
           !connection->is_h2_stream;
}

/* For a MOVING connection. If true, the next generation has it, and this one must close its copy.
 * If false, it waits for room in the relay, and is advanced then. */
bool handover_send(struct connection *connection);

/* Advances the waiting connections for as long as the relay takes them. */
void handover_retry(struct loop *loop);

/* Turns an UNSTARTED request back into bytes at the front of the input, and leaves the connection
 * idle. A request that cannot be put back gets 503. */
void handover_put_back(struct connection *connection);
