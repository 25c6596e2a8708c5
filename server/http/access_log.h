/* Writes the logs of CustomLog, a line for each response. The collectors' logs are opened here
 * too. */
#pragma once

#include "base/log_writer.h"
#include "servlet/request/request.h"

struct access_logs {
    struct log_writer **writers; /* indexed like config.logs */
    size_t log_writer_count;
    size_t count; /* of CustomLog lines, in all hosts */
    pid_t pid;
};

/* What the protocol knows beyond the request. */
struct access_entry {
    const struct eg_request *request;
    const struct response *response;
    int64_t begun_us, queue_us, run_us; /* the last two are -1 if no handler ran */
    uint64_t body_bytes, all_bytes;     /* that were sent */
    uint64_t earlier_requests;
    char connection_state; /* as httpd's %X: '+' kept, '-' closed, 'X' cut */
};

/* Borrows a descriptor for each of the config's logs. Returns 0 or -errno. Call access_logs_close
 * afterwards, even on failure. */
int access_logs_open(struct access_logs *logs, const struct config *config, const int *fds);
void access_logs_flush(struct access_logs *logs);
void access_logs_close(struct access_logs *logs);

/* Writes to the logs of the request's host, which must be set. Any thread; never waits for a
 * disk. */
void access_logs_write(struct access_logs *logs, const struct access_entry *entry);
