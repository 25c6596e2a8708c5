/* It calls accept4 itself: when descriptors run out, libuv's listener closes every waiting
 * connection without a word. Here they wait in the kernel's backlog. */
#include "front/io/acceptor.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/must.h"
#include "base/private_fds.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

enum {
    ACCEPTS_PER_EVENT = 64
};

/* ---- A set of listeners ---- */

struct listeners *listeners_new(size_t count, int64_t backlog, unsigned serial) {
    struct listeners *set = must(calloc(1, sizeof *set + count * sizeof(struct listener)));
    set->count = count;
    set->backlog = backlog;
    set->serial = serial;
    for (size_t i = 0; i < count; i++)
        set->each[i].fd = -1;
    return set;
}

void listeners_set(struct listeners *listeners, size_t index, int fd, bool is_secure) {
    struct stat status = {0};
    fstat(fd, &status);
    listeners->each[index] = (struct listener){
        .set = listeners, .fd = fd, .inode = status.st_ino, .is_secure = is_secure};
}

void listeners_free(struct listeners *listeners) {
    for (size_t i = 0; listeners && i < listeners->count; i++)
        if (listeners->each[i].fd >= 0)
            private_fd_close(listeners->each[i].fd);
    free(listeners);
}

static bool has_socket(const struct listeners *listeners, ino_t inode) {
    for (size_t i = 0; listeners && i < listeners->count; i++)
        if (listeners->each[i].inode == inode)
            return true;
    return false;
}

/* ---- Accepting ---- */

/* Returns 0 or an errno. */
static int accept_one(struct acceptor *acceptor, const struct listener *listener) {
    union address peer = {0};
    private_fds_begin();
    int fd =
        accept4(listener->fd, &peer.any, &(socklen_t){sizeof peer}, SOCK_NONBLOCK | SOCK_CLOEXEC);
    private_fd_add(fd);
    private_fds_end();
    if (fd < 0)
        return errno == ECONNABORTED || errno == EINTR ? 0 : errno;
    if (peer.any.sa_family == AF_UNIX)
        peer = address_of_local_client();
    if (acceptor->on_accept(acceptor, fd, &peer, listener))
        return 0;
    private_fd_close(fd);
    return ENOMEM;
}

/* An accept that finds nothing costs several times as much, since it first makes a socket. */
static bool has_more(const struct listener *listener) {
    return poll(&(struct pollfd){.fd = listener->fd, .events = POLLIN}, 1, 0) > 0;
}

static void on_connection(uv_poll_t *poll, int status, int events) {
    (void)events;
    struct listener *listener = container_of(poll, struct listener, poll);
    struct acceptor *acceptor = listener->acceptor;
    acceptor->loop->now_us = clock_us();
    int error = -status, accepted = 0;
    while (!error && accepted < ACCEPTS_PER_EVENT && acceptor->has_room(acceptor, false) &&
           (accepted == 0 || has_more(listener)))
        accepted += !(error = accept_one(acceptor, listener));
    if (error == EAGAIN || (!error && accepted > 0))
        return;
    /* The flag comes first, so that a connection that closes from now on ends the pause. */
    acceptor->is_paused = true;
    if (!error && acceptor->has_room(acceptor, false))
        return;
    uv_poll_stop(poll);
    if (!error)
        acceptor->on_full(acceptor);
    else if (log_is_due(&acceptor->next_log_ms))
        log_core(LEVEL_ERROR, "accepting pauses: %s%s", strerror(error),
                 error == EMFILE || error == ENFILE ? "; raise the limit on file descriptors" : "");
}

void acceptor_resume(struct acceptor *acceptor) {
    if (!atomic_exchange(&acceptor->is_paused, false) || !acceptor->listeners)
        return;
    for (size_t i = 0; i < acceptor->listeners->count; i++) {
        struct listener *listener = &acceptor->listeners->each[i];
        int error = listener->acceptor
                        ? 0
                        : uv_poll_init_socket(&acceptor->loop->uv, &listener->poll, listener->fd);
        if (error) {
            acceptor->is_paused = true;
            continue;
        }
        listener->acceptor = acceptor;
        if (!uv_is_active((uv_handle_t *)&listener->poll))
            uv_poll_start(&listener->poll, UV_READABLE, on_connection);
    }
}

void acceptor_listen(struct acceptor *acceptor, struct listeners *listeners) {
    acceptor->listeners = listeners;
    acceptor->is_paused = true;
    acceptor_resume(acceptor);
}

/* ---- Closing ---- */

static void on_closed(uv_handle_t *handle) {
    struct listeners *set = container_of(handle, struct listener, poll)->set;
    if (--set->closing == 0)
        free(set);
}

void acceptor_close(struct acceptor *acceptor, const struct listeners *kept) {
    struct listeners *set = acceptor->listeners;
    acceptor->listeners = NULL;
    for (size_t i = 0; set && i < set->count; i++) {
        struct listener *listener = &set->each[i];
        int64_t left = has_socket(kept, listener->inode) ? 0 : set->backlog + 1;
        while (left-- > 0 && acceptor->has_room(acceptor, true) && !accept_one(acceptor, listener))
            continue;
        set->closing += listener->acceptor != NULL;
        if (listener->acceptor)
            uv_close((uv_handle_t *)&listener->poll, on_closed);
        private_fd_close(listener->fd);
    }
    if (set && set->closing == 0)
        free(set);
}
