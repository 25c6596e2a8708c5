/* How the kernel schedules the calling thread. A policy that the operator chose is left alone. */
#pragma once

#include <sched.h>
#include <unistd.h>

/* When it wakes, it leaves the CPU to whichever thread has it. */
static inline void scheduling_never_preempt(void) {
    if (sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
}

/* Undoes that, also for a thread that has inherited it from its creator. */
static inline void scheduling_reset(void) {
    if (sched_getscheduler(0) == SCHED_BATCH && sched_getscheduler(getpid()) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
}
