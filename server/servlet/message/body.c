/* Counts the bodies held against MaxBufferedBodies, and spools the large ones. */
#include "servlet/message/body.h"

#include "base/files.h"
#include "base/log.h"
#include "base/private_fds.h"
#include "config/config.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A descriptor, or -errno. */
static int open_nameless(const char *folder) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/eagerd-body-XXXXXX", folder) >= (int)sizeof path)
        return -ENAMETOOLONG;
    private_fds_begin();
    int fd = mkostemp(path, O_CLOEXEC);
    private_fd_add(fd);
    private_fds_end();
    if (fd < 0)
        return -errno;
    unlink(path);
    return fd;
}

bool body_store_open(struct body_store *store, const struct config *config,
                     struct diagnostics *diag) {
    *store = (struct body_store){.folder = config->process.spool_dir.text,
                                 .limit = config->limits.buffered_bodies};
    int result = make_folders(store->folder, 0700);
    if (result == 0)
        result = open_nameless(store->folder);
    if (result >= 0)
        private_fd_close(result);
    else if (config->process.spool_dir.pos.file)
        return diag_add(diag, config->process.spool_dir.pos, "SpoolDir %s takes no files: %s",
                        store->folder, strerror(-result));
    else /* A read-only container that never sees a large body is fine without. */
        log_core(LEVEL_WARN,
                 "%s takes no files: %s; bodies over 256K get 500 until SpoolDir is set",
                 store->folder, strerror(-result));

    store->spooler = executor_create_internal("spool");
    return true;
}

void body_store_close(struct body_store *store) {
    if (store->spooler)
        executor_destroy(store->spooler);
    store->spooler = NULL;
}

static struct refusal store_full(struct body_store *store) {
    if (log_is_due(&store->next_full_log_ms))
        log_core(LEVEL_WARN, "request bodies fill MaxBufferedBodies; further ones get 503");
    return (struct refusal){503, "the body does not fit in MaxBufferedBodies"};
}

static bool reserve(struct body *body, struct arena *arena, size_t capacity) {
    capacity = capacity < BODY_MEMORY_BYTES ? capacity : BODY_MEMORY_BYTES;
    char *memory = arena_alloc(arena, capacity + 1);
    if (!memory)
        return false;
    if (body->in_memory)
        memcpy(memory, body->memory, body->in_memory);
    body->memory = memory;
    body->capacity = capacity;
    return true;
}

/* Bytes count against the limit only as they arrive. If Content-Length counted, a few idle clients
 * could fill the store. */
struct refusal body_begin(struct body *body, struct body_store *store, struct arena *arena,
                          uint64_t size) {
    body->store = store;
    if ((int64_t)size > store->limit - atomic_load(&store->held))
        return store_full(store);
    return size == 0 || reserve(body, arena, size) ? ACCEPTED : OUT_OF_MEMORY;
}

struct refusal body_append(struct body *body, struct arena *arena, const char *data, size_t size) {
    size_t needed = body->in_memory + size;
    if (needed > body->capacity && !reserve(body, arena, needed * 4))
        return OUT_OF_MEMORY;
    if (atomic_fetch_add(&body->store->held, (int64_t)size) + (int64_t)size > body->store->limit) {
        atomic_fetch_sub(&body->store->held, (int64_t)size);
        return store_full(body->store);
    }
    memcpy(body->memory + body->in_memory, data, size);
    body->in_memory = needed;
    body->size += size;
    return ACCEPTED;
}

static bool spool_failed(struct body *body, int error) {
    if (log_is_due(&body->store->next_disk_log_ms))
        log_core(LEVEL_ERROR, "cannot spool a request body in SpoolDir %s: %s", body->store->folder,
                 strerror(error));
    return false;
}

/* Writes the buffered bytes, and `extra` more, to the file. It may be retried after a failure. */
static bool write_memory(struct body *body, size_t extra) {
    if (lseek(body->fd, (off_t)(body->size - body->in_memory), SEEK_SET) < 0)
        return spool_failed(body, errno);
    int error = write_all(body->fd, body->memory, body->in_memory + extra, NULL);
    if (error)
        return spool_failed(body, -error);
    body->in_memory = 0;
    return true;
}

void body_count_file(struct body *body) {
    body->store->open_files += !body->counted;
    body->counted = true;
}

bool body_spool(struct body *body) {
    if (!body->spooled && (body->fd = open_nameless(body->store->folder)) < 0)
        return spool_failed(body, -body->fd);
    body->spooled = true;
    return write_memory(body, 0);
}

const void *body_contents(struct body *body) {
    if (body->size == 0)
        return "";
    if (body->mapping)
        return body->mapping;
    body->memory[body->in_memory] = '\0';
    if (!body->spooled)
        return body->memory;
    if (!write_memory(body, 1))
        return NULL;
    void *mapping = mmap(NULL, body->size + 1, PROT_READ, MAP_SHARED, body->fd, 0);
    if (mapping == MAP_FAILED)
        spool_failed(body, errno);
    else
        body->mapping = mapping;
    return body->mapping;
}

void body_close(struct body *body) {
    if (body->mapping)
        munmap(body->mapping, body->size + 1);
    if (body->spooled)
        private_fd_close(body->fd);
    if (body->counted)
        body->store->open_files--;
    if (body->size)
        atomic_fetch_sub(&body->store->held, (int64_t)body->size);
    *body = (struct body){0};
}

/* The last close of a large file frees its blocks, which takes a while. */
struct deferred_close {
    struct task task;
    int fd;
};

static void run_close(struct task *task) {
    private_fd_close(container_of(task, struct deferred_close, task)->fd);
}

static void on_close_finished(struct task *task) {
    if (task->state != TASK_COMPLETED)
        run_close(task);
    free(container_of(task, struct deferred_close, task));
}

void body_store_close_later(struct body_store *store, int fd) {
    struct deferred_close *deferred_close = malloc(sizeof *deferred_close);
    if (!deferred_close) {
        private_fd_close(fd);
        return;
    }
    *deferred_close = (struct deferred_close){{.run = run_close, .finish = on_close_finished}, fd};
    executor_submit(store->spooler, &deferred_close->task);
}

void body_discard(struct body *body) {
    if (body->spooled)
        body_store_close_later(body->store, body->fd);
    body->spooled = false;
    if (body->store)
        body_close(body);
}
