/* The main thread's watch over the executors: samples for the sizing advice, the periodic log line,
 * and handlers that have become stuck. */
#pragma once

#include "executor/advice.h"
#include "ipc/json.h"
#include "servlet/loader/site.h"

struct monitor {
    /* Set this. It takes the requests, described as by sightings.h, that have just become stuck. */
    void (*on_stuck)(json_t *requests);

    struct site *site;
    struct advisor *advisors;      /* as config.executors */
    struct advice_sample *samples; /* likewise; those that are being taken */
    int64_t *stuck_seen;           /* likewise */
    int cpus;
    int64_t next_sample_ms, next_line_ms;
};

void monitor_open(struct monitor *monitor, struct site *site);
/* Harmless on one that was never opened. */
void monitor_close(struct monitor *monitor);

/* After each site_tick. Returns the most milliseconds until the next call. */
int64_t monitor_tick(struct monitor *monitor, int64_t open_connections);
