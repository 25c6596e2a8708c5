/* Double buffering: callers fill one buffer while the sink's thread writes the other. */
#include "base/sink.h"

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

struct sink {
    int fd;
    const char *name;
    sink_loss_fn *on_loss;
    pthread_t thread;

    /* Only the sink's thread uses this. */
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
static int write_lines(struct sink *sink, const struct buffer *lines, size_t *done) {
    struct stat status; /* each time, since a reload may put another file behind the descriptor */
    bool is_file = fstat(sink->fd, &status) == 0 && S_ISREG(status.st_mode);
    int error = sink->torn ? write_all(sink->fd, "\n", 1, NULL) : 0;
    sink->torn = error != 0;
    for (size_t written; !error && *done < lines->size; *done += written) {
        const char *data = lines->data + *done;
        error = write_all(sink->fd, data, next_piece(is_file, data, lines->size - *done), &written);
    }
    if (*done > 0)
        sink->torn = lines->data[*done - 1] != '\n';
    return error;
}

/* Holds the lock on entry and on return. */
static void write_waiting(struct sink *sink) {
    struct buffer lines = sink->waiting;
    uint64_t count = sink->pending_lines;
    sink->waiting = (struct buffer){0};
    pthread_mutex_unlock(&sink->lock);

    size_t done = 0;
    int error = write_lines(sink, &lines, &done);
    uint64_t lost = count_lines(lines.data + done, lines.size - done);
    buffer_free(&lines);

    pthread_mutex_lock(&sink->lock);
    sink->pending_lines -= count;
    sink->dropped += lost;
    if (error)
        sink->error = -error;
    pthread_cond_broadcast(&sink->written);
    pthread_mutex_unlock(&sink->lock);
    usleep(GATHER_US);
    pthread_mutex_lock(&sink->lock);
}

/* Holds the lock on entry and on return. The report may itself be written to this sink. */
static void report_loss(struct sink *sink, uint64_t lost) {
    int error = sink->error;
    sink->reported = sink->dropped;
    sink->next_report_ms = clock_ms() + 1000;
    sink->error = 0;
    pthread_mutex_unlock(&sink->lock);
    sink->on_loss(sink->name, lost, error);
    pthread_mutex_lock(&sink->lock);
}

static void *run(void *argument) {
    struct sink *sink = argument;
    thread_begin("log", (unsigned)sink->fd);
    pthread_mutex_lock(&sink->lock);
    while (!sink->closing) {
        bool unreported = sink->dropped > sink->reported;
        if (unreported && clock_ms() >= sink->next_report_ms) {
            report_loss(sink, sink->dropped);
        } else if (sink->waiting.size > 0) {
            write_waiting(sink);
        } else if (unreported) {
            struct timespec until = clock_timespec(clock_ms() + 1000);
            pthread_cond_timedwait(&sink->work, &sink->lock, &until);
        } else {
            pthread_cond_wait(&sink->work, &sink->lock);
        }
    }
    pthread_mutex_unlock(&sink->lock);
    return NULL;
}

struct sink *sink_open(int fd, const char *name, sink_loss_fn *on_loss) {
    struct sink *sink = must(malloc(sizeof *sink));
    *sink = (struct sink){
        .fd = fd, .name = name, .on_loss = on_loss, .lock = PTHREAD_MUTEX_INITIALIZER};
    condition_init(&sink->work);
    condition_init(&sink->written);

    int error = pthread_create(&sink->thread, NULL, run, sink);
    if (!error)
        return sink;
    free(sink);
    errno = error;
    return NULL;
}

void sink_write(struct sink *sink, const char *line, size_t size) {
    pthread_mutex_lock(&sink->lock);
    bool was_empty = sink->waiting.size == 0;
    bool has_room = sink->waiting.size + size <= MAX_WAITING_BYTES;
    if (has_room && buffer_append_at_once(&sink->waiting, line, size)) {
        sink->pending_lines++;
    } else {
        sink->dropped++;
        sink->error = has_room ? ENOMEM : sink->error;
    }
    if (was_empty)
        pthread_cond_signal(&sink->work);
    pthread_mutex_unlock(&sink->lock);
}

uint64_t sink_dropped(struct sink *sink) {
    pthread_mutex_lock(&sink->lock);
    uint64_t dropped = sink->dropped;
    pthread_mutex_unlock(&sink->lock);
    return dropped;
}

/* Holds the lock on entry and on return. */
static void await_pending(struct sink *sink, int64_t timeout_ms) {
    struct timespec until = clock_timespec(clock_ms() + timeout_ms);
    while (sink->pending_lines && pthread_cond_timedwait(&sink->written, &sink->lock, &until) == 0)
        continue;
}

void sink_catch_up(struct sink *sink, int64_t timeout_ms) {
    pthread_mutex_lock(&sink->lock);
    await_pending(sink, timeout_ms);
    pthread_mutex_unlock(&sink->lock);
}

bool sink_flush(struct sink *sink) {
    pthread_mutex_lock(&sink->lock);
    await_pending(sink, FLUSH_MS);
    uint64_t unwritten = sink->pending_lines;
    if (unwritten || sink->dropped > sink->reported)
        report_loss(sink, sink->dropped + unwritten);
    pthread_mutex_unlock(&sink->lock);
    return unwritten == 0;
}

bool sink_stop(struct sink *sink) {
    bool flushed = sink_flush(sink);
    pthread_mutex_lock(&sink->lock);
    sink->closing = true;
    pthread_cond_signal(&sink->work);
    pthread_mutex_unlock(&sink->lock);
    if (flushed)
        pthread_join(sink->thread, NULL);
    else
        pthread_detach(sink->thread);
    return flushed;
}

void sink_close(struct sink *sink) {
    if (!sink_stop(sink))
        return;
    pthread_cond_destroy(&sink->work);
    pthread_cond_destroy(&sink->written);
    pthread_mutex_destroy(&sink->lock);
    buffer_free(&sink->waiting);
    free(sink);
}
