/* Sets the calling thread's scheduling policy, unless the operator has chosen one. */
#pragma once

#include <sched.h>
#include <unistd.h>

/* Makes the thread wait for its turn when it wakes, and not preempt the running thread. */
static inline void scheduling_never_preempt(void) {
    if (sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
}

/* Undoes scheduling_never_preempt, also in a thread that has inherited the policy. */
static inline void scheduling_reset(void) {
    if (sched_getscheduler(0) == SCHED_BATCH && sched_getscheduler(getpid()) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
}
