/* The loops and the acceptor of one serving process. Only the main thread may call these functions,
 * unless a comment says otherwise. */
#pragma once

#include "http/access_log.h"
#include "servlet/loader/site.h"

/* The mode only ever moves down this list. */
enum network_mode {
    MODE_SERVING,
    MODE_RETIRING, /* accepts no more, and hands each connection over once it is between requests */
    MODE_STOPPING, /* accepts no more, and closes each connection once it is between requests */
    MODE_CUTTING,  /* closes every connection as soon as no handler has it */
};

/* All is borrowed, except that the network closes the listeners and the relay's receiving end. */
struct network_inputs {
    struct site *site;
    struct access_logs *logs;
    const int *listeners;
    const char *listener_kinds;     /* a letter for each: 's' if it is secure */
    const struct tls_contexts *tls; /* needed if any listener is secure */
    size_t listener_count;
    int relay_send, relay_receive; /* -1 without a supervisor */
    int64_t expected_connections;  /* from the previous generation's handover */
    /* Called on any thread when network_is_drained may have become true. */
    void (*notify)(void *argument);
    void *argument;
};

struct network {
    struct network_inputs inputs;
    const struct config *config;
    struct loop *loops;
    size_t loop_count;
    struct acceptor *acceptor;
    _Atomic enum network_mode mode;
    _Atomic int64_t open_connections, accepted;
    _Atomic int64_t detached_exchanges; /* detached requests and HTTP/2 streams */
    int64_t descriptor_budget;          /* for connections and spool files; constant once started */
    int64_t connection_limit;           /* constant once started */
    _Atomic bool asks_to_give_up;       /* handlers that start from now on are asked to give up */
    _Atomic bool
        empties_backlogs;     /* set before the mode, if a listener is about to close for good */
    _Atomic bool has_crashed; /* set before the mode */
    _Atomic bool accepting;   /* the listeners are open */
    _Atomic bool paused;      /* the acceptor waits for a connection to close */
};

/* Serves from now on. Call network_close afterwards, even on failure. */
bool network_start(struct network *network, const struct network_inputs *inputs,
                   struct diagnostics *diag);

void network_set_mode(struct network *network, enum network_mode mode);
void network_ask_to_give_up(struct network *network);
bool network_is_drained(struct network *network);

/* Whether connections wait for room in the relay. */
bool network_waits_to_move(struct network *network);

/* The time of the last sweep of the loop that has gone longest without one. */
int64_t network_oldest_sweep_ms(struct network *network);

/* How much of the descriptor budget is left. Any thread. */
static inline int64_t network_spare_descriptors(struct network *network) {
    return network->descriptor_budget - network->open_connections -
           network->inputs.site->bodies.open_files;
}

/* Spool files and connections that are handed over may go a little beyond the budget. */
static inline bool network_has_reserve(struct network *network) {
    int64_t reserve = network->descriptor_budget / 16;
    return network_spare_descriptors(network) >= -(reserve < 256 ? reserve : 256);
}

/* Any thread. */
static inline void network_release_detached(struct network *network) {
    if (--network->detached_exchanges == 0 && network->mode != MODE_SERVING)
        network->inputs.notify(network->inputs.argument);
}

/* Call this after the drain, once the executors' threads have ended: they post to the loops. */
void network_close(struct network *network);
