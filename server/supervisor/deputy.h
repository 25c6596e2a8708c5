/* A process that runs one line's module for the supervisor, which loads none: a courier for a
 * Notify line, or a follower for a ConfigCentre line. */
#pragma once

#include "supervisor/state.h"

struct deputy;

/* For a line of the current config. Takes `job`, an object for the process. */
struct deputy *deputy_start(struct supervisor *supervisor, const struct outlet *line, json_t *job);

/* The last that it has reported since the call before, for the caller to release; or NULL. */
json_t *deputy_take_news(struct deputy *deputy);

/* Returns its answer once it has ended, and NULL until then. It is ended if it outlasts its line's
 * timeout before its first news, or stays silent for `patience_ms` after any. */
const char *deputy_review(struct deputy *deputy, int64_t patience_ms, bool *is_ok);

int64_t deputy_age_ms(const struct deputy *deputy);

/* Ends it and the programs that it has started, if it is still under way. */
void deputy_free(struct deputy *deputy);
