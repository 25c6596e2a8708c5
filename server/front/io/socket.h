/* A non-blocking stream socket on a loop, incoming or outgoing. Its transport moves the bytes: TCP
 * at first, and TLS once tls.h has taken over. It knows no protocol. sending.h has the writing. */
#pragma once

#include "front/io/uring.h"

#include <sys/uio.h>

enum {
    READ_BYTES = 64 << 10,
    /* One read, and the plaintext from that and from the start of a record that came earlier. */
    SOCKET_SCRATCH_BYTES = 3 * READ_BYTES,
};

/* Bytes that wait to be used. */
struct input {
    const char *data;
    size_t size;
};

#define NO_INPUT ((struct input){"", 0})

static inline void input_use(struct input *input, size_t size) {
    input->data += size;
    input->size -= size;
}

/* What the sockets of one loop share, so that an idle one holds no buffer. See socket_set.h. */
struct socket_set {
    struct loop *loop;
    char *scratch;
    struct uring *uring; /* or NULL. The loop sets it before the first socket opens */
    /* Send queues: to go in this turn; held back, the oldest first; and unused. */
    struct list due, corked, spares;
    size_t spare_count;
    uv_timer_t uncork;
};

struct socket;

struct transport {
    /* Turns bytes from the kernel into bytes for the protocol. */
    struct input (*decode)(struct socket *socket, struct input raw);
    /* Queues all of the pieces, encoded. NULL if bytes go to the descriptor as they are. */
    void (*encode)(struct socket *socket, const struct iovec *pieces, int count);
    /* Tells the peer that nothing more follows, unless the data was cut short. */
    void (*end)(struct socket *socket);
    void (*free)(struct socket *socket);
};

struct socket_ops {
    /* Something has changed. `fresh` is in the set's scratch memory, or where `room` said. */
    void (*on_event)(struct socket *socket, struct input fresh);
    void (*on_closed)(struct socket *socket); /* its memory may now be freed */
    /* Where the next bytes belong, to spare them a copy; or nothing. */
    struct iovec (*room)(struct socket *socket);
};

struct socket {
    struct socket_set *set;
    const struct socket_ops *ops;
    const struct transport *transport; /* NULL once it is closed */
    void *state;                       /* the transport's */
    uv_poll_t *poll;                   /* NULL until libuv has to watch it */
    struct send_queue *queue;          /* NULL while the kernel has taken all */
    struct callback event;
    struct completion receiving;
    int fd;
    int last_unsent;     /* what the kernel held at the last look since `progress_ms`; or -1 */
    int64_t read_ms;     /* when bytes last came */
    int64_t progress_ms; /* while it is full: when the peer last took anything */
    enum __attribute__((packed)) {
        RECEIVE_NONE,
        RECEIVE_ACTIVE,
        RECEIVE_CANCELLED
    } receive;
    uint8_t watched; /* libuv's events */
    uint8_t holds;   /* that put the close off: its being open, a receive, and socket_pin */
    bool reads;      /* as socket_watch was last told */
    bool is_readable, avoids_uring;
    bool input_ended; /* a half-close: the peer may well be waiting for its answer */
    bool is_broken;
    bool is_full;            /* write no more until an event has cleared this */
    bool is_shut;            /* our side ends once the queue is empty */
    bool cannot_watch_reset; /* nothing more can be learnt by watching for a reset */
};

/* Takes `fd`. */
void socket_open(struct socket *socket, struct socket_set *set, const struct socket_ops *ops,
                 int fd);
/* What is queued is lost unless the kernel takes it at once. */
void socket_close(struct socket *socket);

/* Has `on_event` called before the next poll. */
static inline void socket_schedule(struct socket *socket) {
    loop_defer(socket->set->loop, &socket->event);
}

/* Watches for room if the socket is full, for bytes if `reads`, and for a reset in any case. */
void socket_watch(struct socket *socket, bool reads);
/* Reads without waiting for an event. */
struct input socket_receive(struct socket *socket);

/* Keeps the descriptor open, even past socket_close, while another thread writes to it. */
void socket_pin(struct socket *socket);
void socket_unpin(struct socket *socket);

/* Ends our side, after what is queued. What is read afterwards is not decoded. */
void socket_shut(struct socket *socket);
/* Makes any close a TCP reset, also the kernel's close when the process dies. */
void socket_reset_on_close(struct socket *socket, bool resets);
