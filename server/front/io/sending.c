/* A queue is due, or corked, or waits in no list for its socket to have room. */
#include "front/io/sending.h"

#include "base/must.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>

enum {
    SMALL_QUEUE_BYTES = 4 << 10, /* a write that does not fit goes to the kernel at once */
    LARGE_QUEUE_BYTES = 96 << 10,
    /* Protocols stop writing to a full socket. Only TLS's answers to the peer could reach this. */
    MAX_QUEUE_BYTES = 512 << 10,
    MAX_PIECES = 64,
    CORK_US = 1000,
};

struct send_queue {
    struct list link;
    struct socket *socket;
    struct completion sending;
    int64_t corked_us; /* when it was first held back; or 0 */
    size_t start, end, capacity;
    char bytes[];
};

static struct send_queue *queue_of(struct list *link) {
    return container_of(link, struct send_queue, link);
}

static size_t queued_size(const struct socket *socket) {
    return socket->queue ? socket->queue->end - socket->queue->start : 0;
}

/* ---- A queue's memory ---- */

void socket_drop_queue(struct socket *socket) {
    struct send_queue *queue = socket->queue;
    if (!queue)
        return;
    socket->queue = NULL;
    list_remove(&queue->link);
    if (queue->capacity != SMALL_QUEUE_BYTES || memory_is_checked) {
        free(queue);
        return;
    }
    list_prepend(&socket->set->spares, &queue->link);
    socket->set->spare_count++;
}

void send_queues_trim(struct socket_set *set, size_t kept) {
    for (; set->spare_count > kept; set->spare_count--)
        free(queue_of(list_remove_first(&set->spares)));
}

/* Moves the queue to memory of that capacity, and into no list. False if there is none. */
static bool resize(struct socket *socket, size_t capacity) {
    struct socket_set *set = socket->set;
    bool has_spare = capacity == SMALL_QUEUE_BYTES && set->spare_count > 0;
    struct send_queue *queue =
        has_spare ? queue_of(list_remove_first(&set->spares)) : malloc(sizeof *queue + capacity);
    if (!queue)
        return false;
    set->spare_count -= has_spare;
    *queue =
        (struct send_queue){.socket = socket, .end = queued_size(socket), .capacity = capacity};
    list_init(&queue->link);
    if (socket->queue)
        memcpy(queue->bytes, socket->queue->bytes + socket->queue->start, queue->end);
    socket_drop_queue(socket);
    socket->queue = queue;
    return true;
}

size_t socket_queue_bytes(const struct socket *socket) {
    return socket->queue ? socket->queue->capacity : 0;
}

/* ---- Outcomes ---- */

void socket_yield(struct socket *socket) {
    socket->is_full = true;
    socket->progress_ms = loop_now_ms(socket->set->loop);
    socket->last_unsent = -1;
}

void socket_note_write(struct socket *socket, ssize_t count, size_t wanted, int error) {
    if (count < 0 && error != EAGAIN && error != EINTR)
        socket->is_broken = true;
    else if (count < (ssize_t)wanted)
        socket_yield(socket);
}

/* Takes what was written off the queue, and returns how much was written beyond it. */
static size_t shorten(struct socket *socket, ssize_t count) {
    size_t written = count > 0 ? (size_t)count : 0, size = queued_size(socket);
    if (written >= size) {
        socket_drop_queue(socket);
        return written - size;
    }
    socket->queue->start += written;
    list_remove(&socket->queue->link);
    if (socket->queue->capacity > 2 * (size - written) + SMALL_QUEUE_BYTES)
        resize(socket, size - written);
    return 0;
}

/* ---- Writing ---- */

void socket_queue(struct socket *socket, const char *data, size_t size) {
    size_t needed = queued_size(socket) + size;
    if (size == 0 || socket->is_broken)
        return;
    if (!socket->queue || socket->queue->end + size > socket->queue->capacity) {
        size_t capacity = needed <= SMALL_QUEUE_BYTES ? SMALL_QUEUE_BYTES
                          : socket->is_full           ? needed + needed / 4
                                                      : MAX(needed, LARGE_QUEUE_BYTES);
        socket->is_broken = needed > MAX_QUEUE_BYTES || !resize(socket, capacity);
        if (socket->is_broken)
            return;
    }

    struct send_queue *queue = socket->queue;
    memcpy(queue->bytes + queue->end, data, size);
    queue->end += size;
    if (!socket->is_full)
        list_append(&socket->set->due, list_remove(&queue->link));
}

/* Writes the queue and then the pieces. Returns how much of the pieces the kernel took. */
static size_t write_now(struct socket *socket, const struct iovec *pieces, int count, size_t size,
                        bool is_followed) {
    int flags = MSG_NOSIGNAL | (is_followed ? MSG_MORE : 0);
    struct iovec all[MAX_PIECES + 1];
    struct msghdr message = {.msg_iov = all};
    size_t queued = queued_size(socket);
    if (queued > 0)
        all[message.msg_iovlen++] =
            (struct iovec){socket->queue->bytes + socket->queue->start, queued};
    for (int i = 0; i < count && i < MAX_PIECES; i++)
        all[message.msg_iovlen++] = pieces[i];

    ssize_t written = message.msg_iovlen == 1
                          ? send(socket->fd, all[0].iov_base, all[0].iov_len, flags)
                          : sendmsg(socket->fd, &message, flags);
    socket_note_write(socket, written, queued + size, errno);
    return shorten(socket, written);
}

void socket_flush(struct socket *socket, bool is_followed) {
    if (!socket->queue)
        return;
    write_now(socket, NULL, 0, 0, is_followed || socket->is_shut);
    if (socket->is_shut && !socket->queue)
        shutdown(socket->fd, SHUT_WR);
}

void socket_end_output(struct socket *socket) {
    socket->is_shut = true;
    socket->is_full = false; /* unless it proves full; one that is shut has room all the time */
    if (socket->queue)
        socket_flush(socket, true);
    else
        shutdown(socket->fd, SHUT_WR);
}

size_t socket_send(struct socket *socket, const struct iovec *pieces, int count, bool is_followed) {
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += pieces[i].iov_len;

    if (socket->transport->encode) {
        socket->transport->encode(socket, pieces, count);
        if (queued_size(socket) > SMALL_QUEUE_BYTES && !socket->is_full)
            socket_flush(socket, false);
    } else if (queued_size(socket) + size > SMALL_QUEUE_BYTES) {
        return write_now(socket, pieces, count, size, is_followed);
    } else {
        for (int i = 0; i < count; i++)
            socket_queue(socket, pieces[i].iov_base, pieces[i].iov_len);
    }
    return size;
}

void socket_send_all(struct socket *socket, const char *data, size_t size) {
    size_t taken = socket_send(socket, &(struct iovec){(void *)data, size}, 1, false);
    socket_queue(socket, data + taken, size - taken);
}

/* ---- The end of a turn ---- */

void socket_cork(struct socket *socket) {
    struct send_queue *queue = socket->queue;
    int64_t now_us = socket->set->loop->now_us;
    if (!queue || socket->is_full)
        return;
    if (!queue->corked_us)
        queue->corked_us = now_us;
    if (now_us - queue->corked_us < CORK_US)
        list_append(&socket->set->corked, list_remove(&queue->link));
}

static void report_trouble(struct socket *socket) {
    if (socket->queue)
        loop_defer(socket->set->loop, &socket->event);
}

static void on_sent(struct completion *completion, int result, bool is_last) {
    (void)is_last;
    struct socket *socket = container_of(completion, struct send_queue, sending)->socket;
    socket_note_write(socket, result, queued_size(socket), -result);
    shorten(socket, result);
    report_trouble(socket);
}

/* It only has to end the poll. */
static void on_uncork(uv_timer_t *timer) {
    (void)timer;
}

void send_queues_flush(struct socket_set *set) {
    while (!list_empty(&set->corked) &&
           set->loop->now_us - queue_of(set->corked.next)->corked_us >= CORK_US)
        list_append(&set->due, list_remove_first(&set->corked));
    if (!list_empty(&set->corked) && !uv_is_active((uv_handle_t *)&set->uncork))
        uv_timer_start(&set->uncork, on_uncork, CORK_US / 1000, 0);

    while (!list_empty(&set->due)) {
        struct send_queue *queue = queue_of(list_remove_first(&set->due));
        struct socket *socket = queue->socket;
        if (set->uring) {
            queue->sending.run = on_sent;
            uring_send(set->uring, socket->fd, queue->bytes + queue->start, queued_size(socket),
                       &queue->sending);
        } else {
            socket_flush(socket, false);
            report_trouble(socket);
        }
    }
    if (set->uring)
        uring_run(set->uring);
}

/* ---- Progress ---- */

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
    return socket->queue || unsent_bytes(socket) > 0;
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
