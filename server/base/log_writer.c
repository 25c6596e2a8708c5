/* Double buffering: callers fill one buffer while the thread writes the other. The thread takes
 * its writers in turn, and one that has no lines holds no buffer. */
#include "base/log_writer.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/list.h"
#include "base/must.h"
#include "base/thread.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MAX_WAITING_BYTES = 4 << 20, /* of one writer, so that a flood leaves room for its siblings */
    MAX_THREAD_BYTES = 16 << 20,
    GATHER_US = 2000, /* a pause after each round, so lines are batched without wake-ups */
    REPORT_MS = 1000,
    FLUSH_MS = 2000,
};

struct log_thread {
    pthread_t id;
    unsigned number; /* in its name */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t work, progress;
    struct list ready;     /* the writers that have lines waiting */
    struct list reporting; /* the writers that have a loss to report */
    const struct log_writer *being_written, *being_reported;
    size_t waiting_bytes;
    size_t running, references; /* the writers not yet stopped, and not yet freed */
    int64_t next_report_ms;
    bool is_stalled; /* a flush has timed out, and no write has ended since */
};

struct log_writer {
    int fd;
    const char *name;
    log_writer_loss_fn *on_loss;
    struct log_thread *thread;

    /* Only the thread uses this. */
    bool torn; /* a failed write left half a line */

    /* The thread's lock guards the rest. */
    struct list ready_link, reporting_link;
    struct buffer waiting;
    uint64_t pending_lines; /* waiting or being written */
    uint64_t dropped, reported;
    int error;
    bool is_stopped;
};

/* ---- Writing to the file, without the lock ---- */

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

/* ---- The thread. These hold the lock on entry and on return, but for `run`. ---- */

static void enlist(struct log_thread *thread, struct list *list, struct list *link) {
    if (!list_empty(link))
        return;
    list_append(list, link);
    pthread_cond_signal(&thread->work);
}

static void count_loss(struct log_writer *writer, uint64_t lines) {
    writer->dropped += lines;
    if (lines > 0 && !writer->is_stopped)
        enlist(writer->thread, &writer->thread->reporting, &writer->reporting_link);
}

static struct buffer take_waiting(struct log_writer *writer) {
    struct buffer lines = writer->waiting;
    writer->waiting = (struct buffer){0};
    writer->thread->waiting_bytes -= lines.size;
    list_remove(&writer->ready_link);
    return lines;
}

static void write_waiting(struct log_writer *writer) {
    struct log_thread *thread = writer->thread;
    struct buffer lines = take_waiting(writer);
    uint64_t count = writer->pending_lines;
    thread->being_written = writer;
    pthread_mutex_unlock(&thread->lock);

    size_t done = 0;
    int error = write_lines(writer, &lines, &done);
    uint64_t lost = count_lines(lines.data + done, lines.size - done);
    buffer_free(&lines);

    pthread_mutex_lock(&thread->lock);
    thread->being_written = NULL;
    thread->is_stalled = false;
    writer->pending_lines -= count;
    count_loss(writer, lost);
    if (error)
        writer->error = -error;
    pthread_cond_broadcast(&thread->progress);
}

static void write_round(struct log_thread *thread) {
    struct list round;
    list_init(&round);
    list_splice(&round, &thread->ready);
    while (!list_empty(&round))
        write_waiting(container_of(round.next, struct log_writer, ready_link));
    pthread_mutex_unlock(&thread->lock);
    usleep(GATHER_US);
    pthread_mutex_lock(&thread->lock);
}

/* The report may itself be written to this log writer. */
static void report_loss(struct log_writer *writer, uint64_t lost) {
    struct log_thread *thread = writer->thread;
    int error = writer->error;
    writer->reported = writer->dropped;
    writer->error = 0;
    list_remove(&writer->reporting_link);
    thread->next_report_ms = clock_ms() + REPORT_MS;
    pthread_mutex_unlock(&thread->lock);
    writer->on_loss(writer->name, lost, error);
    pthread_mutex_lock(&thread->lock);
}

static void report_round(struct log_thread *thread) {
    struct list round;
    list_init(&round);
    list_splice(&round, &thread->reporting);
    while (!list_empty(&round)) {
        struct log_writer *writer = container_of(round.next, struct log_writer, reporting_link);
        thread->being_reported = writer;
        report_loss(writer, writer->dropped);
        thread->being_reported = NULL;
        pthread_cond_broadcast(&thread->progress);
    }
}

static void *run(void *argument) {
    struct log_thread *thread = argument;
    thread_begin("log", thread->number);
    pthread_mutex_lock(&thread->lock);
    while (thread->running > 0) {
        bool has_losses = !list_empty(&thread->reporting);
        if (has_losses && clock_ms() >= thread->next_report_ms) {
            report_round(thread);
        } else if (!list_empty(&thread->ready)) {
            write_round(thread);
        } else if (has_losses) {
            struct timespec until = clock_timespec(thread->next_report_ms);
            pthread_cond_timedwait(&thread->work, &thread->lock, &until);
        } else {
            pthread_cond_wait(&thread->work, &thread->lock);
        }
    }
    pthread_mutex_unlock(&thread->lock);
    return NULL;
}

/* ---- The callers' side ---- */

static void free_thread(struct log_thread *thread) {
    pthread_cond_destroy(&thread->work);
    pthread_cond_destroy(&thread->progress);
    pthread_mutex_destroy(&thread->lock);
    free(thread);
}

/* The new thread counts one writer. NULL with errno set on failure. */
static struct log_thread *start_thread(unsigned number) {
    struct log_thread *thread = must(malloc(sizeof *thread));
    *thread = (struct log_thread){
        .number = number, .lock = PTHREAD_MUTEX_INITIALIZER, .running = 1, .references = 1};
    condition_init(&thread->work);
    condition_init(&thread->progress);
    list_init(&thread->ready);
    list_init(&thread->reporting);

    int error = pthread_create(&thread->id, NULL, run, thread);
    if (!error)
        return thread;
    free_thread(thread);
    errno = error;
    return NULL;
}

static struct log_thread *share_thread(struct log_thread *thread) {
    pthread_mutex_lock(&thread->lock);
    thread->running++;
    thread->references++;
    pthread_mutex_unlock(&thread->lock);
    return thread;
}

struct log_writer *log_writer_open(int fd, const char *name, log_writer_loss_fn *on_loss,
                                   struct log_writer *sibling) {
    struct log_thread *thread =
        sibling ? share_thread(sibling->thread) : start_thread((unsigned)fd);
    if (!thread)
        return NULL;
    struct log_writer *writer = must(malloc(sizeof *writer));
    *writer = (struct log_writer){.fd = fd, .name = name, .on_loss = on_loss, .thread = thread};
    list_init(&writer->ready_link);
    list_init(&writer->reporting_link);
    return writer;
}

void log_writer_write(struct log_writer *writer, const char *line, size_t size) {
    struct log_thread *thread = writer->thread;
    if (size == 0)
        return;
    pthread_mutex_lock(&thread->lock);
    bool has_room = !writer->is_stopped && writer->waiting.size + size <= MAX_WAITING_BYTES &&
                    thread->waiting_bytes + size <= MAX_THREAD_BYTES;
    if (has_room && buffer_append_at_once(&writer->waiting, line, size)) {
        writer->pending_lines++;
        thread->waiting_bytes += size;
        enlist(thread, &thread->ready, &writer->ready_link);
    } else {
        count_loss(writer, 1);
        writer->error = has_room ? ENOMEM : writer->error;
    }
    pthread_mutex_unlock(&thread->lock);
}

uint64_t log_writer_dropped(struct log_writer *writer) {
    pthread_mutex_lock(&writer->thread->lock);
    uint64_t dropped = writer->dropped;
    pthread_mutex_unlock(&writer->thread->lock);
    return dropped;
}

bool log_writer_is_idle(struct log_writer *writer) {
    pthread_mutex_lock(&writer->thread->lock);
    bool is_idle = writer->pending_lines == 0;
    pthread_mutex_unlock(&writer->thread->lock);
    return is_idle;
}

/* Holds the lock on entry and on return. */
static void await_pending(struct log_writer *writer, int64_t timeout_ms) {
    struct log_thread *thread = writer->thread;
    struct timespec until = clock_timespec(clock_ms() + timeout_ms);
    while (writer->pending_lines &&
           pthread_cond_timedwait(&thread->progress, &thread->lock, &until) == 0)
        continue;
}

void log_writer_wait(struct log_writer *writer, int64_t timeout_ms) {
    pthread_mutex_lock(&writer->thread->lock);
    await_pending(writer, timeout_ms);
    pthread_mutex_unlock(&writer->thread->lock);
}

/* Without `is_stalled`, a thousand files on a hanging disk would take two seconds each. */
bool log_writer_flush(struct log_writer *writer) {
    struct log_thread *thread = writer->thread;
    pthread_mutex_lock(&thread->lock);
    if (!thread->is_stalled)
        await_pending(writer, FLUSH_MS);
    uint64_t unwritten = writer->pending_lines;
    thread->is_stalled |= unwritten > 0 && thread->being_written;
    if (unwritten || writer->dropped > writer->reported)
        report_loss(writer, writer->dropped + unwritten);
    pthread_mutex_unlock(&thread->lock);
    return unwritten == 0;
}

/* Holds the lock on entry and on return. Afterwards, only a write in progress uses the writer. */
static void leave_thread(struct log_writer *writer) {
    struct log_thread *thread = writer->thread;
    struct buffer unwritten = take_waiting(writer);
    buffer_free(&unwritten);
    writer->is_stopped = true;
    list_remove(&writer->reporting_link);
    while (thread->being_reported == writer)
        pthread_cond_wait(&thread->progress, &thread->lock);
    thread->running--;
    pthread_cond_signal(&thread->work);
}

bool log_writer_stop(struct log_writer *writer) {
    struct log_thread *thread = writer->thread;
    bool flushed = log_writer_flush(writer);
    pthread_mutex_lock(&thread->lock);
    leave_thread(writer);
    bool was_last = thread->running == 0;
    /* A line that came after the flush may be being written, but then the disk does not hang. */
    bool may_hang = thread->being_written && (!flushed || thread->being_written != writer);
    pthread_mutex_unlock(&thread->lock);
    if (was_last && may_hang)
        pthread_detach(thread->id);
    else if (was_last)
        pthread_join(thread->id, NULL);
    return flushed;
}

/* A leaked writer keeps its reference, so a thread that hangs is never freed. */
void log_writer_close(struct log_writer *writer) {
    struct log_thread *thread = writer->thread;
    if (!log_writer_stop(writer))
        return;
    free(writer);
    pthread_mutex_lock(&thread->lock);
    bool was_last = --thread->references == 0;
    pthread_mutex_unlock(&thread->lock);
    if (was_last)
        free_thread(thread);
}
