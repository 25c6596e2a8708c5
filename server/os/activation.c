/* Matches passed sockets to Listen lines by address, so their order and names in the socket unit do
 * not matter. */
#include "os/activation.h"

#include "base/must.h"
#include "os/systemd.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

struct passed {
    int fd;                      /* -1 once closed */
    struct listen_config listen; /* the line that it would match */
};

/* Constant once the server has started, and kept until the process ends. */
static struct {
    struct arena arena;
    struct passed *sockets;
    size_t count;
} self;

static int option_of(int fd, int level, int name) {
    int value;
    return getsockopt(fd, level, name, &value, &(socklen_t){sizeof value}) == 0 ? value : -1;
}

static void describe_tcp(struct listen_config *listen, int fd) {
    const union address *address = &listen->address;
    bool is_v6 = address->any.sa_family == AF_INET6;
    char host[INET6_ADDRSTRLEN];
    inet_ntop(address->any.sa_family,
              is_v6 ? (const void *)&address->v6.sin6_addr : (const void *)&address->v4.sin_addr,
              host, sizeof host);
    listen->dual_stack = is_v6 && IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr) &&
                         option_of(fd, IPPROTO_IPV6, IPV6_V6ONLY) == 0;
    listen->written.text =
        must(listen->dual_stack ? arena_format(&self.arena, "%u", address_port(address))
                                : arena_format(&self.arena, is_v6 ? "[%s]:%u" : "%s:%u", host,
                                               address_port(address)));
}

/* Returns NULL, or what is wrong with the socket. */
static const char *take(struct passed *passed) {
    struct listen_config *listen = &passed->listen;
    int fd = passed->fd;
    union {
        struct sockaddr_storage room; /* so that the longest path still ends in a NUL */
        union address inet;
        struct sockaddr_un local;
    } bound;
    memset(&bound, 0, sizeof bound);
    if (option_of(fd, SOL_SOCKET, SO_TYPE) != SOCK_STREAM ||
        option_of(fd, SOL_SOCKET, SO_ACCEPTCONN) != 1)
        return "is not a listening stream socket; use ListenStream, and Accept=no";
    if (getsockname(fd, &bound.inet.any, &(socklen_t){sizeof bound}) != 0 ||
        fcntl(fd, F_SETFL, O_NONBLOCK) != 0)
        return strerror(errno);

    if (bound.room.ss_family == AF_UNIX && bound.local.sun_path[0] == '/') {
        listen->path = must(arena_string(&self.arena, bound.local.sun_path));
        listen->written.text = must(arena_format(&self.arena, "unix:%s", listen->path));
    } else if (bound.room.ss_family == AF_INET || bound.room.ss_family == AF_INET6) {
        memcpy(&listen->address, &bound.inet, address_size(&bound.inet));
        describe_tcp(listen, fd);
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    } else {
        return "is neither a TCP socket nor a Unix socket with an absolute path";
    }
    return activation_find(listen) >= 0 ? "has the address of an earlier one" : NULL;
}

bool activation_begin(struct diagnostics *diag) {
    int count = systemd_attach(diag);
    if (count <= 0)
        return count == 0;
    self.sockets = must(arena_alloc(&self.arena, (size_t)count * sizeof *self.sockets));
    for (; self.count < (size_t)count; self.count++) {
        struct passed *passed = &self.sockets[self.count];
        memset(passed, 0, sizeof *passed);
        passed->fd = FIRST_PASSED_SOCKET + (int)self.count;
        const char *problem = take(passed);
        if (problem)
            return diag_add(diag, NOWHERE, "descriptor %d, which systemd has passed, %s",
                            passed->fd, problem);
    }
    return true;
}

static bool has_line(const struct config *config, const struct listen_config *wanted) {
    for (size_t i = 0; i < config->listen_count; i++)
        if (listen_is_same(&config->listens[i], wanted))
            return true;
    return false;
}

bool activation_check(const struct config *config, struct diagnostics *diag) {
    unsigned earlier_errors = diag->count;
    for (size_t i = 0; i < self.count; i++)
        if (!has_line(config, &self.sockets[i].listen))
            diag_add(diag, (struct source_pos){config->document->file, 0},
                     "systemd has passed a socket that matches no Listen line; add \"Listen "
                     "%s\", or take it out of the socket unit and restart both units",
                     self.sockets[i].listen.written.text);
    return diag->count == earlier_errors;
}

int activation_find(const struct listen_config *wanted) {
    for (size_t i = 0; i < self.count; i++)
        if (listen_is_same(&self.sockets[i].listen, wanted))
            return self.sockets[i].fd;
    return -1;
}

void activation_close(void) {
    for (size_t i = 0; i < self.count; i++) {
        if (self.sockets[i].fd >= 0)
            close(self.sockets[i].fd);
        self.sockets[i].fd = -1;
    }
}
