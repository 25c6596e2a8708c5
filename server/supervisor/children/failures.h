/* Explains how a child crashed, hung or died, and kills it if it does not exit by itself. */
#pragma once

#include "supervisor/children/child.h"

/* Reads each struct fault that the generation's signal handlers have sent. */
void failures_read_faults(struct child *child);

/* For a generation that has stopped taking requests without being told to. */
void failures_explain_early_drain(struct child *child);
/* For a generation in whose channel a front has found nonsense. Kills it. */
void failures_explain_damage(struct child *child);
/* A front has found the generation's channel closed. That is a failure unless it ends now. */
void failures_note_lost_channel(struct child *child);
/* Says nothing if the exit was expected, or is explained already. */
void failures_explain_exit(struct child *child, int status, int signal_number);

/* Call it every TICK_MS. Enforces StartTimeout, WatchdogTimeout and `kill_at_ms`. */
void failures_tick(struct child *child);
