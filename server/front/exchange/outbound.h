/* Sends a generation what the exchanges have to say. */
#pragma once

#include "front/exchange/exchange.h"

/* Goes as far as the ring has room. The serving link also gets the loop's waiting exchanges.
 * Returns how many requests have been offered. */
size_t outbound_flush(struct link *link);
