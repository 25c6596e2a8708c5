/* A client's connection: a socket, and the protocol that is spoken on it. Only its loop may call
 * these functions, unless a comment says otherwise. */
#pragma once

#include "base/buffer.h"
#include "front/io/sending.h"
#include "front/state.h"

struct connection;

/* Each function may change the connection's protocol, or set `is_closing`. */
struct protocol {
    /* Does all that can be done now, and uses what it can of the input. */
    void (*step)(struct connection *connection, struct input *input);
    /* Enforces the timeouts. Returns whether a step is needed. */
    bool (*sweep)(struct connection *connection, int64_t now_ms);
    /* Frees the protocol's state. */
    void (*close)(struct connection *connection);
    /* Optional. Where the next bytes of the input belong; or nothing. */
    struct iovec (*room)(struct connection *connection);
};

/* What a connection's addresses and its SNI mean under one config. */
struct host_choice {
    unsigned config_serial;
    struct host_key key;
    uint32_t handshake_host; /* an index into config.hosts + 1; 0 without TLS */
    bool from_own_address;
    bool is_unlisted; /* no Listen line has its address and protocol any longer */
};

struct connection {
    struct socket socket;
    struct front_loop *loop;
    const struct protocol *protocol; /* NULL once it is closed */
    void *state;                     /* the protocol's */
    struct list link, idle;
    struct queue_holder *holder; /* NULL until its socket has been full with a queue */
    struct buffer input;         /* read but not yet used */
    union address peer, own;     /* `own` is zero until a config needs it */
    struct host_choice host;
    int64_t since_ms;        /* when the protocol's present wait began */
    unsigned accepted_under; /* a config's serial */
    uint32_t served;         /* requests that have begun */
    uint32_t references;     /* its socket, and its exchanges, which can outlast that */
    uint32_t busy;           /* exchanges that have begun, and that it or a generation still has */
    uint8_t blank_lines;     /* skipped before an HTTP/1 request */
    bool is_secure;
    bool needs_input;       /* read on, however much is unused */
    bool must_leave;        /* it was idle, and is to make room for another */
    bool sends_as_it_reads; /* as an HTTP/2 client does */
    bool is_closing;
};

/* Any thread. Has the loop open the connection with that protocol. `config_serial` is of the config
 * whose listener has accepted it. Takes `fd`, unless memory runs out. */
bool connection_start(struct front_loop *loop, int fd, const union address *peer, bool is_secure,
                      unsigned config_serial, const struct protocol *protocol);
void connection_release(struct connection *connection);

/* Has the protocol take a step before the next poll. */
static inline void connection_schedule(struct connection *connection) {
    socket_schedule(&connection->socket);
}

/* Reads and takes a step now, so that a request in the socket is not taken for idleness. The
 * connection may be closed afterwards. */
void connection_look(struct connection *connection);

/* Brings `host` up to date with the loop's config. */
void connection_choose_host(struct connection *connection);

static inline const struct host_choice *connection_host(struct connection *connection) {
    if (connection->host.config_serial != connection->loop->setup->serial)
        connection_choose_host(connection);
    return &connection->host;
}

void connection_log(const struct connection *connection, const char *what, const char *cause);

/* ---- Idling ---- */

/* Starts the wait for a request, or ends it. */
static inline void connection_set_idle(struct connection *connection, bool is_idle) {
    list_remove(&connection->idle);
    connection->since_ms = front_now_ms(connection->loop);
    if (is_idle)
        list_append(&connection->loop->idle, &connection->idle);
}

/* Whether the wait for a request has lasted too long. */
bool connection_has_idled(const struct connection *connection, int64_t now_ms);
/* How long a stage of RequestReadTimeout may take, once that many bytes have come. */
int64_t read_allowance_ms(const struct read_timeout *stage, uint64_t bytes);

/* ---- Ending. The protocol must have freed its state. ---- */

/* Ends our side, and reads on until the client has ended its own. A close with input unread would
 * be a reset, which destroys what the client has yet to read. */
void connection_linger(struct connection *connection);
/* Closes in good order, once the kernel has taken the queue. What the kernel still holds is lost if
 * the client sends more. */
void connection_end_now(struct connection *connection);
/* The same, but it lingers while the kernel is still sending. */
void connection_end(struct connection *connection);
/* Closes with a reset, so that the kernel stops trying to send what it holds. The protocol may
 * still have its state. */
void connection_reset(struct connection *connection);
