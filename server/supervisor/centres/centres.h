/* Config centres: watches the key of each ConfigCentre line, and makes the key's value a layer of
 * the executors' settings. The rest of the supervisor includes only this header of the folder. */
#pragma once

#include "supervisor/settings/layers.h"
#include "supervisor/spawn/helper.h"

struct centres;

/* Borrows `layers` and the descriptor of RuntimeDir. */
struct centres *centres_new(struct layers *layers, int runtime_folder);
/* Ends the watcher processes, and waits until the last-good cache is written. */
void centres_free(struct centres *centres);

/* Before a new generation is told to serve: adds a centre for each new line of its config, with the
 * last good value from the cache if that is valid. */
void centres_prepare(struct centres *centres, struct base_config base);
/* After a deploy has succeeded: ends the watcher processes, so that they restart in `context`. */
void centres_commit(struct centres *centres, struct helper_context context);
/* The next review starts each watcher process anew. */
void centres_restart_watchers(struct centres *centres);
/* After a deploy has ended: drops the centres that the current config does not have. */
void centres_drop_unused(struct centres *centres);

/* Keeps the watcher processes running, or ends them, and collects the values that they report. */
void centres_review(struct centres *centres, bool is_stopping);

struct centre_result {
    json_t *changes;     /* if the value was applied, as in layers.h; the caller releases them */
    const char *refusal; /* if it was refused for a new reason; valid until the next call */
};

/* Applies or refuses one collected value, as a whole. False if no value waits. */
bool centres_apply_next(struct centres *centres, struct centre_result *result);
/* After another layer or the config has changed, a refused value may be valid. */
void centres_retry_refused(struct centres *centres);

/* How many centres are not connected. Adds a line on each to `causes`. */
int64_t centres_count_down(struct centres *centres, struct text *causes);
/* Whether the latest value of any centre is refused. */
bool centres_have_refusal(struct centres *centres);

/* For the status report: {NAME: {...}}. */
json_t *centres_describe(struct centres *centres);
