/* Chooses the socket, TLS or the HTTP/2 stream for each read and write. */
#include "net/wire.h"

#include "base/chars.h"
#include "base/log.h"
#include "net/h2_stream.h"
#include "servlet/api/send_file.h"
#include "tls/connection.h"

#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    FILE_PIECE_BYTES = 64 << 10
};

static const struct input NOTHING = {"", 0};

static struct input decrypt_records(struct connection *connection, struct input fresh) {
    struct tls_connection *tls = connection->tls;
    char *plain = connection->loop->plain_memory, host[INET6_ADDRSTRLEN];
    size_t size = tls_decrypt(tls, fresh.data, fresh.size, plain, PLAIN_BYTES);
    if (tls->failure && !connection->broken)
        log_core(LEVEL_INFO, "[client %s:%u] TLS%s failed: %s",
                 address_ip_text(&connection->peer, host), address_port(&connection->peer),
                 tls->is_ready ? "" : " handshake", tls->failure);
    connection->broken |= tls->failure != NULL;
    connection->input_ended |= tls->has_ended;
    return (struct input){plain, size};
}

/* While a worker owns the connection, the loop buffers ciphertext and asks for the connection
 * back. */
struct input wire_decrypt(struct connection *connection, struct input fresh) {
    if (!connection->tls) {
        if (fresh.size == 0 || is_letter(fresh.data[0]))
            return fresh; /* plain HTTP, which is refused */
        connection->tls = tls_connection_new(connection->loop->network->inputs.tls, connection->fd,
                                             connection->host_key);
        connection->broken |= !connection->tls;
    }
    if (connection->broken)
        return NOTHING;
    if (!ownership_is_held(&connection->owner) &&
        (fresh.size == 0 || ownership_recall(&connection->owner))) {
        connection->broken = !buffer_append(&connection->tls->ciphertext, fresh.data, fresh.size);
        return NOTHING;
    }
    if (connection->state != CONN_LINGERING)
        return decrypt_records(connection, fresh);
    buffer_free(&connection->tls->ciphertext);
    connection->tls->wants_room = false; /* a socket that is shut has room all the time */
    return NOTHING;
}

static ssize_t send_pieces(struct connection *connection, const struct iovec pieces[2], int flags) {
    if (connection->is_h2_stream)
        return h2_stream_send(h2_stream_of(connection), pieces);
    if (connection->tls)
        return tls_send(connection->tls, pieces);
    if (pieces[1].iov_len == 0)
        return send(connection->fd, pieces[0].iov_base, pieces[0].iov_len, flags);
    struct msghdr message = {.msg_iov = (struct iovec *)pieces, .msg_iovlen = 2};
    return sendmsg(connection->fd, &message, flags);
}

ssize_t wire_send(struct connection *connection, const struct iovec pieces[2]) {
    return send_pieces(connection, pieces, MSG_NOSIGNAL);
}

ssize_t wire_send_part(struct connection *connection, const struct iovec pieces[2]) {
    return send_pieces(connection, pieces, MSG_NOSIGNAL | MSG_MORE);
}

/* Not inlined, since -fstack-clash-protection touches each page of a frame, used or not. */
__attribute__((noinline)) static ssize_t copy_file(struct connection *connection,
                                                   struct response_file *file, size_t size) {
    char piece[FILE_PIECE_BYTES];
    size_t sent = 0;
    for (ssize_t count = sizeof piece; sent < size && count == sizeof piece;
         sent += (size_t)count) {
        count = file_read(file, piece, size - sent < sizeof piece ? size - sent : sizeof piece);
        if (count > 0)
            count = wire_send(connection, (struct iovec[2]){{piece, (size_t)count}});
        if (count <= 0)
            return sent > 0 ? (ssize_t)sent : count;
        file->offset += count;
    }
    return (ssize_t)sent;
}

ssize_t wire_send_file(struct connection *connection, struct response_file *file, size_t size) {
    return connection->is_h2_stream || connection->tls || file->parts
               ? copy_file(connection, file, size)
               : sendfile(connection->fd, file->fd, &file->offset, size);
}

void wire_shut(struct connection *connection) {
    if (connection->is_h2_stream) {
        h2_stream_of(connection)->end = H2_STREAM_WHOLE;
        return;
    }
    if (connection->tls)
        tls_shutdown(connection->tls);
    shutdown(connection->fd, SHUT_WR);
}
