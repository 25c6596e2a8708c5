/* Double buffering: callers fill one buffer while the log writer's thread writes the other. */
#include "base/log_writer.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/must.h"
#include "base/thread.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MAX_WAITING_BYTES = 4 << 20,
    GATHER_US = 2000, /* a pause after each write, so lines are batched without wake-ups */
    FLUSH_MS = 2000,
};

struct log_writer {
    int fd;
    const char *name;
    log_writer_loss_fn *on_loss;
    pthread_t thread;

    /* Only the log writer's thread uses this. */
    bool torn; /* a failed write left half a line */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t work, written;
    struct buffer waiting;
    uint64_t pending_lines; /* waiting or being written */
    uint64_t dropped, reported;
    int64_t next_report_ms;
    int error;
    bool closing;
};

static uint64_t count_lines(const char *data, size_t size) {
    uint64_t lines = 0;
    for (const char *end = data + size; (data = memchr(data, '\n', (size_t)(end - data))); data++)
        lines++;
    return lines;
}

/* A pipe keeps a write in one piece only up to PIPE_BUF, and other processes share it. */
static size_t next_piece(bool is_file, const char *data, size_t size) {
    const char *last = is_file || size <= PIPE_BUF ? NULL : memrchr(data, '\n', PIPE_BUF);
    return last ? (size_t)(last - data) + 1 : size;
}

/* Returns 0 or -errno. `*done` gets the bytes written. */
static int write_lines(struct log_writer *writer, const struct buffer *lines, size_t *done) {
    struct stat status; /* each time, since a reload may put another file behind the descriptor */
    bool is_file = fstat(writer->fd, &status) == 0 && S_ISREG(status.st_mode);
    int error = writer->torn ? write_all(writer->fd, "\n", 1, NULL) : 0;
    writer->torn = error != 0;
    for (size_t written; !error && *done < lines->size; *done += written) {
        const char *data = lines->data + *done;
        error =
            write_all(writer->fd, data, next_piece(is_file, data, lines->size - *done), &written);
    }
    if (*done > 0)
        writer->torn = lines->data[*done - 1] != '\n';
    return error;
}

/* Holds the lock on entry and on return. */
static void write_waiting(struct log_writer *writer) {
    struct buffer lines = writer->waiting;
    uint64_t count = writer->pending_lines;
    writer->waiting = (struct buffer){0};
    pthread_mutex_unlock(&writer->lock);

    size_t done = 0;
    int error = write_lines(writer, &lines, &done);
    uint64_t lost = count_lines(lines.data + done, lines.size - done);
    buffer_free(&lines);

    pthread_mutex_lock(&writer->lock);
    writer->pending_lines -= count;
    writer->dropped += lost;
    if (error)
        writer->error = -error;
    pthread_cond_broadcast(&writer->written);
    pthread_mutex_unlock(&writer->lock);
    usleep(GATHER_US);
    pthread_mutex_lock(&writer->lock);
}

/* Holds the lock on entry and on return. The report may itself be written to this log writer. */
static void report_loss(struct log_writer *writer, uint64_t lost) {
    int error = writer->error;
    writer->reported = writer->dropped;
    writer->next_report_ms = clock_ms() + 1000;
    writer->error = 0;
    pthread_mutex_unlock(&writer->lock);
    writer->on_loss(writer->name, lost, error);
    pthread_mutex_lock(&writer->lock);
}

static void *run(void *argument) {
    struct log_writer *writer = argument;
    thread_begin("log", (unsigned)writer->fd);
    pthread_mutex_lock(&writer->lock);
    while (!writer->closing) {
        bool unreported = writer->dropped > writer->reported;
        if (unreported && clock_ms() >= writer->next_report_ms) {
            report_loss(writer, writer->dropped);
        } else if (writer->waiting.size > 0) {
            write_waiting(writer);
        } else if (unreported) {
            struct timespec until = clock_timespec(clock_ms() + 1000);
            pthread_cond_timedwait(&writer->work, &writer->lock, &until);
        } else {
            pthread_cond_wait(&writer->work, &writer->lock);
        }
    }
    pthread_mutex_unlock(&writer->lock);
    return NULL;
}

struct log_writer *log_writer_open(int fd, const char *name, log_writer_loss_fn *on_loss) {
    struct log_writer *writer = must(malloc(sizeof *writer));
    *writer = (struct log_writer){
        .fd = fd, .name = name, .on_loss = on_loss, .lock = PTHREAD_MUTEX_INITIALIZER};
    condition_init(&writer->work);
    condition_init(&writer->written);

    int error = pthread_create(&writer->thread, NULL, run, writer);
    if (!error)
        return writer;
    free(writer);
    errno = error;
    return NULL;
}

void log_writer_write(struct log_writer *writer, const char *line, size_t size) {
    pthread_mutex_lock(&writer->lock);
    bool was_empty = writer->waiting.size == 0;
    bool has_room = writer->waiting.size + size <= MAX_WAITING_BYTES;
    if (has_room && buffer_append_at_once(&writer->waiting, line, size)) {
        writer->pending_lines++;
    } else {
        writer->dropped++;
        writer->error = has_room ? ENOMEM : writer->error;
    }
    if (was_empty)
        pthread_cond_signal(&writer->work);
    pthread_mutex_unlock(&writer->lock);
}

uint64_t log_writer_dropped(struct log_writer *writer) {
    pthread_mutex_lock(&writer->lock);
    uint64_t dropped = writer->dropped;
    pthread_mutex_unlock(&writer->lock);
    return dropped;
}

/* Holds the lock on entry and on return. */
static void await_pending(struct log_writer *writer, int64_t timeout_ms) {
    struct timespec until = clock_timespec(clock_ms() + timeout_ms);
    while (writer->pending_lines &&
           pthread_cond_timedwait(&writer->written, &writer->lock, &until) == 0)
        continue;
}

void log_writer_wait(struct log_writer *writer, int64_t timeout_ms) {
    pthread_mutex_lock(&writer->lock);
    await_pending(writer, timeout_ms);
    pthread_mutex_unlock(&writer->lock);
}

bool log_writer_flush(struct log_writer *writer) {
    pthread_mutex_lock(&writer->lock);
    await_pending(writer, FLUSH_MS);
    uint64_t unwritten = writer->pending_lines;
    if (unwritten || writer->dropped > writer->reported)
        report_loss(writer, writer->dropped + unwritten);
    pthread_mutex_unlock(&writer->lock);
    return unwritten == 0;
}

bool log_writer_stop(struct log_writer *writer) {
    bool flushed = log_writer_flush(writer);
    pthread_mutex_lock(&writer->lock);
    writer->closing = true;
    pthread_cond_signal(&writer->work);
    pthread_mutex_unlock(&writer->lock);
    if (flushed)
        pthread_join(writer->thread, NULL);
    else
        pthread_detach(writer->thread);
    return flushed;
}

void log_writer_close(struct log_writer *writer) {
    if (!log_writer_stop(writer))
        return;
    pthread_cond_destroy(&writer->work);
    pthread_cond_destroy(&writer->written);
    pthread_mutex_destroy(&writer->lock);
    buffer_free(&writer->waiting);
    free(writer);
}
