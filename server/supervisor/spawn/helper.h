/* A process that runs one line's module for the supervisor, which loads none: a notifier process for a
 * Notify line, or a watcher process for a ConfigCentre line. */
#pragma once

#include "supervisor/state.h"

struct helper;

/* How it has ended. */
struct helper_outcome {
    const char *answer;
    bool is_ok;
    bool is_refused;        /* a message, perhaps for its content */
    int64_t extra_requests; /* that a notifier process has made before its last */
    int64_t retry_after_ms; /* the wait that the other side has asked for, within our bound */
};

/* For a line of the current config. Takes `job`, an object for the process. */
struct helper *helper_start(struct supervisor *supervisor, const struct plugin_config *line, json_t *job);

/* The last that it has reported since the call before, for the caller to release; or NULL. */
json_t *helper_take_news(struct helper *helper);

/* How often it has reported so far. */
int64_t helper_news_count(const struct helper *helper);

/* NULL until it has ended. It is ended if it outlasts its line's timeout before its first news, or
 * stays silent for `patience_ms` after any. */
const struct helper_outcome *helper_review(struct helper *helper, int64_t patience_ms);

int64_t helper_age_ms(const struct helper *helper);

/* Ends it and the programs that it has started, if it is still under way. */
void helper_free(struct helper *helper);
