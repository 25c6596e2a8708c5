/* Binds and listens, with advice in each error message. */
#include "os/listeners.h"

#include "base/log.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

static bool set_option(int fd, int level, int name, int value) {
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

void listener_allow_overlap(int fd, bool allowed) {
    set_option(fd, SOL_SOCKET, SO_REUSEPORT, allowed);
}

void listeners_announce(const struct config *config) {
    for (size_t i = 0; i < config->listen_count; i++)
        if (i == 0 || config->listens[i].written.text != config->listens[i - 1].written.text)
            log_core(LEVEL_NOTICE, "eagerd " PACKAGE_VERSION " is serving on %s%s",
                     config->listens[i].written.text, config->listens[i].is_secure ? " https" : "");
}

/* A descriptor, or -errno. */
static int listen_at(const union address *address, bool dual_stack, int backlog, bool overlaps) {
    int family = address->any.sa_family;
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    listener_allow_overlap(fd, overlaps);
    /* Accepted sockets inherit TCP_NODELAY, which saves a call on each. */
    if (set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) &&
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1) &&
        (family == AF_INET || set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, !dual_stack)) &&
        bind(fd, &address->any, address_size(address)) == 0 &&
        (overlaps || listen(fd, backlog) == 0))
        return fd;
    int error = errno;
    close(fd);
    return -error;
}

static const char *advice(int error) {
    switch (error) {
    case EADDRINUSE:
        return "; another program listens there";
    case EACCES:
        return "; a port below 1024 needs root or CAP_NET_BIND_SERVICE";
    case EADDRNOTAVAIL:
        return "; this machine does not have that address";
    default:
        return "";
    }
}

int listener_open(const struct listen_config *wanted, int64_t backlog, bool overlaps,
                  struct diagnostics *diag) {
    int fd = listen_at(&wanted->address, wanted->dual_stack, (int)backlog, overlaps);
    if (fd == -EAFNOSUPPORT && wanted->dual_stack) { /* a kernel without IPv6 */
        union address any = {
            .v4 = {.sin_family = AF_INET, .sin_port = wanted->address.v6.sin6_port}};
        fd = listen_at(&any, false, (int)backlog, overlaps);
    }
    if (fd >= 0)
        return fd;
    diag_add(diag, wanted->written.pos, "cannot listen on %s: %s%s", wanted->written.text,
             strerror(-fd), advice(-fd));
    return -1;
}

int listener_open_unix(const struct listen_config *wanted, const struct config *config,
                       struct socket_file **file, struct diagnostics *diag) {
    unsigned earlier_errors = diag->count;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    *file = fd < 0 ? NULL : socket_file_bind(fd, wanted, diag);
    if (*file && socket_file_set_access(*file, config, diag) &&
        listen(fd, (int)config->listen.backlog) == 0)
        return fd;
    if (diag->count == earlier_errors)
        diag_add(diag, wanted->written.pos, "cannot listen on %s: %s", wanted->written.text,
                 strerror(errno));
    socket_file_release(*file);
    *file = NULL;
    if (fd >= 0)
        close(fd);
    return -1;
}
