/* An event loop on a thread of its own, and the connections that live on it. */
#pragma once

#include "net/busy_meter.h"
#include "net/network.h"

#include <uv.h>

enum {
    READ_BYTES = 64 << 10,
    PLAIN_BYTES = 3 * READ_BYTES, /* the most plaintext from a read and buffered ciphertext */
};

struct loop {
    struct network *network;
    size_t index;
    pthread_t thread;
    bool has_thread;

    /* The loop's thread only. */
    uv_loop_t uv;
    uv_timer_t sweep;
    uv_check_t after_poll;
    struct list connections;
    enum network_mode mode; /* the last mode that this loop has acted on */
    int64_t now_us;         /* when the current event was noticed */
    bool asks_to_give_up;   /* the network's flag, once this loop has acted on it */
    struct list streams;
    struct list due_sessions; /* that have something to send */
    uint64_t requests;
    struct busy_meter busy_meter;
    struct list batch; /* tasks not yet submitted, all for one executor */
    struct executor *batch_executor;
    size_t batch_size;
    struct exchange *spare_exchanges;
    struct list moving; /* connections that wait for room in the relay */
    uv_poll_t relay_room;
    bool relay_blocked;
    char *read_memory;  /* READ_BYTES, shared, so that an idle connection needs none */
    char *plain_memory; /* PLAIN_BYTES, likewise */

    /* Any thread. */
    _Atomic bool waits_to_move;
    _Atomic int64_t swept_ms;
    _Atomic int64_t load; /* connections, those still in the mailbox too */
    struct exchange *_Atomic returned_exchanges;
    uv_async_t wake;
    pthread_mutex_t mail_lock; /* guards these three */
    struct list mailbox;       /* connections that are new or come back */
    struct list notified;      /* streams whose async context has changed */
    bool ending;
};

/* These return 0 or a libuv error. After loop_init succeeds, call loop_end and then loop_free. */
int loop_init(struct loop *loop, struct network *network, size_t index);
int loop_start(struct loop *loop);
void loop_end(struct loop *loop);
void loop_free(struct loop *loop);

/* Any thread. */
void loop_wake(struct loop *loop);
void loop_post(struct loop *loop, struct list *mail);

/* Loop thread only. The tasks of one poll are submitted together, so they cost one wake-up. */
void loop_submit(struct loop *loop, struct executor *executor, struct task *task);
void loop_flush(struct loop *loop);
