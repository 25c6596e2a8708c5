/* Each centre's last good value, as RuntimeDir/centre-NAME. docs/operating/deploying.md has the format. */
#pragma once

#include "supervisor/state.h"

/* An offer with "time_ms" added, or NULL if there is none for that key. It logs what is wrong. */
json_t *keeping_recall(struct supervisor *supervisor, const char *name, const char *key);

/* Soon, and off the loop. An offer without a value removes the file. */
void keeping_store(struct supervisor *supervisor, const char *name, const char *key, json_t *offer,
                   int64_t time_ms);

void keeping_review(struct supervisor *supervisor);

/* Waits until all is stored. */
void keeping_finish(struct supervisor *supervisor);
