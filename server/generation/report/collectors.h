/* Runs the collectors, each on a thread of its own. These functions are the main thread's. */
#pragma once

#include "base/sink.h"
#include "servlet/loader/site.h"

struct collectors {
    struct collector_thread {
        const struct binding *binding;
        struct sink *log; /* or NULL */
        unsigned number;
        pthread_t thread;
        pthread_mutex_t lock;
        pthread_cond_t changed;
        bool must_stop, has_ended; /* under the lock */
    } * all;
    size_t count; /* of those that have a thread */
};

/* `logs` are as the config's. */
void collectors_start(struct collectors *collectors, const struct site *site, struct sink **logs);

/* Has each take its last sample. False if one does not end in time; nothing can be freed then. */
bool collectors_finish(struct collectors *collectors);
