/* The report's list of the old generations, each with the figures of the work that it still has. */
#pragma once

#include "supervisor/children/child.h"

/* `reporter` is the generation that the rest of the report is about, or NULL. */
static inline bool is_draining(const struct child *child, const struct child *reporter) {
    return child != reporter && child->stage >= CHILD_RETIRING && !child->ended;
}

/* `answers` has the status of those that have answered an inquiry. */
json_t *draining_describe(struct supervisor *supervisor, const struct child *reporter,
                          const json_t *answers);
