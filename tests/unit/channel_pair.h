/* Both ends of a channel in one process, for the channel's suites. */
#pragma once

#include "channel/requests.h"

extern struct channel front, generation;

/* Both rings begin at `position`, which is a multiple of 16. */
void pair_open(uint32_t position);
void pair_close(void);

/* Whether that side's eventfd becomes readable in time. If so, it is cleared. Any thread. */
bool is_woken(struct channel *channel, int timeout_ms);

/* Bytes that differ with `number`, and are enough for three messages. Any thread. */
const char *payload_for(uint32_t number);
