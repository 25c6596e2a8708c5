/* Carries messages between one loop of the front and one generation: a ring and an area each way in
 * shared memory, a socket pair for descriptors, and an eventfd to wake each side. It knows no HTTP,
 * and nothing about it is public or stored.
 *
 * A faulty module may write anywhere in the shared memory. So each side keeps its own positions in
 * private memory, copies what it reads before it checks it, and never waits or takes a lock.
 * Nonsense marks the channel as damaged, for good.
 *
 * On each side, one thread at a time may send and one may receive. */
#pragma once

#include "channel/area.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

enum {
    RING_BYTES = 512 << 10,         /* a power of two, since positions wrap around at 2^32 */
    MAX_PAYLOAD_BYTES = 64 << 10,   /* of one message */
    MAX_CHANNEL_REQUESTS = 1 << 18, /* at once; only the pages in use take memory */
    CHANNEL_FILES = 4,
};

/* Names a request within its channel. See requests.h. */
struct request_name {
    uint32_t index, serial;
};

enum {
    MESSAGE_MORE,                 /* more of the payload of that request's last message */
    MESSAGE_FIRST_TYPE,           /* the channel gives the types from here on no meaning */
    MESSAGE_PADDING = UINT16_MAX, /* fills the end of the ring, so that no payload wraps around */
};

/* ---- The shared memory. All zero is an empty channel. ---- */

/* Its payload follows it, padded to a multiple of this size. */
struct message_header {
    uint16_t type, has_fd;
    uint32_t size;
    struct request_name name;
};

struct shared_ring {
    alignas(64) _Atomic uint32_t written;
    alignas(64) _Atomic uint32_t read;
    /* A side sets its flag to ask for a wake-up, and the other side clears it. */
    alignas(64) _Atomic uint32_t reader_sleeps, writer_needs_room;
    alignas(64) char bytes[RING_BYTES];
};

struct shared_channel {
    struct shared_ring to_generation, to_front;
    alignas(64) _Atomic uint64_t crashes;                      /* see requests.h */
    alignas(64) _Atomic uint64_t claims[MAX_CHANNEL_REQUESTS]; /* by a request's index */
    alignas(64) char board[]; /* for figures that the two sides share */
};

/* ---- One side's end ---- */

/* What a side needs to open its end. */
union channel_files {
    struct {
        int memory, socket; /* the socket ends when the other side has closed */
        int own_epoll;      /* becomes readable for messages, or for room after CHANNEL_FULL */
        int peer_eventfd;   /* which the other side's `own_epoll` watches */
    };
    int each[CHANNEL_FILES];
};

struct ring {
    struct shared_ring *shared;
    uint32_t position;
    uint32_t available; /* bytes to read, or room to write, as last seen */
};

struct channel {
    struct shared_channel *shared;
    size_t board_bytes;
    union channel_files files;

    _Atomic bool is_damaged;

    struct ring out; /* only for the thread that sends */
    struct ring in;  /* only for the thread that receives */
    uint64_t crashes_seen;

    struct area own_area;
    const char *peer_area;
};

/* ---- Opening and closing. Those that return int give 0 or -errno. ---- */

/* Makes the descriptors of a new channel, for both sides. */
int channel_create(union channel_files *front, union channel_files *generation, size_t board_bytes);
void channel_files_close(union channel_files files);

/* Both take the descriptors even if they fail. */
int channel_open_front(struct channel *channel, union channel_files files);
int channel_open_generation(struct channel *channel, union channel_files files);
void channel_close(struct channel *channel);

/* ---- Sending ---- */

enum {
    OUTGOING_PIECES = 2
};

/* A message of any size. Past MAX_PAYLOAD_BYTES it goes on in messages of type MESSAGE_MORE. */
struct outgoing {
    uint16_t type;
    bool has_fd; /* if so, the other side gets a copy of `fd` */
    int fd;
    struct iovec pieces[OUTGOING_PIECES]; /* the payload */
};

enum channel_result {
    CHANNEL_SENT,
    CHANNEL_FULL,   /* call again with the same struct once own_epoll has been readable */
    CHANNEL_FAILED, /* the descriptor cannot be sent, and so nothing was; errno says why */
};

/* Sends as much as there is room for, and leaves the rest in `message`. */
enum channel_result channel_send(struct channel *channel, struct request_name name,
                                 struct outgoing *message);
/* Wakes the other side if it sleeps. Call it after a batch of sends, also after CHANNEL_FULL. Any
 * thread. */
void channel_flush(struct channel *channel);

/* ---- Receiving ---- */

struct message {
    uint16_t type;
    struct request_name name;
    int fd;      /* the caller's to close; or NO_FD or LOST_FD */
    size_t size; /* of what is left of the payload */
    /* In the ring, until the batch ends. The other side can change it at any time, so read
     * whatever is to be checked by message_read. */
    const char *payload;
};

/* Begins a batch with the messages that have come so far, which is one ring at most. Returns
 * whether there are any. */
bool channel_poll(struct channel *channel);
/* Takes the batch's next message. False at the batch's end, or if the channel is damaged. */
bool channel_take(struct channel *channel, struct message *message);
/* Gives the sender the room of the messages that have been taken. */
void channel_end_batch(struct channel *channel);

/* channel_take, which ends the batch after its last message. */
static inline bool channel_next(struct channel *channel, struct message *message) {
    if (channel_take(channel, message))
        return true;
    channel_end_batch(channel);
    return false;
}

/* Copies the next bytes of the payload. False if there are not that many. */
bool message_read(struct message *message, void *data, size_t size);

/* Call it before waiting for own_epoll. False if there are messages, so do not wait. */
bool channel_prepare_to_sleep(struct channel *channel);
/* Call it after waiting, to spare the other side a needless wake-up. */
void channel_stay_awake(struct channel *channel);
/* Waits for own_epoll, and clears its wake-up. Returns whether there was that and nothing else. */
bool channel_wait(struct channel *channel, int timeout_ms);
/* Has channel_wait also end while `fd` is readable. Returns 0 or -errno. */
int channel_also_watch(struct channel *channel, int fd);
