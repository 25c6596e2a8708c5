/* What carries a connection's bytes: its socket, TLS on that, or a stream of an HTTP/2 session.
 * These are for the connection's owner, unless they say otherwise. */
#pragma once

#include "net/connection.h"
#include "servlet/request/request.h"

#include <sys/uio.h>

/* Whether what it reads is TLS. An HTTP/2 stream's bytes have been opened by its session. */
static inline bool wire_has_ciphertext(const struct connection *connection) {
    return connection->is_secure && !connection->is_h2_stream;
}

/* The loop's, for such a connection, lent or not. Turns what has been read into what can be used
 * now, in the loop's shared memory. */
struct input wire_decrypt(struct connection *connection, struct input fresh);

/* Both are like the system's calls. The next must begin with the bytes that one has left. */
ssize_t wire_send(struct connection *connection, const struct iovec pieces[2]);
ssize_t wire_send_file(struct connection *connection, struct response_file *file, size_t size);

/* For bytes that wire_send_file or wire_shut will follow, so that they can share a packet. */
ssize_t wire_send_part(struct connection *connection, const struct iovec pieces[2]);

static inline ssize_t wire_send_buffer(struct connection *connection, struct buffer *bytes) {
    ssize_t count = wire_send(connection, (struct iovec[2]){{bytes->data, bytes->size}});
    if (count > 0)
        buffer_consume(bytes, (size_t)count);
    return count;
}

/* Tells the client that all has been sent. */
void wire_shut(struct connection *connection);
