/* Tests when a loop stops preempting workers, by asking the kernel for the thread's policy. */
#include "check.h"
#include "loop/busy_meter.h"
#include "suite.h"

#include <pthread.h>

SUITE(.name = "busy_meter");

struct step {
    int64_t after_ms;
    uint64_t requests;
    int expected, policy;
};

/* Not on the main thread, whose policy stands for the operator's choice. */
static void *take_steps(void *argument) {
    struct busy_meter busy_meter = {0};
    int64_t now_us = 0;
    uint64_t requests = 0;
    for (struct step *step = argument; step->after_ms; step++) {
        busy_meter_update(&busy_meter, requests += step->requests, now_us += step->after_ms * 1000);
        step->policy = sched_getscheduler(0);
    }
    return NULL;
}

TEST(only_a_loop_under_heavy_load_waits_for_its_turn) {
    struct step steps[] = {{10, 299, SCHED_OTHER, 0},   {9, 300, SCHED_OTHER, 0},
                           {1, 0, SCHED_BATCH, 0},      {10, 5000, SCHED_BATCH, 0},
                           {250, 5000, SCHED_OTHER, 0}, {0}};
    int chosen = sched_getscheduler(0);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, take_steps, steps) == 0);
    pthread_join(thread, NULL);
    for (const struct step *step = steps; step->after_ms; step++)
        CHECK_INT(step->policy, chosen == SCHED_OTHER ? step->expected : chosen);
}
