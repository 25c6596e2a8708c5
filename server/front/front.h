/* The front, as its main thread drives it. process.c runs it under a supervisor, and -X runs it
 * beside a generation. Each function returns once every loop has obeyed. */
#pragma once

#include "channel/channel.h"
#include "front/state.h"
#include "ipc/json.h"

struct front_main {
    /* The caller sets these, and leaves the rest zero. */
    int tickets; /* the borrowed file of TLS ticket keys; or -1 */
    /* Called when front_is_drained may have become true, or a generation has been lost. */
    void (*on_progress)(struct front_main *self);

    struct front front;
    struct front_config *current; /* NULL until the first switch */
    struct list old_configs;      /* that handshakes still use */
    enum front_mode mode;
    uv_async_t wake;
    uv_timer_t tick, deadline;
    int64_t stop_ms; /* when the connections are cut; 0 if that is not set */
    bool is_open;
};

/* Starts the loops. Call front_close afterwards, even on failure. */
bool front_open(struct front_main *self, uv_loop_t *uv, size_t loop_count,
                struct diagnostics *diag);

/* Links the loops to a generation. Takes a channel's files for each loop. */
bool front_connect(struct front_main *self, unsigned generation, pid_t pid,
                   const union channel_files *files, struct diagnostics *diag);
/* Sends new requests to that generation. Takes `setup`, which is that generation's config, unless
 * it is NULL since the front has that config already. */
void front_switch(struct front_main *self, unsigned generation, struct front_config *setup);
/* As links_give_up. */
void front_give_up(struct front_main *self, unsigned generation, bool has_ended);
/* No generation will serve again, so requests are refused instead of waiting. */
void front_expect_no_generation(struct front_main *self);

/* From FRONT_RETIRING on, the front accepts no more. A retiring front closes its idle connections
 * after GracefulShutdownTimeout, and lets the others finish. `kept` has the listeners that another
 * front goes on with, or is NULL. */
void front_set_mode(struct front_main *self, enum front_mode mode, const struct listeners *kept);
/* FRONT_STOPPING, and FRONT_CUTTING after GracefulShutdownTimeout. */
void front_stop(struct front_main *self);
bool front_is_drained(struct front_main *self);

/* The time of the last sweep of the loop that has gone longest without one. */
int64_t front_oldest_sweep_ms(struct front_main *self);
/* The front's part of the status report. */
json_t *front_report(struct front_main *self);

/* Call it once the front is drained. Its handles on `uv` are closed with that loop. */
void front_close(struct front_main *self);
