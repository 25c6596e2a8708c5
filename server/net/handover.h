/* Hands a retiring generation's connections over to the next, through the relay. Only the
 * connection's loop may call these functions. */
#pragma once

#include "net/connection.h"

/* Reads the network's mode, not the loop's copy. So once the main thread has set the mode, no later
 * request can begin here, even if the loop has not woken yet. */
static inline bool handover_is_due(const struct connection *connection) {
    return connection->loop->network->mode == MODE_RETIRING && !connection->is_secure &&
           !connection->is_h2_stream;
}

/* For a MOVING connection. If true, the next generation has the connection, and this generation
 * must close its copy. If false, the connection is advanced again when the relay has room. */
bool handover_send(struct connection *connection);

/* Advances the waiting connections for as long as the relay takes them. */
void handover_retry(struct loop *loop);

/* Turns an UNSTARTED request back into bytes at the front of the input, and leaves the connection
 * idle. A request that cannot be put back gets 503. */
void handover_put_back(struct connection *connection);
