/* Walking a path costs four times as much as asking a descriptor. So a file that is in demand is
 * held open, and its name is taken to lead to it for as long as its folder's ctime stays the same.
 * One look at a folder serves all the requests that had arrived before it. */
#include "servlet/files/recheck.h"

#include "base/clock.h"
#include "base/private_fds.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    MAX_FOLDERS = 3, /* below the root */
    MAX_HELD = 4096,
    HELD_SHARE = 16, /* one part in so many of the limit on descriptors */
    /* A descriptor keeps its filesystem from being unmounted, and misses a mount on its file. */
    PERIOD_MS = 1000,
};

static bool status_at(const char *path, int flags, struct statx *status) {
    return statx(AT_FDCWD, path, flags, STATX_BASIC_STATS, status) == 0;
}

/* ---- Folders ---- */

/* This thread's last look. */
static _Thread_local struct look {
    uint64_t path_hash;
    int64_t began_us;
    bool is_good;     /* no folder below the root is a link, or missing */
    uint64_t version; /* a hash; 0 if a further change might not alter it */
} look;

/* The file's version is not enough: a folder may have been moved out of the root, and replaced by a
 * link to its new place. The root itself may be a link. */
static bool look_at_folders(char *path, size_t below, struct statx *status) {
    bool is_in_root = !strchr(path + below, '/');
    int count = 0;
    for (char *slash = path + below - is_in_root; (slash = strchr(slash, '/')); slash++) {
        *slash = '\0';
        bool is_folder = count++ < MAX_FOLDERS &&
                         status_at(path, is_in_root ? 0 : AT_SYMLINK_NOFOLLOW, status) &&
                         S_ISDIR(status->stx_mode);
        *slash = '/';
        if (!is_folder)
            return false;
    }
    return true;
}

static void update_look(char *path, size_t below, int64_t since_us) {
    uint64_t path_hash = XXH3_64bits_withSeed(path, (size_t)(strrchr(path, '/') - path), below);
    if (look.path_hash == path_hash && look.began_us > since_us)
        return;
    struct statx status = {0};
    look = (struct look){.path_hash = path_hash, .began_us = clock_us()};
    look.is_good = look_at_folders(path, below, &status);
    struct file_version version = version_of(&status);
    if (look.is_good && version_is_settled(&version))
        look.version = XXH3_64bits(&version, sizeof version);
}

/* ---- Held files ---- */

static struct {
    _Atomic unsigned period;
    pthread_mutex_t lock; /* guards the rest */
    int64_t began_ms;
    size_t count, most;
    int fds[MAX_HELD];
} held = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Returns the descriptor, or -1. O_PATH leaves the locks and leases on the file alone. */
static int hold(const char *path) {
    pthread_mutex_lock(&held.lock);
    int fd = -1;
    if (held.count < held.most) {
        private_fds_begin();
        private_fd_add(fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC));
        private_fds_end();
    }
    if (fd >= 0)
        held.fds[held.count++] = fd;
    pthread_mutex_unlock(&held.lock);
    return fd;
}

void recheck_tick(void) {
    int64_t now_ms = clock_ms();
    if (pthread_mutex_trylock(&held.lock) != 0)
        return;
    if (now_ms - held.began_ms >= PERIOD_MS) {
        struct rlimit limit = {0};
        getrlimit(RLIMIT_NOFILE, &limit);
        held.most = MIN(limit.rlim_cur / HELD_SHARE, MAX_HELD);
        held.began_ms = now_ms;
        held.period++;
        while (held.count > 0)
            private_fd_close(held.fds[--held.count]);
    }
    pthread_mutex_unlock(&held.lock);
}

/* ---- The check ---- */

/* A number that has gone to another file shows another version, so `fd` needs no lock. */
static bool has_version(int fd, const struct file_version *version) {
    struct statx status;
    return fd >= 0 && file_status(fd, &status) && version_matches(version, &status);
}

bool recheck_file(const struct file_version *version, struct recheck_hints *hints, char *path,
                  size_t below, int64_t since_us) {
    update_look(path, below, since_us);
    if (!look.is_good)
        return false;
    bool is_held = look.version && has_version(hints->fd, version);
    if (is_held && hints->folder == look.version)
        return true;

    struct statx status;
    if (!status_at(path, AT_SYMLINK_NOFOLLOW, &status) || !version_matches(version, &status))
        return false;
    /* The name was looked up in that folder only if the path still leads there. */
    uint64_t folder = look.version;
    if (folder && hints->folder != folder)
        update_look(path, below, INT64_MAX);
    if (!folder || look.version != folder)
        return true;
    hints->folder = folder;
    unsigned period = held.period;
    if (!is_held && atomic_exchange(&hints->period, period) == period)
        hints->fd = hold(path);
    return true;
}
