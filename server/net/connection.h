/* A client's connection. Only its loop may call these functions, unless a comment says
 * otherwise. */
#pragma once

#include "base/buffer.h"
#include "net/loop.h"
#include "net/ownership.h"
#include "net/relay.h"

enum connection_state {
    CONN_HANDSHAKE,
    CONN_SESSION, /* of HTTP/2 */
    CONN_IDLE,    /* before or between requests */
    CONN_HEAD,
    CONN_ADMITTED, /* the providers have granted access; the body is still unread */
    CONN_BODY,
    CONN_SPOOLING,
    CONN_HANDLING,
    CONN_UNSTARTED, /* a crash came before its handler began */
    CONN_OVERDUE,   /* its handler has passed RunTimeout */
    CONN_OPENING,   /* its handler has opened an async context */
    CONN_STREAMING, /* the loop serves that async context */
    CONN_WRITING,
    CONN_DOWNLOADING, /* the head has left, and a file follows */
    CONN_MOVING,      /* to the next generation */
    CONN_LINGERING,   /* our side is shut; reading on keeps a reset from destroying the response */
    CONN_CLOSING,
};

struct connection {
    /* Constant. */
    struct loop *loop;
    int fd;
    union address peer;
    struct host_key host_key;
    bool from_own_address;
    bool is_secure;    /* cleared for plain HTTP on a TLS port */
    bool is_h2_stream; /* a stream of an HTTP/2 session, with no socket */

    ownership owner;
    struct list mail; /* under the mailbox's lock; while HELD, in the loop's `moving` */

    /* Only the current owner may touch these; see ownership.h. */
    enum connection_state state;
    uint32_t served;
    int64_t since_ms; /* when the state was entered, or a write last made progress */
    struct exchange *exchange;

    /* Only the loop may touch these, even while the connection is lent. */
    uv_poll_t poll;
    struct tls_connection *tls; /* made at the first byte; mostly for the owner only */
    struct session *session;
    struct list link;
    struct buffer input; /* read but not yet used; a head stays here until it is whole */
    int64_t read_ms;
    struct exchange *lent; /* safe to follow only while the connection is RECALLED */
    uint8_t watched;       /* libuv's events */
    uint8_t blank_lines;   /* skipped before the next request */
    uint8_t begun_this_turn;
    bool registered;         /* with libuv, and in the loop's list */
    bool was_handed_over;    /* by an earlier generation, with the start of a request */
    bool input_ended;        /* a half-close: the client may well be waiting for its answer */
    bool broken;             /* a reset, or a cut */
    bool has_room;           /* the last event said that the socket is writable */
    bool was_session;        /* of HTTP/2, so its client sends frames as it reads */
    bool cannot_watch_reset; /* nothing more can be learnt by watching for a reset */
};

/* Bytes that wait to be used. */
struct input {
    const char *data;
    size_t size;
};

static inline void input_use(struct input *input, size_t size) {
    input->data += size;
    input->size -= size;
}

/* Sets the state, and restarts its timeout. */
static inline void connection_enter(struct connection *connection, enum connection_state state) {
    connection->state = state;
    connection->since_ms = connection->loop->now_us / 1000;
}

/* Any thread. Counts the connection as open; NULL when memory runs out. Pass it to
 * connection_arrive, or post it. */
struct connection *connection_new(struct loop *loop, int fd,
                                  const struct handover_state *handover_state, bool is_secure);

/* Adds to the loop a connection that is new, or that a worker has given back. */
void connection_arrive(struct connection *connection);

/* Does all that can be done now. The connection may be closed or lent afterwards. */
void connection_advance(struct connection *connection);

void connection_obey_mode(struct connection *connection);

/* Hands the connection to a task of its exchange. */
void connection_lend(struct connection *connection, struct executor *executor, struct task *task,
                     enum connection_state state);
/* For the thread that was lent the connection. It must not touch either argument afterwards. */
void connection_give_back(struct connection *connection, struct exchange *exchange);

/* ---- connection_end.c ---- */

/* Sets an idle connection to CLOSING, or first to LINGERING if the kernel is still sending. */
void connection_end_idle(struct connection *connection);

/* Closes the connection once the client has ended its side. Do not use this for an HTTP/1 response
 * that is cut short, which could then look whole. */
void connection_end_after_client(struct connection *connection);

/* Whether the kernel holds bytes that the client has yet to acknowledge. */
bool connection_is_sending(const struct connection *connection);

/* Ends our side, and reads on until the client has ended its own. */
void connection_linger(struct connection *connection);

/* Makes any close a TCP reset, also the kernel's close when the process dies. */
void connection_reset_on_close(struct connection *connection, bool resets);

/* Closes the connection with a reset, so that the kernel stops trying to send what it holds. */
void connection_reset(struct connection *connection);
