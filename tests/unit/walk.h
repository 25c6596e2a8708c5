/* What the two random walks share: the seeds, the choices, and the test's own record of each task.
 * A failure names its seed and step. EAGERD_SEED=N runs that seed alone and prints its steps. */
#pragma once

#include "check.h"
#include "model.h"

struct walk {
    int seed, step;
    uint64_t dice;
    struct model model;
    int64_t ended[MODEL_LANES][TASK_CANCELLED + 1]; /* the tasks whose slots have been freed */
};

extern struct walk walk;

/* Calls `run` for each seed from 1 on, with a new model that has random settings. */
void walk_seeds(int seeds, void (*run)(void));
/* Numbers the step. */
void walk_step(const char *what, int64_t detail);

/* Ends the test unless the condition holds. */
#define EXPECT(condition) ((condition) ? (void)0 : walk_fail(ORIGIN(#condition)))
_Noreturn void walk_fail(struct origin origin);

int roll(int sides);
/* Lane 0 floods, and lane 3 is rare. */
int random_lane(void);
/* -1 if no task is in that state. */
int random_slot(enum task_state state);
/* Changes about one in `odds` of the settings, but never QueuePolicy. */
void change_settings(struct executor_settings *settings, int odds);

/* Whether the counts are those of the record, in which each task is counted once. */
bool matches_record(const struct task_counts *counts, int lane);
void free_ended_slots(void);
