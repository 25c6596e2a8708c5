/* Explains how a generation crashed, hung or died, and ends it if it does not end by itself. */
#pragma once

#include "supervisor/children/child.h"

/* Takes the reports that its signal handlers have sent. */
void failures_read_faults(struct child *child);

/* It has stopped taking requests without being told to. */
void failures_explain_early_drain(struct child *child);
/* Says nothing if the exit was due, or is explained already. */
void failures_explain_exit(struct child *child, int status, int signal_number);

/* Every TICK_MS: StartTimeout, WatchdogTimeout and the deadline for killing it. */
void failures_tick(struct child *child);
