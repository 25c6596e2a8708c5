/* All of a generation's dispatchers. Only the main thread may call these functions, unless a
 * comment says otherwise. */
#pragma once

#include "dispatch/state.h"

/* Call it once the site has started. */
void dispatch_open(struct dispatch *dispatch, struct site *site, void (*notify)(struct dispatch *));

/* Starts a dispatcher for each of that many channels, and takes their files. On failure, those
 * that have none are closed. */
bool dispatch_connect(struct dispatch *dispatch, const union channel_files *files, size_t count,
                      struct diagnostics *diag);

/* Frees the dispatchers of a front that has ended. Call it now and then. */
void dispatch_tidy(struct dispatch *dispatch);

void dispatch_set_mode(struct dispatch *dispatch, enum dispatch_mode mode);

/* Whether no request is left, and no front will send another. */
bool dispatch_is_drained(struct dispatch *dispatch);

/* Whether a request is paced: a module is streaming its response or reading its body, and that
 * makes progress. */
bool dispatch_has_paced_requests(struct dispatch *dispatch);

/* The time of the last sweep of the dispatcher that has gone longest without one. */
int64_t dispatch_oldest_sweep_ms(struct dispatch *dispatch);

int64_t dispatch_open_connections(struct dispatch *dispatch);

/* The CPU time that fronts have used since they were connected to this generation. */
int64_t dispatch_front_cpu_us(struct dispatch *dispatch);

/* Adds up what the fronts have counted for that lane. Returns its route, or NULL if that has had no
 * response. */
const char *dispatch_count(struct dispatch *dispatch, size_t lane, struct lane_counts *sum);

/* In the signal handler of a thread that has crashed: blames its request, if it has one. */
void dispatch_blame_this_thread(void);

/* Has every front take back the requests that have not begun. Call it before site_halt. */
void dispatch_report_crash(struct dispatch *dispatch);

/* Call it once the dispatch is drained, or was never used. Harmless if it was never opened. */
void dispatch_close(struct dispatch *dispatch);
