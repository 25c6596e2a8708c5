/* The ways to end a connection. None of them frees it: that is left to its next step. */
#include "net/connection.h"
#include "net/wire.h"
#include "tls/connection.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

bool connection_is_sending(const struct connection *connection) {
    int unsent = 0;
    return ioctl(connection->fd, SIOCOUTQ, &unsent) == 0 && unsent > 0;
}

void connection_end_idle(struct connection *connection) {
    connection->state = CONN_CLOSING;
    if (connection_is_sending(connection))
        connection_linger(connection);
    else if (connection->tls)
        tls_shutdown(connection->tls);
}

/* A client that has sent close_notify may be waiting for ours (RFC 5246, section 7.2.1). */
void connection_end_after_client(struct connection *connection) {
    connection->state = CONN_CLOSING;
    if (connection->tls && connection->tls->has_ended)
        tls_shutdown(connection->tls);
}

void connection_linger(struct connection *connection) {
    wire_shut(connection);
    connection_enter(connection, CONN_LINGERING);
}

void connection_reset_on_close(struct connection *connection, bool resets) {
    setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &(struct linger){resets, 0},
               sizeof(struct linger));
}

void connection_reset(struct connection *connection) {
    if (!connection->is_h2_stream)
        connection_reset_on_close(connection, true);
    connection->state = CONN_CLOSING;
}
