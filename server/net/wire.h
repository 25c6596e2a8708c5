/* Reads and writes a connection's bytes, whether on a plain socket, TLS or an HTTP/2 stream. Only
 * the connection's owner may call these functions, unless a comment says otherwise. */
#pragma once

#include "net/connection.h"
#include "servlet/request/request.h"

#include <sys/uio.h>

/* Whether the connection reads TLS records. An HTTP/2 stream gets plaintext from its session. */
static inline bool wire_has_ciphertext(const struct connection *connection) {
    return connection->is_secure && !connection->is_h2_stream;
}

/* Loop thread only, even while the connection is lent. Decrypts what has been read into the loop's
 * shared memory, and returns the bytes that can be used now. */
struct input wire_decrypt(struct connection *connection, struct input fresh);

/* Like writev and sendfile. After a partial write, the next call must begin with the unsent
 * bytes. */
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
