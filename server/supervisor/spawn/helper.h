/* A process that runs a plugin's module for the supervisor, which never loads a module itself: a
 * notifier process for a Notify line, or a watcher process for a ConfigCentre line. */
#pragma once

#include "supervisor/snapshot/snapshot.h"

#include <uv.h>

struct helper;

/* What helper processes are started with. Borrowed, and valid until the next deploy succeeds. */
struct helper_context {
    uv_async_t *wake; /* on the supervisor's loop; signalled when a helper reports or exits */
    struct snapshot *snapshot;
    int error_log;
};

struct helper_outcome {
    const char *answer;
    bool is_ok;
    bool is_refused;        /* the receiver has refused the message, perhaps for its content */
    int64_t extra_requests; /* that a notifier process has made before its last request */
    int64_t retry_after_ms; /* the wait that the other side has asked for, capped */
};

/* `line` belongs to the context's snapshot. Takes `job`, the object that the process is sent. Never
 * NULL: a failure to start is an outcome like any other. */
struct helper *helper_start(const struct helper_context *context, const struct plugin_config *line,
                            json_t *job);

/* The latest value that a watcher process has reported since the last call, or NULL. The caller
 * releases it. */
json_t *helper_take_value(struct helper *helper);
int64_t helper_report_count(const struct helper *helper);

/* NULL until the process has ended. Kills it if its first report takes longer than the line's
 * timeout, or a later report longer than `max_silence_ms`. */
const struct helper_outcome *helper_review(struct helper *helper, int64_t max_silence_ms);

int64_t helper_age_ms(const struct helper *helper);

/* Kills the process, if it still runs, and the programs that it has started. */
void helper_free(struct helper *helper);
