/* The status report's list of draining generations, each with the work that it has left. */
#pragma once

#include "supervisor/children/child.h"

/* `reporter` is the generation that the rest of the report is about, or NULL. */
static inline bool is_draining(const struct child *child, const struct child *reporter) {
    return child != reporter && child->stage >= CHILD_RETIRING && !child->ended;
}

/* `answers` has the status of each generation that has answered the query. */
json_t *draining_describe(struct supervisor *supervisor, const struct child *reporter,
                          const json_t *answers);
