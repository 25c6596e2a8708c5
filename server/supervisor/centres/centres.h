/* The config centres' values: each is applied whole as its centre's layer, or refused. */
#pragma once

#include "supervisor/settings/layers.h"

/* For a generation that is about to serve: gives each line that is new its kept value, if that
 * fits. */
void centres_recall(struct supervisor *supervisor, struct basis basis);

/* After a generation has begun to serve on another config, or on new logs. */
void centres_adopt(struct supervisor *supervisor);

void centres_review(struct supervisor *supervisor);

/* For the status: {NAME: {...}}. */
json_t *centres_describe(struct supervisor *supervisor);

void centres_close(struct supervisor *supervisor);

/* Forgets those that only a failed candidate had. */
void centres_drop_unused(struct supervisor *supervisor);
