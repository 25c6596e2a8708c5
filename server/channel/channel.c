/* Sends and receives messages. A side that is awake costs the other no system call: each sets its
 * flag before a last look at the ring, and the other checks the flag after it has moved its
 * position. A sequentially consistent write comes before each look, so one side sees the other's.
 */
#include "channel/channel.h"

#include "base/fd_passing.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

enum {
    HEADER_BYTES = sizeof(struct message_header)
};

/* Returns false. */
static bool mark_damaged(struct channel *channel) {
    channel->is_damaged = true;
    return false;
}

static void wake_peer_if_asked(struct channel *channel, _Atomic uint32_t *flag) {
    if (atomic_load(flag) && atomic_exchange(flag, 0))
        eventfd_write(channel->files.peer_eventfd, 1);
}

static size_t bytes_for(size_t payload_size) {
    return HEADER_BYTES + roundup(payload_size, HEADER_BYTES);
}

static size_t bytes_before_end(const struct ring *ring) {
    return RING_BYTES - ring->position % RING_BYTES;
}

/* Moves past `size` bytes, and returns where they start. */
static char *advance(struct ring *ring, size_t size) {
    char *start = ring->shared->bytes + ring->position % RING_BYTES;
    ring->position += (uint32_t)size;
    ring->available -= (uint32_t)size;
    return start;
}

/* ---- Sending ---- */

static bool has_room(struct channel *channel, size_t size) {
    struct ring *out = &channel->out;
    if (out->available >= size)
        return true;
    uint32_t used = out->position - atomic_load(&out->shared->read);
    if (used > RING_BYTES)
        return mark_damaged(channel);
    out->available = RING_BYTES - used;
    return out->available >= size;
}

/* Each descriptor is a packet of its own, which is sent before its message. */
static enum channel_result make_room(struct channel *channel, size_t size,
                                     const struct outgoing *message) {
    if (!has_room(channel, size))
        return CHANNEL_FULL;
    if (!message->has_fd || send_with_fd(channel->files.socket, message->fd))
        return CHANNEL_SENT;
    return errno == EAGAIN ? CHANNEL_FULL : CHANNEL_FAILED;
}

static void write_message(struct ring *out, struct message_header header, struct iovec *pieces) {
    char *at = mempcpy(advance(out, bytes_for(header.size)), &header, sizeof header);
    for (size_t left = header.size, size; left > 0; left -= size, pieces++) {
        size = MIN(left, pieces->iov_len);
        if (size == 0)
            continue;
        at = mempcpy(at, pieces->iov_base, size);
        *pieces = (struct iovec){(char *)pieces->iov_base + size, pieces->iov_len - size};
    }
}

enum channel_result channel_send(struct channel *channel, struct request_name name,
                                 struct outgoing *message) {
    struct ring *out = &channel->out;
    size_t left = message->pieces[0].iov_len + message->pieces[1].iov_len;
    do {
        uint32_t size = (uint32_t)MIN(left, MAX_PAYLOAD_BYTES);
        size_t padding = bytes_for(size) > bytes_before_end(out) ? bytes_before_end(out) : 0;
        enum channel_result result = make_room(channel, padding + bytes_for(size), message);
        if (result == CHANNEL_FULL) {
            atomic_store(&out->shared->writer_needs_room, 1);
            result = make_room(channel, padding + bytes_for(size), message);
        }
        if (result != CHANNEL_SENT)
            return result;
        if (padding)
            memcpy(advance(out, padding), &(struct message_header){.type = MESSAGE_PADDING},
                   HEADER_BYTES);
        write_message(out, (struct message_header){message->type, message->has_fd, size, name},
                      message->pieces);
        atomic_store_explicit(&out->shared->written, out->position, memory_order_release);
        message->type = MESSAGE_MORE;
        message->has_fd = false;
        left -= size;
    } while (left > 0);
    return CHANNEL_SENT;
}

/* The addition orders the sends before the look at the flag, once for a whole batch. */
void channel_flush(struct channel *channel) {
    atomic_fetch_add(&channel->out.shared->written, 0);
    wake_peer_if_asked(channel, &channel->out.shared->reader_sleeps);
}

/* ---- Receiving ---- */

/* The fence keeps the compiler from reading the shared memory again in place of the copy. */
static void copy_once(void *to, const void *from, size_t size) {
    memcpy(to, from, size);
    atomic_signal_fence(memory_order_seq_cst);
}

bool channel_poll(struct channel *channel) {
    uint32_t used = atomic_load(&channel->in.shared->written) - channel->in.position;
    if (channel->is_damaged || used > RING_BYTES || used % HEADER_BYTES != 0)
        return mark_damaged(channel);
    channel->in.available = used;
    return used > 0;
}

static bool receive_fd(struct channel *channel, int *fd) {
    ssize_t count = receive_with_fd(channel->files.socket, &(char){0}, 1, fd);
    /* If the sender has died with packets unread, that is reported once, ahead of those it sent. */
    if (count < 0 && errno == ECONNRESET)
        receive_with_fd(channel->files.socket, &(char){0}, 1, fd);
    return *fd != NO_FD;
}

bool channel_take(struct channel *channel, struct message *message) {
    struct ring *in = &channel->in;
    while (in->available > 0 && !channel->is_damaged) {
        struct message_header header;
        copy_once(&header, in->shared->bytes + in->position % RING_BYTES, sizeof header);
        if (header.size > MAX_PAYLOAD_BYTES)
            return mark_damaged(channel);
        size_t size =
            header.type == MESSAGE_PADDING ? bytes_before_end(in) : bytes_for(header.size);
        if (size > in->available || size > bytes_before_end(in))
            return mark_damaged(channel);
        *message = (struct message){header.type, header.name, NO_FD, header.size,
                                    advance(in, size) + HEADER_BYTES};
        if (header.type != MESSAGE_PADDING)
            return !header.has_fd || receive_fd(channel, &message->fd) || mark_damaged(channel);
    }
    return false;
}

void channel_end_batch(struct channel *channel) {
    struct ring *in = &channel->in;
    atomic_store(&in->shared->read, in->position);
    wake_peer_if_asked(channel, &in->shared->writer_needs_room);
}

bool message_read(struct message *message, void *data, size_t size) {
    if (size > message->size)
        return false;
    copy_once(data, message->payload, size);
    message->payload += size;
    message->size -= size;
    return true;
}

bool channel_prepare_to_sleep(struct channel *channel) {
    struct shared_ring *shared = channel->in.shared;
    atomic_store(&shared->reader_sleeps, 1);
    if (atomic_load(&shared->written) == channel->in.position)
        return true;
    channel_stay_awake(channel);
    return false;
}

void channel_stay_awake(struct channel *channel) {
    atomic_store_explicit(&channel->in.shared->reader_sleeps, 0, memory_order_relaxed);
}

bool channel_wait(struct channel *channel, int timeout_ms) {
    struct epoll_event events[2];
    return epoll_wait(channel->files.own_epoll, events, 2, timeout_ms) == 1 && !events[0].data.u64;
}

int channel_also_watch(struct channel *channel, int fd) {
    struct epoll_event event = {.events = EPOLLIN, .data.u64 = 1};
    return epoll_ctl(channel->files.own_epoll, EPOLL_CTL_ADD, fd, &event) == 0 ? 0 : -errno;
}
