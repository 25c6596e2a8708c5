/* The socket's events and its life, and the TCP transport. */
#include "front/io/socket.h"

#include "base/clock.h"
#include "base/private_fds.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

enum {
    JOINED_BYTES = 2048 /* up to this size, a copy and `send` cost less than `sendmsg` */
};

/* ---- The TCP transport, which serves Unix sockets too ---- */

static struct input tcp_decode(struct socket *socket, struct input raw) {
    (void)socket;
    return raw;
}

static ssize_t tcp_send(struct socket *socket, const struct iovec *pieces, int count,
                        bool is_followed) {
    int flags = MSG_NOSIGNAL | (is_followed ? MSG_MORE : 0);
    char joined[JOINED_BYTES];
    size_t size = 0;
    int taken = 0;
    for (; count > 1 && taken < count && pieces[taken].iov_len <= sizeof joined - size; taken++) {
        memcpy(joined + size, pieces[taken].iov_base, pieces[taken].iov_len);
        size += pieces[taken].iov_len;
    }
    if (taken == count)
        return send(socket->fd, joined, size, flags);
    if (count == 1)
        return send(socket->fd, pieces[0].iov_base, pieces[0].iov_len, flags);

    struct msghdr message = {.msg_iov = (struct iovec *)pieces, .msg_iovlen = (size_t)count};
    return sendmsg(socket->fd, &message, flags);
}

static void do_nothing(struct socket *socket) {
    (void)socket;
}

static const struct transport TCP = {tcp_decode, tcp_send, do_nothing, do_nothing, true};

/* ---- Opening and closing ---- */

bool socket_open(struct socket *socket, struct loop *loop, const struct socket_ops *ops, int fd) {
    *socket = (struct socket){.loop = loop,
                              .ops = ops,
                              .transport = &TCP,
                              .fd = fd,
                              .read_ms = loop_now_ms(loop),
                              .holds = 1};
    return uv_poll_init_socket(&loop->uv, &socket->poll, fd) == 0;
}

static void drop_transport(struct socket *socket) {
    socket->transport->free(socket);
    socket->transport = &TCP;
    socket->state = NULL;
    socket->decode_needs_room = false;
}

static void on_closed(uv_handle_t *handle) {
    struct socket *socket = container_of(handle, struct socket, poll);
    socket->ops->on_closed(socket);
}

void socket_pin(struct socket *socket) {
    socket->holds++;
}

void socket_unpin(struct socket *socket) {
    if (--socket->holds > 0)
        return;
    uv_close((uv_handle_t *)&socket->poll, on_closed);
    private_fd_close(socket->fd);
    socket->fd = -1;
}

void socket_close(struct socket *socket) {
    drop_transport(socket);
    if (socket->holds > 1)
        uv_poll_stop(&socket->poll);
    socket_unpin(socket);
}

void socket_shut(struct socket *socket) {
    socket->transport->end(socket);
    drop_transport(socket);
    socket->is_full = false; /* a socket that is shut has room all the time */
    shutdown(socket->fd, SHUT_WR);
}

void socket_reset_on_close(struct socket *socket, bool resets) {
    setsockopt(socket->fd, SOL_SOCKET, SO_LINGER, &(struct linger){resets, 0},
               sizeof(struct linger));
}

/* ---- Reading ---- */

struct input socket_receive(struct socket *socket) {
    if (socket->decode_needs_room || socket->input_ended)
        return socket->transport->decode(socket, NO_INPUT);
    ssize_t count = recv(socket->fd, socket->loop->scratch, READ_BYTES, 0);
    if (count > 0)
        socket->read_ms = loop_now_ms(socket->loop);
    else if (count == 0)
        socket->input_ended = true;
    else if (errno != EAGAIN && errno != EINTR)
        socket->is_broken = true;
    return count > 0 ? socket->transport->decode(
                           socket, (struct input){socket->loop->scratch, (size_t)count})
                     : NO_INPUT;
}

static void on_event(uv_poll_t *poll, int status, int events) {
    struct socket *socket = container_of(poll, struct socket, poll);
    socket->loop->now_us = clock_us();
    socket->is_broken |= status < 0;
    socket->cannot_watch_reset |= (events & UV_PRIORITIZED) != 0;
    socket->is_full &= !(events & UV_WRITABLE);
    bool receives = !socket->is_broken && ((events & UV_READABLE) || socket->decode_needs_room);
    socket->ops->on_event(socket, receives ? socket_receive(socket) : NO_INPUT);
}

void socket_watch(struct socket *socket, bool reads) {
    int events = socket->is_full || socket->decode_needs_room ? UV_WRITABLE : 0;
    if (reads && !socket->input_ended && !socket->decode_needs_room)
        events |= UV_READABLE;
    /* libuv must watch for something to report a reset, and urgent data is as good as nothing. */
    if (!events && !socket->cannot_watch_reset)
        events = UV_PRIORITIZED;
    if (events != socket->watched)
        uv_poll_start(&socket->poll, events, on_event);
    socket->watched = (uint8_t)events;
}

/* ---- Writing ---- */

void socket_yield(struct socket *socket) {
    socket->is_full = true;
    socket->progress_ms = loop_now_ms(socket->loop);
    socket->last_unsent = -1;
}

void socket_note_write(struct socket *socket, ssize_t count, size_t wanted, int error) {
    if (count < 0 && error != EAGAIN && error != EINTR)
        socket->is_broken = true;
    else if (count < (ssize_t)wanted)
        socket_yield(socket);
}

size_t socket_send(struct socket *socket, const struct iovec *pieces, int count, bool is_followed) {
    size_t wanted = 0;
    for (int i = 0; i < count; i++)
        wanted += pieces[i].iov_len;
    ssize_t sent = socket->transport->send(socket, pieces, count, is_followed);
    if (sent < (ssize_t)wanted)
        socket_note_write(socket, sent, wanted, errno);
    return sent > 0 ? (size_t)sent : 0;
}

static int unsent_bytes(const struct socket *socket) {
    int unsent = 0;
    return ioctl(socket->fd, SIOCOUTQ, &unsent) == 0 ? unsent : 0;
}

int64_t socket_quiet_ms(const struct socket *socket) {
    struct tcp_info info;
    return getsockopt(socket->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0
               ? info.tcpi_last_data_sent
               : UINT32_MAX;
}

bool socket_is_sending(const struct socket *socket) {
    return unsent_bytes(socket) > 0;
}

/* A socket reports room only once much is free, so a slow reader shows only in the kernel's count.
 * That is read at a quarter of the timeout, and again at its end. */
bool socket_has_stalled(struct socket *socket, int64_t now_ms, int64_t timeout_ms) {
    int64_t idle_ms = now_ms - socket->progress_ms;
    if (!socket->is_full || idle_ms <= (socket->last_unsent < 0 ? timeout_ms / 4 : timeout_ms))
        return false;
    int before = socket->last_unsent;
    socket->last_unsent = unsent_bytes(socket);
    if (before >= 0 && socket->last_unsent < before)
        socket->progress_ms = now_ms;
    return before >= 0 && socket->last_unsent >= before;
}
