/* An asynchronous log writer. A thread does the writing, so a slow or full disk blocks no caller.
 * Writers whose files stall together anyway can share one thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct log_writer;

/* Called on the writer thread, at most once a second, when more lines have been lost. `error` is
 * the errno of the failed write, or 0 if the lines came faster than they could be written. */
typedef void log_writer_loss_fn(const char *name, uint64_t lost_in_all, int error);

/* Borrows `fd` and `name`. The writer shares the thread of `sibling`, which must not have been
 * stopped; or starts one if that is NULL. NULL, with errno set, if the thread cannot start. */
struct log_writer *log_writer_open(int fd, const char *name, log_writer_loss_fn *on_loss,
                                   struct log_writer *sibling);

/* Queues whole lines, or drops and counts them when 4 MiB are waiting for this writer, or 16 MiB
 * for all the writers of its thread. Any thread. */
void log_writer_write(struct log_writer *writer, const char *line, size_t size);

uint64_t log_writer_dropped(struct log_writer *writer);

/* Whether no line is waiting or being written. Closing such a writer never waits for a disk. */
bool log_writer_is_idle(struct log_writer *writer);

/* Waits up to `timeout_ms` for the queued lines to be written. The rest stay queued. */
void log_writer_wait(struct log_writer *writer, int64_t timeout_ms);

/* Waits up to two seconds for what is queued. If that is not enough it reports the rest as lost and
 * returns false; then no flush waits for that thread again until it has finished a write. */
bool log_writer_flush(struct log_writer *writer);

/* Flushes, and drops any later lines. The thread ends with its last writer. False if the disk
 * hangs. */
bool log_writer_stop(struct log_writer *writer);

/* Stops and frees. No thread may still be writing. If the disk hangs, the log writer is leaked. */
void log_writer_close(struct log_writer *writer);
