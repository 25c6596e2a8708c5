/* The last-good cache: each centre's last good value, in RuntimeDir/centre-NAME. The format is in
 * docs/operating/deploying.md. */
#pragma once

#include "ipc/json.h"

#include <pthread.h>

/* Set `folder`, and zero the rest. */
struct last_good_cache {
    int folder;      /* RuntimeDir */
    json_t *waiting; /* {NAME: the file's text, or null to remove the file}; or NULL */
    /* The same, being written. While it is not NULL, the thread owns it and `is_failing`. */
    json_t *batch;
    bool is_failing; /* a write has failed, and that has been logged */
    int64_t retry_at_ms;
    pthread_t thread;
    _Atomic bool is_done;
};

/* The value, as in ipc/centre_message.h with "time_ms" added; or NULL if there is none for that
 * key. Logs why a file cannot be used. */
json_t *last_good_load(struct last_good_cache *cache, const char *name, const char *key);

/* Queues the write for a thread. If `offer` has no value, the file is removed. */
void last_good_store(struct last_good_cache *cache, const char *name, const char *key,
                     json_t *centre_message, int64_t time_ms);

/* Starts the queued writes, and retries those that have failed. */
void last_good_review(struct last_good_cache *cache);

/* Blocks until every queued write has been tried. */
void last_good_flush(struct last_good_cache *cache);
