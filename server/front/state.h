/* The state that the front's parts share. The front owns every socket and runs no module's code. */
#pragma once

#include "config/config.h"
#include "front/io/acceptor.h"
#include "front/io/disk.h"
#include "front/io/socket.h"
#include "tls/contexts.h"

enum {
    FRAMES_BYTES = 128 << 10
};

/* The mode only ever moves down this list. */
enum front_mode {
    FRONT_SERVING,
    FRONT_ANNOUNCED, /* GracefulShutdownDelay: a connection ends with its next response */
    FRONT_RETIRING,  /* likewise, and another front accepts */
    FRONT_STOPPING,  /* idle connections end too */
    FRONT_CUTTING,   /* all connections end now */
};

/* A config with what the front has made of it. Constant while a loop has it. */
struct front_config {
    const struct config *config;
    unsigned serial;
    struct tls_contexts tls;
    struct access_logs *logs;
    struct host_address *bound_addresses; /* of each Listen */
    int64_t descriptor_limit;             /* the process's */
    int64_t descriptor_budget;            /* for connections and files */
    int64_t connection_limit;
    _Atomic int64_t handshakes; /* that still need it; any thread */

    /* Only the main thread uses these. */
    struct listeners *listeners; /* until the acceptor has them */
    struct document own_document;
    struct config own_config; /* unless `config` is borrowed */
    struct list link;
};

enum held_in {
    HELD_IN_MEMORY,
    HELD_IN_SPOOL,
    HELD_PLACES,
};

/* What one loop holds of unread responses, in one place. */
struct held {
    int64_t bytes;
    int64_t reviewed_ms;
    _Atomic int64_t being_read; /* of `bytes`, while the bound is passed; any loop may read it */
};

struct front_loop {
    struct loop loop;
    struct front *front;
    size_t index;
    struct disk disk;

    /* The loop's thread only. */
    struct socket_set sockets;
    struct front_config *setup; /* NULL until the first switch */
    const struct config *config;
    enum front_mode mode;
    bool expects_generation; /* if not, requests do not wait for one */
    struct list connections;
    struct list idle;                  /* connections without a request, the longest idle first */
    struct list links;                 /* to generations */
    struct link *serving;              /* where new requests go; or NULL */
    struct list waiting;               /* exchanges that have yet to be sent there */
    struct list borrowers;             /* outputs that point into a channel */
    uint64_t requests, swept_requests; /* so far; and at the last sweep */
    struct exchange *spare_exchanges;
    size_t spare_count;
    char *frames; /* FRAMES_BYTES, shared by its HTTP/2 sessions */
    /* See connection/budget.h. `holders` has the oldest first. */
    struct list holders, downloads;
    struct held held[HELD_PLACES];
    int64_t unreported_bytes, download_count;

    /* Any thread. */
    _Atomic int64_t load;          /* connections in memory, those in the mailbox too */
    _Atomic int64_t idle_since_ms; /* of the first in `idle` at the last look, or INT64_MAX */
    struct callback order, make_room, resume_accepting;
};

struct front {
    /* Constant while the loops run. */
    struct front_loop *loops;
    size_t loop_count;
    struct executor *disk_threads;

    struct acceptor acceptor; /* on the first loop */
    size_t next_loop;         /* likewise */

    /* Any thread. */
    _Atomic bool server_stops; /* and not only this front */
    _Atomic int64_t open_connections, accepted;
    _Atomic int64_t spooled_uploads, downloads, extra_downloads; /* each holds a descriptor */
    _Atomic int64_t buffered_bytes, spooled_bytes;               /* of responses */
    _Atomic int64_t granted_bytes, ungranted_bytes;              /* of bodies; see upload.h */
    _Atomic int64_t last_grant_ms;
    _Atomic bool has_first_upload;
    uv_async_t *wake_main;
    _Atomic unsigned damaged_generation, lost_generation; /* for the main thread to take; or 0 */
};

static inline struct front_loop *front_loop_of(struct loop *loop) {
    return container_of(loop, struct front_loop, loop);
}

static inline int64_t front_now_ms(const struct front_loop *loop) {
    return loop_now_ms(&loop->loop);
}

/* How much of the descriptor budget is left. */
static inline int64_t spare_descriptors(const struct front_loop *loop) {
    const struct front *front = loop->front;
    return loop->setup->descriptor_budget - front->open_connections - front->spooled_uploads -
           front->downloads;
}

/* Files may go a little beyond the budget, so that connections cannot leave them none. */
static inline bool has_descriptor_for_file(const struct front_loop *loop) {
    int64_t reserve = loop->setup->descriptor_budget / 16;
    return spare_descriptors(loop) >= -(reserve < 256 ? reserve : 256);
}
