/* Writes to a socket. Small writes join in the socket's queue, which goes to the kernel in one
 * piece at the end of the loop's turn. The queue also keeps what the kernel has refused of them. A
 * failure shows in `is_broken`. */
#pragma once

#include "front/io/socket.h"

/* The most to give socket_send at once. Encoded, it fits one packet of the kernel's, which is 64K.
 * The rest of a larger write would be paced by a timer. */
static inline size_t socket_send_limit(const struct socket *socket) {
    return socket->transport->encode ? 60 << 10 : 1 << 20;
}

/* Returns how much was taken, which is all unless the socket is then full or broken. `is_followed`
 * says that more follows at once, or the end. */
size_t socket_send(struct socket *socket, const struct iovec *pieces, int count, bool is_followed);
/* Takes all, even if the socket is full. */
void socket_send_all(struct socket *socket, const char *data, size_t size);
/* Adds bytes to the queue as they are. */
void socket_queue(struct socket *socket, const char *data, size_t size);

/* Holds the queue back until more is sent, for two milliseconds at most. */
void socket_cork(struct socket *socket);
/* Offers the queue to the kernel now. */
void socket_flush(struct socket *socket, bool is_followed);
void socket_drop_queue(struct socket *socket);
/* The memory that the queue takes. */
size_t socket_queue_bytes(const struct socket *socket);
/* For socket_shut. */
void socket_end_output(struct socket *socket);

/* Offers the kernel all queues that are due. A socket that turns out full or broken gets an event.
 */
void send_queues_flush(struct socket_set *set);
/* Frees the set's unused queues beyond the first `kept`. */
void send_queues_trim(struct socket_set *set, size_t kept);

/* Notes the outcome of a write of `wanted` bytes: `count`, or an errno if it is negative. */
void socket_note_write(struct socket *socket, ssize_t count, size_t wanted, int error);
/* Lets the loop's other sockets have their turn, as if this one were full. */
void socket_yield(struct socket *socket);

/* Whether it is full, and the peer has taken nothing for that long. Call it in each sweep. */
bool socket_has_stalled(struct socket *socket, int64_t now_ms, int64_t timeout_ms);
/* How long ago the kernel last sent data, which it does as the peer makes room. Very long if that
 * is not known, as for a Unix socket. */
int64_t socket_quiet_ms(const struct socket *socket);
/* Whether the queue or the kernel holds bytes that the peer has yet to acknowledge. */
bool socket_is_sending(const struct socket *socket);
