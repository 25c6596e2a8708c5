/* Writes the logs of CustomLog, a line for each response. */
#pragma once

#include "config/config.h"
#include "http/messages.h"

struct access_logs;

/* What is known of a request once it is over. */
struct access_entry {
    const struct request_head *request;
    const char *id;
    const struct host_config *host;
    unsigned local_port;
    const union address *peer, *connection_peer; /* which differ behind a proxy */
    const struct labels *labels;
    pid_t pid; /* of the process that has answered */
    int status;
    const struct headers *response_headers;
    int64_t begun_us, queue_us, run_us; /* the last two are -1 if no handler ran */
    uint64_t body_bytes, all_bytes;     /* that were sent */
    uint64_t earlier_requests;
    char connection_state; /* as httpd's %X: '+' kept, '-' closed, 'X' cut */
};

/* Only the main thread may call these. `fds` has a descriptor for each file of CustomLog, of which
 * they keep copies. */
/* NULL with errno set on failure. */
struct access_logs *access_logs_open(const struct config *config, const int *fds);
/* From now on, lines go to those files. */
void access_logs_reopen(struct access_logs *logs, const int *fds);

/* Does nothing for NULL. The lines that wait are still written. */
void access_logs_close(struct access_logs *logs);

/* Any thread. Never waits for a disk. */
void access_logs_write(struct access_logs *logs, const struct access_entry *entry);
