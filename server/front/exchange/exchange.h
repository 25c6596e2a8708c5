/* One request and its response, between a protocol and a generation. Only its loop may touch it.
 *
 * A protocol fills in the head, and adds the body as the upload wants it. When it is notified, it
 * looks at the exchange and sends what there is. Which generation answers, and whether the first
 * one crashed, is not its concern. */
#pragma once

#include "front/connection/connection.h"
#include "front/exchange/link.h"
#include "front/exchange/output.h"
#include "front/exchange/upload.h"

/* What has come of MESSAGE_RESPONSE. */
struct reply {
    struct response_message fixed;
    bool has_begun;
    char *strings; /* NULL if they are not kept */
    size_t strings_filled;
    uint64_t body_left; /* of a whole response; for a stream, its credit */
    uint64_t credited;  /* of `output.used` */
    bool said_blocked;
    bool is_over; /* nothing more of it is to come */
    struct labels labels;
    unsigned generation;
    pid_t pid;
};

struct exchange {
    struct connection *connection;
    struct front_loop *loop;
    struct arena arena;

    /* ---- For the protocol ---- */
    void (*notify)(struct exchange *exchange); /* NULL once it has finished */
    void *stream;                              /* the protocol's */
    struct request_head head;
    struct upload upload;
    bool owes_interim; /* send "100 Continue", and clear this */
    bool closes;       /* where the next HTTP/1 request would start is unknown */
    bool has_response; /* see exchange_is_answered */
    bool has_body;
    struct response_head response;
    struct output output;
    enum response_end end; /* 0 while more output may come; it can be set without a response */
    /* The protocol sets these. */
    bool is_responding;                 /* it has taken the head */
    uint64_t head_bytes, framing_bytes; /* that it has sent beside the output */

    /* ---- For this folder ---- */
    char id[REQUEST_ID_BYTES]; /* "" until it has begun */
    uint64_t number;
    int64_t begun_us;
    uint32_t earlier_requests;
    int references;
    bool is_busy; /* it counts in its connection's `busy` */
    bool is_logged;
    char outcome;      /* for the log, once the protocol has finished */
    int logged_status; /* in place of 499; or 0 */

    struct refusal refusal; /* if set, a generation only words the response */
    bool has_good_head, skips_hooks;
    struct refusal setback;  /* why the front cannot take the response that is coming */
    uint8_t crashes, deaths; /* of generations that had it and had not begun it */
    int64_t waiting_since_ms;

    struct list queue; /* in the loop's `waiting`, in its link's `outbox`, or in neither */
    struct link *link; /* or NULL */
    struct request_name name;
    bool is_sending; /* `outgoing` has not all gone */
    struct outgoing outgoing;
    union {
        struct body_message body;
        struct credit_message credit;
        int32_t status;
    } payload;
    struct buffer input; /* of a streamed body, while it is sent */
    bool is_parked;      /* the generation waits for the collected body */
    char *block;         /* of its link's area, for the body; or NULL */
    bool block_is_lent;  /* a module may be reading it, so it must not be used again */
    bool input_is_wanted, input_is_over;
    bool owes_cancel, owes_probe, was_probed;
    struct reply reply;

    struct exchange *next_spare;
    max_align_t memory[]; /* the start of the arena */
};

/* ---- For the protocol ---- */

/* Makes an exchange whose `stream` is that many zeroed bytes. NULL when memory runs out. */
struct exchange *exchange_new(struct connection *connection, size_t stream_bytes,
                              void (*notify)(struct exchange *exchange));

/* Call one of these once the head has been read, or found wanting. */
void exchange_begin(struct exchange *exchange);
void exchange_refuse_head(struct exchange *exchange, struct refusal refusal);

/* Call it after adding to the upload or ending it. */
void exchange_review(struct exchange *exchange);
/* For a client that has stopped sending, which looks the same as one that has left. */
void exchange_probe(struct exchange *exchange);

/* Whether the response's head may be sent. A body that is discarded is read to its end first. */
static inline bool exchange_is_answered(const struct exchange *exchange) {
    return exchange->has_response &&
           (exchange->upload.mode != UPLOAD_DISCARDED || exchange->upload.is_complete);
}

/* output_use, which also earns a stream its credit. */
void exchange_use_output(struct exchange *exchange, size_t size);

/* Enforces the timeouts of the body and of the wait for a generation. */
void exchange_sweep(struct exchange *exchange, int64_t now_ms);
/* Drops the response of a client that has read nothing for Timeout. */
void exchange_time_out(struct exchange *exchange);

/* The protocol is done, and is notified no more. `outcome` is as httpd's %X: '+' if the connection
 * is kept, '-' if it is closed, 'X' if the response is cut or there is none. */
void exchange_finish(struct exchange *exchange, char outcome);
/* After exchange_finish, once the protocol needs neither the arena nor its stream. */
void exchange_release(struct exchange *exchange);

/* ---- For this folder ---- */

void exchange_notify(struct exchange *exchange);
/* Has its link look at what it has to say. */
void exchange_tell_generation(struct exchange *exchange);
/* Ends its dealings with its generation. It may be freed, or offered to the next. */
void exchange_unlink(struct exchange *exchange);
/* Logs it, if its protocol and its generation have both said all that the log needs. */
void exchange_log_if_due(struct exchange *exchange);

/* Replaces the response with a refusal, or breaks it off if that is too late. Follow it with
 * exchange_unlink or exchange_review. */
void exchange_fail(struct exchange *exchange, struct refusal refusal);
/* Answers without a generation's hooks and error pages. The exchange has no link. */
void exchange_answer_bare(struct exchange *exchange, struct refusal refusal);

/* Frees the loop's spare exchanges beyond the first `kept`. */
void exchanges_trim(struct front_loop *loop, size_t kept);
