/* An asynchronous log writer. Each has its own thread, so a slow or full disk blocks no caller. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sink;

/* Called on the writer thread, at most once a second, when more lines have been lost. `error` is
 * the errno of the failed write, or 0 if the lines came faster than they could be written. */
typedef void sink_loss_fn(const char *name, uint64_t lost_in_all, int error);

/* Borrows `fd` and `name`. NULL, with errno set, if the thread cannot start. */
struct sink *sink_open(int fd, const char *name, sink_loss_fn *on_loss);

/* Queues whole lines, or drops and counts them when 4 MiB are waiting. Any thread. */
void sink_write(struct sink *sink, const char *line, size_t size);

uint64_t sink_dropped(struct sink *sink);

/* Waits up to `timeout_ms` for the queued lines to be written. The rest stay queued. */
void sink_catch_up(struct sink *sink, int64_t timeout_ms);

/* Waits up to two seconds for what is queued. If that is not enough it reports the rest as lost and
 * returns false. */
bool sink_flush(struct sink *sink);

/* Flushes and ends the thread; later lines are dropped. False if the disk hangs. */
bool sink_stop(struct sink *sink);

/* Stops and frees. No thread may still be writing. If the disk hangs, the sink is leaked. */
void sink_close(struct sink *sink);
