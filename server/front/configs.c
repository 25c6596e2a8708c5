/* Opens and frees a front_config. */
#include "front/configs.h"

#include "base/log.h"
#include "base/must.h"
#include "base/private_fds.h"
#include "front/exchange/access_log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/resource.h>

enum {
    USUAL_MAX_CONNECTIONS = 16384,
    OWN_DESCRIPTORS = 25,
    LOOP_DESCRIPTORS = 8, /* libuv's, the uring's, and those of a channel */
};

struct front_config *front_config_new(void) {
    static unsigned last_serial;
    struct front_config *setup = must(calloc(1, sizeof *setup));
    setup->serial = ++last_serial;
    list_init(&setup->link);
    return setup;
}

/* Some descriptors are kept back for the front's own files, and for what a reload brings. */
static void choose_limits(struct front_config *setup, size_t loop_count) {
    const struct config *config = setup->config;
    int64_t wanted = config->connections.max_connections;
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    int64_t descriptors = setup->descriptor_limit = (int64_t)MIN(files.rlim_cur, INT32_MAX);
    int64_t own = OWN_DESCRIPTORS + (int64_t)(LOOP_DESCRIPTORS * loop_count +
                                              2 * (config->logs.file_count + config->listen_count));
    setup->descriptor_budget = MAX(descriptors - own - MIN(descriptors / 8, 512), 1);
    setup->connection_limit =
        MIN(wanted == UNSET ? USUAL_MAX_CONNECTIONS : wanted, setup->descriptor_budget);
    if (wanted != UNSET && wanted > setup->descriptor_budget)
        log_core(LEVEL_WARN,
                 "MaxConnections is lowered to %" PRId64 " by the limit of %" PRId64
                 " file descriptors",
                 setup->descriptor_budget, descriptors);
}

bool front_config_open(struct front_config *setup, const int *logs, const int *listeners,
                       size_t loop_count, struct diagnostics *diag) {
    const struct config *config = setup->config;
    setup->logs = access_logs_open(config, logs);
    if (!setup->logs)
        return diag_add(diag, NOWHERE, "cannot start the access logs: %s", strerror(errno));
    setup->listeners = listeners_new(config->listen_count, config->listen.backlog, setup->serial);
    setup->bound_addresses = must(calloc(config->listen_count + 1, sizeof(struct host_address)));
    for (size_t i = 0; i < config->listen_count; i++) {
        int fd = fcntl(listeners[i], F_DUPFD_CLOEXEC, 0);
        if (fd < 0)
            return diag_add(diag, config->listens[i].written.pos, "cannot listen on %s: %s",
                            config->listens[i].written.text, strerror(errno));
        private_fd_add(fd);
        union address bound = {0};
        getsockname(fd, &bound.any, &(socklen_t){sizeof bound});
        setup->bound_addresses[i] = host_address_of(&bound);
        listeners_set(setup->listeners, i, fd, config->listens[i].is_secure);
    }
    choose_limits(setup, loop_count);
    tls_contexts_warn_of_expiry(&setup->tls);
    return true;
}

void front_config_free(struct front_config *setup) {
    if (!setup)
        return;
    list_remove(&setup->link);
    listeners_free(setup->listeners);
    free(setup->bound_addresses);
    access_logs_close(setup->logs);
    tls_contexts_free(&setup->tls);
    if (setup->config == &setup->own_config)
        config_free(&setup->own_config);
    document_free(&setup->own_document);
    free(setup);
}
