/* One attempt to send a message, by a courier process. */
#pragma once

#include "supervisor/state.h"

struct delivery;

/* By that Notify line of the current config. Takes `notices`. */
struct delivery *delivery_start(struct supervisor *supervisor, size_t line, const char *id,
                                json_t *notices);

/* Keeps it to its timeout. Returns its answer once it is over, and NULL until then. */
const char *delivery_review(struct delivery *delivery, bool *is_delivered);

int64_t delivery_age_ms(const struct delivery *delivery);

/* Ends it and the programs that it has started, if it is still under way. */
void delivery_free(struct delivery *delivery);
