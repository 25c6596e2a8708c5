/* What a damaged player does. Each function takes its choices from a step of the input. */
#pragma once

#include "players.h"

/* A byte of 0 is the most ordinary choice, so most steps are nearly valid. */
struct step {
    uint8_t action, who, name;
    uint8_t a, b, c, d;
    uint8_t flaw, flaw_at, flaw_value; /* what is done to a message's bytes */
};

#define CHOOSE(choices, byte) ((choices)[(byte) % array_length(choices)])

/* Call this once. */
void damage_open(void);

void damage_read(struct player *player, struct step step);
void damage_begin(struct player *player, struct step step);
void damage_respond(struct player *player, struct step step);
void damage_send_body(struct player *player, struct step step);
void damage_send_other(struct player *player, struct step step);
void damage_crash(struct player *player, struct step step);
void damage_scribble(struct player *player, struct step step);
void damage_descriptor(struct player *player, struct step step);
