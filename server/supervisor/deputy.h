/* A process that runs one line's module for the supervisor, which loads none: a courier for a
 * Notify line, or a follower for a ConfigCentre line. */
#pragma once

#include "supervisor/state.h"

struct deputy;

/* How it has ended. */
struct deputy_outcome {
    const char *answer;
    bool is_ok;
    bool is_refused;        /* a message, perhaps for its content */
    int64_t extra_requests; /* that a courier has made before its last */
    int64_t retry_after_ms; /* the wait that the other side has asked for, within our bound */
};

/* For a line of the current config. Takes `job`, an object for the process. */
struct deputy *deputy_start(struct supervisor *supervisor, const struct outlet *line, json_t *job);

/* The last that it has reported since the call before, for the caller to release; or NULL. */
json_t *deputy_take_news(struct deputy *deputy);

/* How often it has reported so far. */
int64_t deputy_news_count(const struct deputy *deputy);

/* NULL until it has ended. It is ended if it outlasts its line's timeout before its first news, or
 * stays silent for `patience_ms` after any. */
const struct deputy_outcome *deputy_review(struct deputy *deputy, int64_t patience_ms);

int64_t deputy_age_ms(const struct deputy *deputy);

/* Ends it and the programs that it has started, if it is still under way. */
void deputy_free(struct deputy *deputy);
