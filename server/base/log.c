/* Formats error log lines in the manner of httpd's default ErrorLogFormat. */
#include "base/log.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

const char *const log_level_names[] = {"emerg",  "alert", "crit",  "error", "warn",
                                       "notice", "info",  "debug", NULL};

static struct log_writer *_Atomic error_writer;
static int error_fd;
static _Atomic enum log_level threshold = LEVEL_WARN;
static _Atomic long zone_offset_s; /* as of the last localtime_r */
static bool is_forked_child;

/* Another thread may have held the C library's time zone lock at a fork, and then it stays locked
 * in the child, for gmtime_r too. So a forked child computes the date itself. */
static struct tm local_time(time_t now) {
    struct tm local = {.tm_year = 70, .tm_gmtoff = zone_offset_s};
    if (!is_forked_child) {
        zone_offset_s = localtime_r(&now, &local)->tm_gmtoff;
        return local;
    }
    now += local.tm_gmtoff;
    local.tm_sec = (int)(now % 60);
    local.tm_min = (int)(now / 60 % 60);
    local.tm_hour = (int)(now / 3600 % 24);
    for (local.tm_mday = (int)(now / 86400) + 1;;) {
        static const int MONTH_DAYS[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
        int days = MONTH_DAYS[local.tm_mon] + (local.tm_mon == 1 && __isleap(local.tm_year + 1900));
        if (local.tm_mday <= days)
            return local;
        local.tm_mday -= days;
        local.tm_mon = (local.tm_mon + 1) % 12;
        local.tm_year += local.tm_mon == 0;
    }
}

int log_start(int fd, enum log_level level) {
    local_time(time(NULL)); /* reads the zone file now, rather than on a loop */
    threshold = level;
    error_fd = fd;
    error_writer = log_writer_open(fd, "ErrorLog", log_lost_lines, NULL);
    return error_writer ? 0 : -errno;
}

void log_redirect(int fd, enum log_level level) {
    threshold = level;
    dup3(fd, error_fd, O_CLOEXEC);
}

void log_write_directly(void) {
    error_writer = NULL;
    is_forked_child = true;
}

void log_set_level(enum log_level level) {
    threshold = level;
}

uint64_t log_dropped(void) {
    return error_writer ? log_writer_dropped(error_writer) : 0;
}

void log_stop(void) {
    log_writer_stop(error_writer);
}

void log_wait(int64_t timeout_ms) {
    if (error_writer)
        log_writer_wait(error_writer, timeout_ms);
}

void log_flush(void) {
    if (error_writer)
        log_writer_flush(error_writer);
}

bool log_enabled(enum log_level level) {
    return level <= threshold || level == LEVEL_NOTICE; /* as in httpd */
}

static void add_time(struct text *line) {
    int64_t now_us = clock_read_us(CLOCK_REALTIME);
    struct tm local = local_time(now_us / 1000000);
    long minutes = labs(local.tm_gmtoff) / 60;
    text_format(line, "[%04d-%02d-%02dT%02d:%02d:%02d.%06ld%c%02ld%02ld] ", local.tm_year + 1900,
                local.tm_mon + 1, local.tm_mday, local.tm_hour, local.tm_min, local.tm_sec,
                (long)(now_us % 1000000), local.tm_gmtoff < 0 ? '-' : '+', minutes / 60,
                minutes % 60);
}

void log_write(enum log_level level, const char *module, const char *context, const char *format,
               va_list arguments) {
    if (!log_enabled(level))
        return;
    int saved_errno = errno;
    char message_memory[8192], line_memory[8192];
    struct text message = TEXT_IN(message_memory), line = TEXT_IN(line_memory);
    text_string(&message, context);
    text_vformat(&message, format, arguments);
    while (message.size > 0 && message.data[message.size - 1] == '\n')
        message.size--;

    add_time(&line);
    text_format(&line, "[%s:%s] [pid %d:tid %d] ", module, log_level_names[level], getpid(),
                gettid());
    text_escaped(&line, message.data, message.size, ESCAPE_MESSAGE);
    text_end_line(&line);
    if (error_writer)
        log_writer_write(error_writer, line.data, line.size);
    else
        write_all(STDERR_FILENO, line.data, line.size, NULL);
    errno = saved_errno;
}

void log_core(enum log_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    log_write(level, "core", "", format, arguments);
    va_end(arguments);
}

void log_diagnostics(enum log_level level, const struct diagnostics *diag) {
    for (const char *at = diag->lines.data; at && *at; at += strcspn(at, "\n") + 1)
        log_core(level, "%.*s", (int)strcspn(at, "\n"), at);
}

bool log_is_due(_Atomic int64_t *next_ms) {
    int64_t now_ms = clock_ms(), due_ms = atomic_load(next_ms);
    return now_ms >= due_ms && atomic_compare_exchange_strong(next_ms, &due_ms, now_ms + 10000);
}

void log_lost_lines(const char *name, uint64_t lost_in_all, int error) {
    log_core(LEVEL_ERROR, "%s: %" PRIu64 " log lines dropped so far: %s", name, lost_in_all,
             error ? strerror(error) : "they came faster than they could be written");
}
