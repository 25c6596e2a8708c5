/* Players act as generations, for fuzz_generation.c: each has a generation's end of a channel to
 * front_rig.h's front. This file has their lives and the healthy ones; damage.h has the others. */
#pragma once

#include "clients.h"

enum {
    MAX_PLAYERS = 8,
    LANES = 2,
};

struct player {
    unsigned generation;
    bool is_damaged;
    bool has_failed; /* as the supervisor knows, which would therefore replace it */
    bool has_ended;
    struct channel channel;
    int doorbell; /* a damaged one's `peer_eventfd`, kept from the channel lest that block on it */

    /* A healthy one's. */
    struct job {
        enum {
            JOB_NONE,
            JOB_COLLECT,
            JOB_RESPOND
        } kind;
        struct request_name name;
        uint64_t unread; /* of the front's message */
        uint16_t refusal;
    } jobs[MAX_REQUESTS];
    bool is_sending;
    struct request_name name;
    struct outgoing outgoing;
    struct arena arena;
};

extern struct player players[MAX_PLAYERS];
extern unsigned player_count;

/* A reload, to a new player. */
void player_start(bool is_damaged);
/* Closes its end, as the end of its process would. */
void player_end(struct player *player);

/* The request that the player was last offered under that name; or NULL. */
struct request *player_find(const struct player *player, struct request_name name);
/* Returns whether the request may run. */
bool player_begin(struct player *player, struct request_name name);

/* A healthy player reads its ring, and answers one request. Returns whether it did anything. */
bool player_serve(struct player *player);
