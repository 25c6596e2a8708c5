/* A non-blocking stream socket on a loop, incoming or outgoing. Its transport moves the bytes: TCP
 * at first, and TLS once tls.h has taken over. It knows no protocol. */
#pragma once

#include "loop/loop.h"

#include <sys/uio.h>

enum {
    READ_BYTES = 64 << 10,
    /* A loop's `scratch`, which all its sockets share, so that an idle one holds no buffer: one
     * read, and the most plaintext from that and from ciphertext that was kept. */
    SOCKET_SCRATCH_BYTES = 4 * READ_BYTES,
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

struct socket;

struct transport {
    /* Turns bytes from the kernel, of which there may be none, into bytes for the protocol. */
    struct input (*decode)(struct socket *socket, struct input raw);
    /* Like writev. `is_followed` says that more follows at once, or the end. */
    ssize_t (*send)(struct socket *socket, const struct iovec *pieces, int count, bool is_followed);
    /* Tells the peer that nothing more follows, unless the data was cut short. */
    void (*end)(struct socket *socket);
    void (*free)(struct socket *socket);
    bool sends_files; /* bytes may be written to the descriptor as they are */
};

struct socket_ops {
    /* Something has changed. `fresh` is in the loop's scratch memory. */
    void (*on_event)(struct socket *socket, struct input fresh);
    void (*on_closed)(struct socket *socket); /* its memory may now be freed */
};

struct socket {
    struct loop *loop;
    const struct socket_ops *ops;
    const struct transport *transport;
    void *state; /* the transport's */
    uv_poll_t poll;
    int fd;
    int last_unsent;     /* what the kernel held at the last look since `progress_ms`; or -1 */
    int64_t read_ms;     /* when bytes last came */
    int64_t progress_ms; /* while it is full: when the peer last took anything */
    uint8_t watched;     /* libuv's events */
    uint8_t holds;       /* that put the close off: its being open, and socket_pin */
    bool input_ended;    /* a half-close: the peer may well be waiting for its answer */
    bool is_broken;
    bool is_full;            /* write no more until an event has cleared this */
    bool decode_needs_room;  /* the transport must write before it can decode more */
    bool cannot_watch_reset; /* nothing more can be learnt by watching for a reset */
};

/* Takes `fd` if it succeeds. */
bool socket_open(struct socket *socket, struct loop *loop, const struct socket_ops *ops, int fd);
void socket_close(struct socket *socket);

/* Watches for room if the socket is full, for bytes if `reads`, and for a reset in any case. */
void socket_watch(struct socket *socket, bool reads);
/* Reads without waiting for an event. */
struct input socket_receive(struct socket *socket);

/* Returns how much was taken. The next call must begin with the rest. */
size_t socket_send(struct socket *socket, const struct iovec *pieces, int count, bool is_followed);
/* Notes the outcome of a write of `wanted` bytes: `count`, or an errno if it is negative. */
void socket_note_write(struct socket *socket, ssize_t count, size_t wanted, int error);
/* Lets the loop's other sockets have their turn, as if this one were full. */
void socket_yield(struct socket *socket);

/* Keeps the descriptor open, even past socket_close, while another thread writes to it. */
void socket_pin(struct socket *socket);
void socket_unpin(struct socket *socket);

/* Whether it is full, and the peer has taken nothing for that long. Call it in each sweep. */
bool socket_has_stalled(struct socket *socket, int64_t now_ms, int64_t timeout_ms);
/* How long ago the kernel last sent data, which it does as the peer makes room. Very long if that
 * is not known, as for a Unix socket. */
int64_t socket_quiet_ms(const struct socket *socket);
/* Whether the kernel holds bytes that the peer has yet to acknowledge. */
bool socket_is_sending(const struct socket *socket);

/* Ends our side. What is read afterwards is not decoded. */
void socket_shut(struct socket *socket);
/* Makes any close a TCP reset, also the kernel's close when the process dies. */
void socket_reset_on_close(struct socket *socket, bool resets);
