/* A loop must not wait for a disk. So it reads only what the kernel has cached, and leaves other
 * reads, and sendfile, to a disk thread. */
#include "front/exchange/output.h"

#include "executor/close_later.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sendfile.h>

enum {
    SENDFILE_BYTES = 2 << 20 /* so that a fast client leaves the thread to others in between */
};

struct chunk {
    struct list link;
    const char *bytes;     /* `memory`, or borrowed ones; NULL for a range of the file */
    uint64_t offset, size; /* in `bytes`, or in the file */
    size_t allocated;      /* 0 if it is in an arena */
    char memory[];
};

struct file_job {
    struct disk_job disk_job;
    struct output *output; /* NULL once that has been cleared; the job then owns the file */
    int fd;
    off_t offset;
    size_t size;
    struct chunk *chunk;   /* to read into; or else */
    struct socket *socket; /* to write to, with its descriptor */
    int socket_fd;
    ssize_t count;
    int error;
};

static struct chunk *first_chunk(const struct output *output) {
    return container_of(output->chunks.next, struct chunk, link);
}

/* ---- The queue ---- */

void output_init(struct output *output, struct front_loop *loop,
                 void (*on_change)(struct output *output)) {
    output->loop = loop;
    output->on_change = on_change;
    output->fd = -1;
    list_init(&output->chunks);
    list_init(&output->borrowing);
}

static struct chunk *chunk_new(size_t size, struct arena *arena) {
    size_t bytes = sizeof(struct chunk) + size;
    struct chunk *chunk = arena ? arena_alloc(arena, bytes) : malloc(bytes);
    if (chunk)
        *chunk =
            (struct chunk){.bytes = chunk->memory, .size = size, .allocated = arena ? 0 : bytes};
    return chunk;
}

/* Puts the chunk before `next`. */
static void insert(struct output *output, struct chunk *chunk, struct list *next) {
    int64_t overhead = list_empty(&output->chunks) ? output->overhead : 0;
    list_append(next, &chunk->link);
    output->size += chunk->size;
    budget_charge(output->loop, &output->holder, (int64_t)chunk->allocated + overhead);
}

/* Takes bytes off the start of a chunk, and frees it with its last. */
static void shorten(struct output *output, struct chunk *chunk, uint64_t size) {
    chunk->offset += size;
    chunk->size -= size;
    output->size -= size;
    if (chunk->size > 0)
        return;
    list_remove(&chunk->link);
    int64_t overhead = list_empty(&output->chunks) ? output->overhead : 0;
    budget_charge(output->loop, &output->holder, -(int64_t)chunk->allocated - overhead);
    if (chunk->allocated)
        free(chunk);
}

void output_clear(struct output *output) {
    list_each (link, &output->chunks) {
        struct chunk *chunk = container_of(link, struct chunk, link);
        shorten(output, chunk, chunk->size);
    }
    list_remove(&output->borrowing);
    if (output->fd < 0)
        return;
    budget_remove_download(output->loop, &output->holder);
    if (output->job)
        output->job->output = NULL;
    else
        close_later(output->loop->disk.executor, output->fd);
    output->job = NULL;
    output->fd = -1;
}

bool output_set_file(struct output *output, int fd, int64_t spooled_bytes) {
    if (!budget_add_download(output->loop, &output->holder, spooled_bytes))
        return false;
    output->fd = fd;
    return true;
}

bool output_add(struct output *output, const char *data, size_t size, struct arena *arena) {
    struct chunk *chunk = chunk_new(size, arena);
    if (!chunk)
        return false;
    memcpy(chunk->memory, data, size);
    insert(output, chunk, &output->chunks);
    return true;
}

static bool add_reference(struct output *output, const char *bytes, uint64_t offset,
                          uint64_t size) {
    struct chunk *chunk = chunk_new(0, NULL);
    if (!chunk)
        return false;
    chunk->bytes = bytes;
    chunk->offset = offset;
    chunk->size = size;
    insert(output, chunk, &output->chunks);
    return true;
}

bool output_add_range(struct output *output, uint64_t offset, uint64_t size) {
    return add_reference(output, NULL, offset, size);
}

bool output_borrow(struct output *output, const char *data, size_t size) {
    list_append(&output->loop->borrowers, list_remove(&output->borrowing));
    return add_reference(output, data, 0, size);
}

/* Puts a copy in the chunk's place; or when memory runs out, drops its bytes and sets `error`. */
static void copy_chunk(struct output *output, struct chunk *chunk) {
    struct chunk *copy = chunk_new(chunk->size, NULL);
    if (copy) {
        memcpy(copy->memory, chunk->bytes + chunk->offset, chunk->size);
        insert(output, copy, &chunk->link);
    } else {
        output->error = strerror(ENOMEM);
    }
    shorten(output, chunk, chunk->size);
}

static void copy_borrowed(struct output *output) {
    list_each (link, &output->chunks) {
        struct chunk *chunk = container_of(link, struct chunk, link);
        if (chunk->bytes && chunk->bytes != chunk->memory)
            copy_chunk(output, chunk);
    }
    if (output->error)
        output->on_change(output);
}

void outputs_copy_borrowed(struct front_loop *loop) {
    while (!list_empty(&loop->borrowers))
        copy_borrowed(container_of(list_remove_first(&loop->borrowers), struct output, borrowing));
}

int output_peek(const struct output *output, struct iovec *pieces, int most, size_t *size) {
    size_t left = *size;
    int count = 0;
    list_each (link, &output->chunks) {
        struct chunk *chunk = container_of(link, struct chunk, link);
        if (count == most || left == 0 || !chunk->bytes)
            break;
        pieces[count] =
            (struct iovec){(char *)chunk->bytes + chunk->offset, MIN(chunk->size, left)};
        left -= pieces[count++].iov_len;
    }
    *size -= left;
    return count;
}

void output_use(struct output *output, size_t size) {
    output->used += size;
    size_t left = size;
    list_each (link, &output->chunks) {
        if (left == 0)
            break;
        struct chunk *chunk = container_of(link, struct chunk, link);
        size_t taken = MIN(left, chunk->size);
        shorten(output, chunk, taken);
        left -= taken;
    }
    if (size > 0 && output->size > 0)
        budget_note_progress(output->loop, &output->holder);
}

/* ---- The file ---- */

/* Takes `chunk`, which has the first bytes of the first range. */
static void replace_start(struct output *output, struct chunk *chunk, size_t size) {
    struct chunk *range = first_chunk(output);
    chunk->size = size;
    insert(output, chunk, &range->link);
    shorten(output, range, size);
}

static void work(struct disk_job *disk_job) {
    struct file_job *job = container_of(disk_job, struct file_job, disk_job);
    job->count = job->chunk ? pread(job->fd, job->chunk->memory, job->size, job->offset)
                            : sendfile(job->socket_fd, job->fd, &job->offset, job->size);
    job->error = errno;
}

static bool is_about_the_client(int error) {
    return error == EAGAIN || error == EINTR || error == EPIPE || error == ECONNRESET ||
           error == ETIMEDOUT;
}

static void take_result(struct output *output, struct file_job *job) {
    output->job = NULL;
    if (job->count == 0) {
        output->error = "it has shrunk";
    } else if (job->count < 0 && !(job->socket && is_about_the_client(job->error))) {
        output->error = strerror(job->error);
    } else if (job->socket) {
        socket_note_write(job->socket, job->count, job->size, job->error);
        output_use(output, (size_t)MAX(job->count, 0));
    } else {
        replace_start(output, job->chunk, (size_t)job->count);
        job->chunk = NULL;
    }
    output->on_change(output);
}

static void on_done(struct disk_job *disk_job) {
    struct file_job *job = container_of(disk_job, struct file_job, disk_job);
    if (job->output)
        take_result(job->output, job);
    else
        close_later(disk_job->disk->executor, job->fd);
    if (job->socket)
        socket_unpin(job->socket);
    free(job->chunk);
    free(job);
}

/* Takes `chunk`. With neither that nor a socket, memory has run out. */
static void submit(struct output *output, size_t size, struct chunk *chunk, struct socket *socket) {
    struct file_job *job = output->job = chunk || socket ? malloc(sizeof *job) : NULL;
    if (!job) {
        free(chunk);
        output->error = strerror(ENOMEM);
        output->on_change(output);
        return;
    }
    *job = (struct file_job){.disk_job = {.work = work, .done = on_done},
                             .output = output,
                             .fd = output->fd,
                             .offset = (off_t)first_chunk(output)->offset,
                             .size = size,
                             .chunk = chunk,
                             .socket = socket,
                             .socket_fd = socket ? socket->fd : -1,
                             .count = -1,
                             .error = ECANCELED};
    if (socket)
        socket_pin(socket);
    disk_submit(&output->loop->disk, &job->disk_job);
}

bool output_read_file(struct output *output, size_t most) {
    if (output->job || output->error)
        return false;
    const struct chunk *range = first_chunk(output);
    size_t size = MIN(range->size, most);
    struct chunk *chunk = chunk_new(size, NULL);
    ssize_t count = chunk ? preadv2(output->fd, &(struct iovec){chunk->memory, size}, 1,
                                    (off_t)range->offset, RWF_NOWAIT)
                          : -1;
    if (count > 0)
        replace_start(output, chunk, (size_t)count);
    else
        submit(output, size, chunk, NULL);
    return count > 0;
}

void output_send_file(struct output *output, struct socket *socket) {
    socket_flush(socket, true);
    if (!output->job && !output->error && !socket->queue)
        submit(output, MIN(first_chunk(output)->size, SENDFILE_BYTES), NULL, socket);
}
