/* A body is in both processes while it crosses the channel, so bodies in memory get half the limit.
 * A spooled body is mapped, for eg_response and the encoders, and takes memory only if they look.
 */
#include "servlet/bodies/large_body.h"

#include "base/files.h"
#include "base/fork_copies.h"
#include "base/log.h"
#include "base/private_fds.h"
#include "executor/close_later.h"
#include "http/messages.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

struct large_body {
    struct large_body *next;
    const char *data;
    size_t size;
    int fd;            /* -1 if it is in memory */
    struct area *area; /* that has it; or NULL */
    struct fork_copy for_forks;
};

/* Returns 0 or -errno. */
static int spool(struct large_body *body, const char *folder, const void *data) {
    int fd = open_nameless(folder, "eagerd-response");
    int error = fd < 0 ? fd : write_all(fd, data, body->size, NULL);
    if (!error)
        error = write_all(fd, "", 1, NULL);

    void *mapping = error ? NULL : mmap(NULL, body->size + 1, PROT_READ, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED)
        error = -errno;
    if (error && fd >= 0)
        private_fd_close(fd);
    body->fd = error ? -1 : fd;
    body->data = error ? NULL : mapping;
    return error;
}

static const char *copy_to_memory(struct large_body *body, struct arena *arena, struct area *area,
                                  const void *data) {
    char *block = area_allocate(area, body->size);
    if (!block)
        return body->data = arena_copy(arena, data, body->size);
    *(char *)mempcpy(block, data, body->size) = '\0';
    body->area = area;
    fork_copy_add(&body->for_forks, block, body->size + 1);
    return body->data = block;
}

/* Without SpoolDir the body stays in memory, and the front cuts those that nobody reads. */
const char *large_body_add(struct large_body **list, struct body_store *store, struct arena *arena,
                           struct channel *channel, const void *data, size_t size) {
    static _Atomic int64_t next_log_ms;
    struct large_body *body = arena_alloc(arena, sizeof *body);
    if (!body)
        return NULL;
    *body = (struct large_body){.next = *list, .size = size, .fd = -1};
    *list = body;

    area_reclaim(&channel->own_area);
    int64_t front_bytes = board_of(channel)->buffered_bytes;
    if ((store->response_bytes += (int64_t)size) + front_bytes <= store->response_limit / 2)
        return copy_to_memory(body, arena, &channel->own_area, data);

    store->response_bytes -= (int64_t)size;
    int error = spool(body, store->folder, data);
    if (!error)
        return body->data;
    if (log_is_due(&next_log_ms))
        log_core(LEVEL_ERROR, "cannot spool a response in SpoolDir %s: %s", store->folder,
                 strerror(-error));
    store->response_bytes += (int64_t)size;
    return body->data = arena_copy(arena, data, size);
}

int large_body_file(const struct large_body *list, const char *copy) {
    while (list && list->data != copy)
        list = list->next;
    return list ? list->fd : -1;
}

void large_bodies_discard(struct large_body **list, struct body_store *store) {
    for (struct large_body *body = *list; body; body = body->next) {
        fork_copy_remove(&body->for_forks);
        if (body->area)
            area_free_when_read(body->area, body->data);
        if (body->fd < 0)
            store->response_bytes -= (int64_t)body->size;
        else
            munmap((void *)body->data, body->size + 1);
        close_later(store->spooler, body->fd);
    }
    *list = NULL;
}
