/* Runs the modules' collectors (Collect), each on a thread of its own. Only the main thread may
 * call these functions. */
#pragma once

#include "base/log_writer.h"
#include "servlet/loader/site.h"

struct collectors {
    struct collector_thread {
        const struct binding *binding;
        struct log_writer *log; /* or NULL */
        unsigned number;
        pthread_t thread;
        pthread_mutex_t lock;
        pthread_cond_t changed;
        bool must_stop, has_ended; /* under the lock */
    } * all;
    size_t count; /* of the collectors whose thread has started */

    /* For the config's log files from `first_log` on. */
    struct log_writer **logs;
    size_t first_log, log_count;
};

/* Borrows a descriptor for each of the collectors' log files. Returns 0 or -errno. Call
 * collectors_close_logs either way. */
int collectors_open_logs(struct collectors *collectors, const struct config *config,
                         const int *fds);
void collectors_close_logs(struct collectors *collectors);

void collectors_start(struct collectors *collectors, const struct site *site);

/* Has each collector take a last sample. False if one does not end in time; then free nothing. */
bool collectors_finish(struct collectors *collectors);
