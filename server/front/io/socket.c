/* A socket's life, its events and its reading. Where the uring is used, that waits for bytes. libuv
 * waits for all else, since a poll through the uring always ends at once after a half-close. */
#include "front/io/socket.h"

#include "base/clock.h"
#include "base/private_fds.h"
#include "front/io/sending.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

/* ---- The TCP transport, which serves Unix sockets too ---- */

static struct input tcp_decode(struct socket *socket, struct input raw) {
    (void)socket;
    return raw;
}

static void do_nothing(struct socket *socket) {
    (void)socket;
}

static const struct transport TCP = {tcp_decode, NULL, do_nothing, do_nothing};

/* ---- Reading ---- */

static struct input read_from_kernel(struct socket *socket) {
    struct iovec room = socket->transport == &TCP ? socket->ops->room(socket) : (struct iovec){0};
    if (room.iov_len == 0)
        room = (struct iovec){socket->set->scratch, READ_BYTES};
    ssize_t count = recv(socket->fd, room.iov_base, room.iov_len, 0);
    socket->input_ended = count == 0;
    socket->is_broken |= count < 0 && errno != EAGAIN && errno != EINTR;
    return (struct input){room.iov_base, count > 0 ? (size_t)count : 0};
}

/* What the uring has brought comes first. An end that came right behind is read again. */
struct input socket_receive(struct socket *socket) {
    struct socket_set *set = socket->set;
    struct uring_input *brought = &socket->receiving.input;
    struct input raw = {set->scratch, uring_take(set->uring, brought, set->scratch, READ_BYTES)};
    socket->is_readable = brought->first != 0;
    if (socket->is_readable)
        socket_schedule(socket);
    if (raw.size == 0 && !socket->input_ended)
        raw = read_from_kernel(socket);
    if (raw.size == 0)
        return NO_INPUT;
    socket->read_ms = loop_now_ms(set->loop);
    return socket->transport->decode(socket, raw);
}

/* ---- Events ---- */

static void on_event(struct callback *callback) {
    struct socket *socket = container_of(callback, struct socket, event);
    bool receives = socket->is_readable && !socket->is_broken;
    socket->ops->on_event(socket, receives ? socket_receive(socket) : NO_INPUT);
}

static void on_poll(uv_poll_t *poll, int status, int events) {
    struct socket *socket = poll->data;
    socket->set->loop->now_us = clock_us();
    socket->is_broken |= status < 0;
    socket->cannot_watch_reset |= (events & UV_PRIORITIZED) != 0;
    socket->is_readable |= (events & UV_READABLE) != 0;
    if (events & UV_WRITABLE) {
        socket->is_full = false;
        socket_flush(socket, false);
    }
    on_event(&socket->event);
}

/* A peer that fills a buffer may have much more to send, which recv reads faster. */
static void on_received(struct completion *completion, int result, bool is_last) {
    struct socket *socket = container_of(completion, struct socket, receiving);
    socket->is_readable = true;
    socket->input_ended |= result == 0 && !completion->input.first;
    socket->avoids_uring |= result == URING_BUFFER_BYTES;
    socket->is_broken |= result < 0 && result != -ENOBUFS && result != -ECANCELED;
    if (socket->transport)
        socket_schedule(socket);
    if (!is_last)
        return;
    socket->receive = RECEIVE_NONE;
    socket_unpin(socket);
}

static void set_receiving(struct socket *socket, bool is_wanted) {
    if (is_wanted && socket->receive == RECEIVE_NONE) {
        socket->receive = RECEIVE_ACTIVE;
        socket_pin(socket);
        uring_receive(socket->set->uring, socket->fd, &socket->receiving);
    } else if (!is_wanted && socket->receive == RECEIVE_ACTIVE) {
        socket->receive = RECEIVE_CANCELLED;
        uring_cancel(socket->set->uring, &socket->receiving);
    }
}

static bool has_poll(struct socket *socket) {
    if (socket->poll)
        return true;
    uv_poll_t *poll = malloc(sizeof *poll);
    if (!poll || uv_poll_init_socket(&socket->set->loop->uv, poll, socket->fd) != 0) {
        free(poll);
        socket->is_broken = true;
        socket_schedule(socket);
        return false;
    }
    poll->data = socket;
    socket->poll = poll;
    return true;
}

void socket_watch(struct socket *socket, bool reads) {
    struct socket_set *set = socket->set;
    socket->reads = reads = reads && !socket->input_ended;
    bool uses_uring = set->uring && !socket->avoids_uring;
    set_receiving(socket, reads && uses_uring);

    int events = (socket->is_full ? UV_WRITABLE : 0) | (reads && !uses_uring ? UV_READABLE : 0);
    /* libuv must watch for something to report a reset, and urgent data is as good as nothing. */
    if (!events && !reads && !socket->cannot_watch_reset)
        events = UV_PRIORITIZED;
    if (events != socket->watched && has_poll(socket))
        uv_poll_start(socket->poll, events, on_poll);
    socket->watched = (uint8_t)events;
}

/* ---- Opening and closing ---- */

void socket_open(struct socket *socket, struct socket_set *set, const struct socket_ops *ops,
                 int fd) {
    *socket = (struct socket){.set = set,
                              .ops = ops,
                              .transport = &TCP,
                              .receiving.run = on_received,
                              .fd = fd,
                              .read_ms = loop_now_ms(set->loop),
                              .holds = 1};
    callback_init(&socket->event, on_event);
}

static void on_closed(struct callback *callback) {
    struct socket *socket = container_of(callback, struct socket, event);
    socket->ops->on_closed(socket);
}

void socket_pin(struct socket *socket) {
    socket->holds++;
}

void socket_unpin(struct socket *socket) {
    if (--socket->holds > 0)
        return;
    while (socket->receiving.input.first)
        uring_take(socket->set->uring, &socket->receiving.input, socket->set->scratch, READ_BYTES);
    private_fd_close(socket->fd);
    socket->fd = -1;
    socket->event.run = on_closed;
    socket_schedule(socket);
}

static void free_handle(uv_handle_t *handle) {
    free(handle);
}

void socket_close(struct socket *socket) {
    socket_flush(socket, false);
    socket_drop_queue(socket);
    socket->transport->free(socket);
    socket->transport = NULL;
    list_remove(&socket->event.link);
    if (socket->poll)
        uv_close((uv_handle_t *)socket->poll, free_handle);
    set_receiving(socket, false);
    socket_unpin(socket);
}

void socket_shut(struct socket *socket) {
    socket->transport->end(socket);
    socket->transport->free(socket);
    socket->transport = &TCP;
    socket->state = NULL;
    socket_end_output(socket);
}

void socket_reset_on_close(struct socket *socket, bool resets) {
    setsockopt(socket->fd, SOL_SOCKET, SO_LINGER, &(struct linger){resets, 0},
               sizeof(struct linger));
}
