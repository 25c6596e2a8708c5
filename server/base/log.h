/* The error log: one per process, written from any thread without blocking. */
#pragma once

#include "base/diagnostics.h"
#include "base/log_writer.h"

#include <stdarg.h>

/* syslog's numbers, and httpd's names. */
enum log_level {
    LEVEL_EMERG,
    LEVEL_ALERT,
    LEVEL_CRIT,
    LEVEL_ERROR,
    LEVEL_WARN,
    LEVEL_NOTICE,
    LEVEL_INFO,
    LEVEL_DEBUG,
};

extern const char *const log_level_names[]; /* ends with NULL */

/* Starts the log's writer thread; until then, lines go straight to standard error. Borrows `fd`;
 * returns 0 or -errno. The log is never closed, since a module's threads may use it for as long as
 * the process lives. */
int log_start(int fd, enum log_level level);
/* Switches the log to another file, by duplicating `fd` onto the descriptor of log_start. */
void log_redirect(int fd, enum log_level level);
void log_set_level(enum log_level level);
void log_wait(int64_t timeout_ms);
void log_flush(void);
/* Ends the writer thread. Call it just before exit, so that valgrind finds no thread left. */
void log_stop(void);
/* For a forked child, which lacks the log's thread: from now on, lines go to standard error. */
void log_write_directly(void);
uint64_t log_dropped(void);

bool log_enabled(enum log_level level);

/* `context` is more "[name value] " tags, or "". The message is escaped and cut at 8 KiB. */
void log_write(enum log_level level, const char *module, const char *context, const char *format,
               va_list arguments) __attribute__((format(printf, 4, 0)));
void log_core(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Logs each line of `diag`. */
void log_diagnostics(enum log_level level, const struct diagnostics *diag);

/* Rate-limits a message that may recur on every request: true at most once in ten seconds. */
bool log_is_due(_Atomic int64_t *next_ms);

/* Reports a log writer's losses in the error log. */
log_writer_loss_fn log_lost_lines;
