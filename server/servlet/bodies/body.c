/* A spooled body is mapped only when a module asks for it. */
#include "servlet/bodies/body.h"

#include "base/log.h"
#include "base/private_fds.h"
#include "executor/close_later.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

const void *body_contents(struct body *body) {
    static _Atomic int64_t next_log_ms;
    if (body->size == 0)
        return "";
    if (body->data)
        return body->data;

    void *mapping = mmap(NULL, body->size + 1, PROT_READ, MAP_SHARED, body->fd, 0);
    if (mapping != MAP_FAILED)
        body->data = mapping;
    else if (log_is_due(&next_log_ms))
        log_core(LEVEL_ERROR, "cannot map a request body from SpoolDir: %s", strerror(errno));
    return body->data;
}

/* Returns the descriptor that is left to close, or -1. */
static int unmap(struct body *body) {
    int fd = body->fd;
    if (!body->is_spooled)
        return -1;
    if (body->data)
        munmap((void *)body->data, body->size + 1);
    *body = (struct body){.is_whole = true};
    return fd;
}

void body_close(struct body *body) {
    if (body->is_spooled)
        private_fd_close(unmap(body));
}

void body_discard(struct body *body, struct body_store *store) {
    fork_copy_remove(&body->for_forks);
    if (body->is_spooled)
        close_later(store->spooler, unmap(body));
}
