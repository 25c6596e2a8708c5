/* Runs one real loop of the front, with clients on socket pairs. All runs on the calling thread, no
 * timer fires and the clock stands still, so an input always takes the same course. */
#pragma once

#include "front/exchange/link.h"
#include "fuzz.h"

/* ---- Any loop ---- */

struct stepper {
    struct loop *loop;
    struct loop_ops ops;
    const struct loop_ops *real_ops;
    bool would_sleep;
};

void stepper_attach(struct stepper *stepper, struct loop *loop);
/* Runs one turn. False if the loop's own thread would have slept in that turn's poll. */
bool stepper_turn(struct stepper *stepper);

/* Runs and finishes the tasks of that list. Returns whether there were any. */
bool run_tasks(struct list *tasks);

/* ---- The front ---- */

/* Call this once. */
struct front_loop *front_rig_open(const struct config *config);

/* Makes a channel to a new generation, which gets all new requests. Returns its end. */
union channel_files front_rig_switch(unsigned generation, size_t lane_count);

/* Returns the client's end of a new connection. */
int front_rig_connect(void);

/* As stepper_turn. */
bool front_rig_turn(void);
/* Does the work that waits for a disk thread. Returns whether there was any. */
bool front_rig_run_disk(void);
/* Moves the clock on, and sweeps. */
void front_rig_pass_time(int64_t ms);

/* No connection or request is left, and nothing is counted for any. */
void front_rig_require_empty(void);
