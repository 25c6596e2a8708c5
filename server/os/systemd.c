/* Talks to systemd through libsystemd, which is loaded only if the environment shows systemd. If it
 * were linked, it and the libraries that it needs would be in every process of every server. */
#include "os/systemd.h"

#include "base/clock.h"
#include "base/list.h"
#include "base/log.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>

_Static_assert(FIRST_PASSED_SOCKET == SD_LISTEN_FDS_START, "the protocol fixes it");

#define MISSING "libsystemd.so.0 cannot be loaded; on Debian, install libsystemd0"

enum {
    LINE_BYTES = 256,
    FEEDS_PER_TIMEOUT = 4,
};

/* Only the main thread uses this. */
static struct {
    __typeof__(sd_notify) *notify; /* NULL if nobody listens */
    uint64_t watchdog_us;          /* 0: none */
    uv_timer_t feeder;
    enum service_state state;
    char line[LINE_BYTES];
    _Atomic int64_t next_complaint_ms;
} self;

int systemd_attach(struct diagnostics *diag) {
    bool listens = getenv("NOTIFY_SOCKET") != NULL, passes = getenv("LISTEN_FDS") != NULL;
    if (!listens && !passes)
        return 0;
    void *library = dlopen("libsystemd.so.0", RTLD_NOW | RTLD_LOCAL);
    __typeof__(sd_notify) *notify = library ? dlsym(library, "sd_notify") : NULL;
    __typeof__(sd_listen_fds) *count_sockets = library ? dlsym(library, "sd_listen_fds") : NULL;
    __typeof__(sd_watchdog_enabled) *find_watchdog =
        library ? dlsym(library, "sd_watchdog_enabled") : NULL;
    if (!notify || !count_sockets || !find_watchdog) {
        if (passes) {
            diag_add(diag, NOWHERE, "cannot take the sockets of LISTEN_FDS: " MISSING);
            return -1;
        }
        /* A container may have the variable without anybody waiting for an answer. */
        fputs("eagerd: NOTIFY_SOCKET is ignored: " MISSING "\n", stderr);
        return 0;
    }
    self.notify = listens ? notify : NULL;
    if (!listens || find_watchdog(0, &self.watchdog_us) <= 0)
        self.watchdog_us = 0;
    int count = count_sockets(0);
    if (count >= 0)
        return count;
    diag_add(diag, NOWHERE, "cannot take the sockets of LISTEN_FDS: %s", strerror(-count));
    return -1;
}

static void send_message(const char *message) {
    int result = self.notify(0, message);
    if (result < 0 && log_is_due(&self.next_complaint_ms))
        log_core(LEVEL_WARN, "cannot reach systemd at NOTIFY_SOCKET: %s", strerror(-result));
}

void systemd_tell(enum service_state state, const char *line) {
    static const char *const WORDS[] = {[SERVICE_STARTING] = "",
                                        [SERVICE_READY] = "READY=1\n",
                                        [SERVICE_RELOADING] = "RELOADING=1\n",
                                        [SERVICE_STOPPING] = "STOPPING=1\n"};
    bool is_new = state != self.state;
    if (!self.notify || (!is_new && strncmp(line, self.line, sizeof self.line - 1) == 0))
        return;
    self.state = state;
    snprintf(self.line, sizeof self.line, "%s", line);

    char stamp[48] = "", message[LINE_BYTES + 96];
    if (is_new && state == SERVICE_RELOADING)
        snprintf(stamp, sizeof stamp, "MONOTONIC_USEC=%" PRId64 "\n", clock_us());
    snprintf(message, sizeof message, "%s%sSTATUS=%s", is_new ? WORDS[state] : "", stamp,
             self.line);
    send_message(message);
}

static void on_feeding_time(uv_timer_t *timer) {
    (void)timer;
    send_message("WATCHDOG=1");
}

void systemd_feed_watchdog(uv_loop_t *loop) {
    if (!self.watchdog_us)
        return;
    uv_timer_init(loop, &self.feeder);
    uv_timer_start(&self.feeder, on_feeding_time, 0,
                   self.watchdog_us / 1000 / FEEDS_PER_TIMEOUT + 1);
}

/* Compares whole names, since a module may well have a LISTEN_ADDRESS. */
bool systemd_owns_variable(const char *entry) {
    static const char *const NAMES[] = {
        "NOTIFY_SOCKET=",  "LISTEN_FDS=",    "LISTEN_FDNAMES=", "LISTEN_PID=",
        "LISTEN_PIDFDID=", "WATCHDOG_USEC=", "WATCHDOG_PID="};
    for (size_t i = 0; i < array_length(NAMES); i++)
        if (strncmp(entry, NAMES[i], strlen(NAMES[i])) == 0)
            return true;
    return false;
}
