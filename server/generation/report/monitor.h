/* Watches the executors from the main thread: takes samples for the sizing advice, writes the
 * periodic log line, and finds handlers that have become stuck. */
#pragma once

#include "dispatch/dispatch.h"
#include "executor/advice.h"
#include "ipc/json.h"
#include "servlet/loader/site.h"

struct monitor {
    /* The caller sets this. It gets, and owns, a running_tasks_list of the newly stuck tasks. */
    void (*on_stuck)(json_t *requests);

    struct site *site;
    struct advisor *advisors;      /* indexed like config.executors */
    struct advice_sample *samples; /* likewise; the samples being taken */
    int64_t *stuck_seen;           /* likewise */
    int cpus;
    int64_t next_sample_ms, next_line_ms;
};

void monitor_open(struct monitor *monitor, struct site *site);
/* Harmless on a monitor that was never opened. */
void monitor_close(struct monitor *monitor);

/* Call this after each site_tick. Returns the most milliseconds until the next call. */
int64_t monitor_tick(struct monitor *monitor, struct dispatch *dispatch);
