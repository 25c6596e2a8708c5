/* What the front and a generation say to each other about a request, through a channel.
 *
 * The front sends MESSAGE_REQUEST. The generation is done with that name after the last byte of a
 * whole response, or MESSAGE_END, or MESSAGE_ABANDON. If a message says `lingers`, it is done after
 * the MESSAGE_RELEASE that follows. The front drops any later message.
 *
 * The structs have no bool, since a damaged generation could give one any value. */
#pragma once

#include "base/address.h"
#include "channel/channel.h"
#include "config/features/hosts/lookup.h"
#include "http/heads.h"
#include "http/status_codes.h"

enum message_type {
    /* ---- From the front ---- */
    MESSAGE_REQUEST = MESSAGE_FIRST_TYPE, /* request_message, its strings, and perhaps the body */
    MESSAGE_COLLECTED,                    /* body_message and the body, after MESSAGE_COLLECT */
    MESSAGE_INPUT,                        /* bytes of the body, after MESSAGE_WANT */
    MESSAGE_INPUT_END, /* an int32_t status, which is 0 if the body is whole; then the cause */
    MESSAGE_CREDIT,    /* credit_message */
    MESSAGE_PROBE,     /* the client has stopped sending, and only a write shows if it has left */
    MESSAGE_CANCEL,    /* the client has left; the generation still answers, for the log */
    MESSAGE_RETIRE,    /* with no name: no more requests follow, and no MESSAGE_COLLECTED */

    /* ---- From the generation ---- */
    MESSAGE_COLLECT,  /* an int64_t limit: collect the body, and then send it */
    MESSAGE_WANT,     /* an int64_t limit: send what has come of the body, or else its next bytes */
    MESSAGE_INTERIM,  /* answers MESSAGE_PROBE: send the client an interim response */
    MESSAGE_RESPONSE, /* response_message, its strings, and the body as far as it is in memory */
    MESSAGE_RANGE,    /* range_message: the body goes on with bytes of the response's file */
    MESSAGE_END,      /* end_message: ends a streamed response, or breaks a whole one off */
    MESSAGE_RELEASE,
    MESSAGE_ABANDON, /* the generation's time is up, and it will not answer */
};

enum {
    STREAM_WINDOW_BYTES = 256 << 10, /* of a streamed response, before any MESSAGE_CREDIT */
    MAX_STRINGS_BYTES = 16 << 20,
};

/* A body in a file comes with its descriptor and no bytes. A body in the front's area has no bytes
 * either, and stays there until the generation is done with the request. A NUL follows both. */
struct body_message {
    uint64_t size;
    uint64_t block; /* its name in the area, or 0 */
};

/* Its strings, each between its uint32_t size and a NUL: the id, the method, the target, the
 * protocol, the path, the cause of the refusal, and each header's name and value. An empty string
 * stands for NULL. */
struct request_message {
    uint64_t number, declared_size;

    struct body_message body; /* with REQUEST_IS_WHOLE */
    union address peer;
    struct host_key host_key;
    uint32_t handshake_host; /* an index into config.hosts + 1; 0 without TLS */
    uint32_t query_offset;   /* in the target; 0 if there is no query */
    uint32_t header_count, strings_size;
    uint16_t refusal; /* if not 0, the generation only words the response for this status */
    uint16_t flags;
};

enum {
    REQUEST_IS_WHOLE = 1 << 0, /* else the body has yet to come */
    REQUEST_IS_SECURE = 1 << 1,
    REQUEST_FROM_OWN_ADDRESS = 1 << 2,
    REQUEST_HAS_EXTENSION_METHOD = 1 << 3,
    REQUEST_EXPECTS_CONTINUE = 1 << 4,
    REQUEST_HAS_GOOD_HEAD = 1 << 5, /* so even a refusal gets the settings of its location */
    REQUEST_SKIPS_HOOKS = 1 << 6,   /* since one has crashed on it */
    REQUEST_SERVER_STOPS = 1 << 7,  /* the generation may have yet to hear it from the supervisor */
};

struct credit_message {
    uint32_t bytes;      /* that the generation may send further */
    uint32_t is_blocked; /* the client is not taking what the front holds */
};

/* Its strings, in the same form: with RESPONSE_HAS_LABELS the route, its module, the executor and
 * the user; then each header's name and value. */
struct response_message {
    uint64_t body_size;
    uint64_t
        block; /* the body's name in the generation's area, or 0. It lasts as the message does */
    int64_t queue_us, run_us; /* -1 if no handler has run */
    int64_t limit;            /* on the request's body, with RESPONSE_AWAITS_BODY */
    union address peer;       /* as a module may have set it */
    uint32_t lane;            /* the route's index on the board, where 0 is for no route */
    uint32_t header_count, strings_size;
    uint16_t status, flags;
};

enum {
    RESPONSE_IS_STREAMED = 1 << 0,
    RESPONSE_IS_FINALIZED = 1 << 1,
    RESPONSE_IS_UNANSWERED = 1 << 2, /* the status is only for the log */
    RESPONSE_IS_SPOOLED = 1 << 3,    /* its file is in SpoolDir */
    RESPONSE_CLOSES = 1 << 4,        /* an HTTP/1 connection ends after it */
    RESPONSE_AWAITS_BODY = 1 << 5,   /* the request's body is read and dropped first */
    RESPONSE_HAS_LABELS = 1 << 6,
    RESPONSE_LINGERS = 1 << 7, /* the module still has the request */
};

struct range_message {
    uint64_t offset, size;
};

enum response_end {
    END_WHOLE = 1,
    END_FAILED,  /* what has come is still sent */
    END_DROPPED, /* what has come is not sent */
};

struct end_message {
    int64_t run_us; /* or -1 */
    uint32_t end, lingers;
};

/* ---- The board. The front's loop writes all but `is_cut`, and the generation reads it. ---- */

enum {
    CLASS_UNANSWERED = 0,
    FIRST_CLASS = 2, /* 2xx */
    LAST_CLASS = 5,
};

struct board {
    _Atomic int64_t open_connections, buffered_bytes; /* of the whole front */
    _Atomic int64_t cpu_us; /* that the front has used beside this generation; on one board only */
    _Atomic int is_cut; /* set before the generation shuts the channel at the end of its drain */
    alignas(64) struct lane_counts { _Atomic int64_t by_class[LAST_CLASS + 1], bytes; } lanes[];
};

static inline size_t board_bytes(size_t lane_count) {
    return sizeof(struct board) + lane_count * sizeof(struct lane_counts);
}

static inline struct board *board_of(const struct channel *channel) {
    return (void *)channel->shared->board;
}

/* ---- Heads as strings ---- */

/* What is logged about a request beside its heads. Each may be NULL. */
struct labels {
    const char *route, *module, *executor, *user;
};

/* The front sets the rest of `fixed`. Returns it with the strings, in the head's arena; or a NULL
 * base when memory runs out. */
struct iovec request_pack(struct request_message *fixed, const struct request_head *head,
                          const char *id, const char *cause);
/* The strings stay in use. The head's arena must be set. False if they are nonsense, or with
 * ENOMEM in errno. */
bool request_unpack(const struct request_message *fixed, const char *strings,
                    struct request_head *head, const char **id, const char **cause);

/* Likewise. `labels` may be NULL. */
struct iovec response_pack(struct response_message *fixed, const struct headers *headers,
                           const struct labels *labels, struct arena *arena);
/* Refuses whatever could make a client misread where the response ends. */
bool response_unpack(const struct response_message *fixed, const char *strings,
                     struct response_head *head, struct labels *labels, struct arena *arena);
