/* Writes log lines from a thread of its own, so that a slow or full disk delays nobody else. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sink;

/* Told on the sink's thread, at most once a second, that more lines were lost. `error` is the errno
 * of the failed write, or 0 if the lines came faster than they could be written. */
typedef void sink_loss_fn(const char *name, uint64_t lost_in_all, int error);

/* Borrows `fd` and `name`. NULL, with errno set, if the thread cannot start. */
struct sink *sink_open(int fd, const char *name, sink_loss_fn *on_loss);

/* Queues whole lines, or drops and counts them when 4 MiB are waiting. Any thread. */
void sink_write(struct sink *sink, const char *line, size_t size);

uint64_t sink_dropped(struct sink *sink);

/* Waits that long at most for what is queued. The rest stays queued. */
void sink_catch_up(struct sink *sink, int64_t patience_ms);

/* Waits up to two seconds for what is queued. If that is not enough it reports the rest as lost and
 * returns false. */
bool sink_flush(struct sink *sink);

/* Flushes and ends the thread; later lines are dropped. False if the disk hangs. */
bool sink_stop(struct sink *sink);

/* Stops and frees. Nobody may be writing. A sink whose disk hangs is left behind. */
void sink_close(struct sink *sink);
