/* QueuePolicy codel, for one lane: sheds a standing queue, but lets a short burst through. */
#pragma once

#include "executor/admission.h"

/* Call before a task starts to wait in the lane. */
void codel_note_wait(const struct admission *admission, struct lane *lane);
/* Call just before a task gets its permit. */
void codel_note_start(const struct admission *admission, const struct task *task);

/* Expires the tasks that have waited too long. Returns whether the newest task is to be served
 * first. Under another policy it does nothing. */
bool codel_shed(struct admission *admission, struct lane *lane);

/* The latest time at which codel_shed must be called again, allowing for tasks offered until
 * then. */
int64_t codel_due_us(struct admission *admission);
