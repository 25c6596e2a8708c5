/* Changes a task's state, and updates the lists and the counts to match. Nothing else does. */
#pragma once

#include "executor/admission.h"

void task_transition(struct admission *admission, struct task *task, enum task_state state);

static inline struct task *task_by_age(struct list *link) {
    return container_of(link, struct task, age_link);
}

static inline struct lane *lane_of(struct list *link) {
    return container_of(link, struct lane, waiting_link);
}
