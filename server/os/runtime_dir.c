/* Claims RuntimeDir with an OFD lock on the pid file, which other processes can test without taking
 * it. */
#include "os/runtime_dir.h"

#include "base/chars.h"
#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char PID_FILE[] = "eagerd.pid", LAYOUT_FILE[] = "eagerd.layout",
                  CONFIG_FILE[] = "eagerd.config";

enum {
    LAYOUT = 1
};

/* 0 if there is no layout file, or a power cut has left it empty. -1 with diagnostics. */
static long read_layout(int folder, struct word path, struct diagnostics *diag) {
    char text[16] = "", *end;
    int fd = openat(folder, LAYOUT_FILE, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
    int error = size < 0 ? errno : 0;
    if (fd >= 0)
        close(fd);
    if (size == 0 || error == ENOENT)
        return 0;

    long layout = strtol(text, &end, 10);
    if (error)
        diag_add(diag, path.pos, "cannot read %s/%s: %s", path.text, LAYOUT_FILE, strerror(error));
    else if (!is_digit(text[0]) || layout == 0 || *end != '\n')
        diag_add(diag, path.pos,
                 "%s/%s is damaged; remove it, unless a later release has used that folder",
                 path.text, LAYOUT_FILE);
    else if (layout > LAYOUT)
        diag_add(diag, path.pos,
                 "RuntimeDir %s has layout %ld, which is a later release's; run that release, or "
                 "give this one a RuntimeDir of its own",
                 path.text, layout);
    else
        return layout;
    return -1;
}

/* Returns 0 or an errno. */
static int write_layout(int folder) {
    int fd = openat(folder, LAYOUT_FILE, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);
    if (fd < 0)
        return errno;
    fchmod(fd, 0644); /* whatever the umask, since the next server may be another user's */
    int error = dprintf(fd, "%d\n", LAYOUT) < 0 ? errno : 0;
    close(fd);
    return error;
}

/* Returns 0 or an errno; EWOULDBLOCK if another server holds the lock. */
static int lock_pid_file(struct runtime_dir *runtime) {
    for (;;) {
        struct stat status;
        struct flock whole_file = {.l_type = F_WRLCK};
        runtime->pid_file =
            openat(runtime->folder, PID_FILE, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);
        if (runtime->pid_file < 0 || fcntl(runtime->pid_file, F_OFD_SETLK, &whole_file) != 0 ||
            fstat(runtime->pid_file, &status) != 0)
            return errno;
        runtime->was_abandoned = status.st_size > 0;
        if (status.st_nlink > 0)
            break;
        close(runtime->pid_file); /* a server that was just stopping has removed it */
    }
    if (ftruncate(runtime->pid_file, 0) != 0 || dprintf(runtime->pid_file, "%d\n", getpid()) < 0)
        return errno;
    return 0;
}

/* The file also holds the pid, so that a stale one is recognised beside a server that writes no
 * such file. Returns 0 or an errno. */
static int write_config_path(int folder, const char *config) {
    unlinkat(folder, CONFIG_FILE, 0);
    int fd = openat(folder, CONFIG_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0)
        return errno;
    int error = dprintf(fd, "%d %s", getpid(), config) < 0 ? errno : 0;
    close(fd);
    return error;
}

static void remove_own_files(int folder) {
    unlinkat(folder, CONFIG_FILE, 0);
    unlinkat(folder, PID_FILE, 0);
}

static void close_both(struct runtime_dir *runtime) {
    if (runtime->pid_file >= 0)
        close(runtime->pid_file);
    if (runtime->folder >= 0)
        close(runtime->folder);
    *runtime = (struct runtime_dir){.folder = -1, .pid_file = -1};
}

bool runtime_dir_claim(struct runtime_dir *runtime, const struct config *config,
                       struct diagnostics *diag) {
    struct word path = config->process.runtime_dir;
    *runtime = (struct runtime_dir){.folder = -1, .pid_file = -1};
    int error = -make_folders(path.text, 0755);
    if (!error && (runtime->folder = open(path.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        error = errno;

    /* First, since in another layout even the pid file may mean something else. */
    long layout = error ? 0 : read_layout(runtime->folder, path, diag);
    if (layout < 0) {
        close_both(runtime);
        return false;
    }
    if (!error)
        error = lock_pid_file(runtime);
    bool is_locked = !error;
    if (!error && layout == 0)
        error = write_layout(runtime->folder);
    if (!error)
        error = write_config_path(runtime->folder, config->document->path);
    if (!error)
        return true;
    if (is_locked)
        remove_own_files(runtime->folder);

    if (error == EWOULDBLOCK)
        diag_add(diag, path.pos,
                 "a server is already running on RuntimeDir %s, with pid %d; stop it, or give "
                 "this one a RuntimeDir of its own",
                 path.text, runtime_dir_owner(runtime->folder));
    else
        diag_add(diag, path.pos, "cannot use RuntimeDir %s: %s", path.text, strerror(error));
    close_both(runtime);
    return false;
}

void runtime_dir_release(struct runtime_dir *runtime) {
    if (runtime->pid_file >= 0)
        remove_own_files(runtime->folder);
    close_both(runtime);
}

pid_t runtime_dir_owner(int folder) {
    char pid[16] = "";
    struct flock whole_file = {.l_type = F_WRLCK};
    int fd = openat(folder, PID_FILE, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return 0;
    bool claimed = fcntl(fd, F_OFD_GETLK, &whole_file) == 0 && whole_file.l_type != F_UNLCK &&
                   read(fd, pid, sizeof pid - 1) > 0;
    close(fd);
    return claimed ? (pid_t)strtol(pid, NULL, 10) : 0;
}

bool runtime_dir_config(int folder, char path[PATH_MAX]) {
    char text[PATH_MAX + 16] = "", *end;
    pid_t owner = runtime_dir_owner(folder);
    int fd = owner ? openat(folder, CONFIG_FILE, O_RDONLY | O_CLOEXEC | O_NOFOLLOW) : -1;
    if (fd < 0)
        return false;
    bool is_read = read(fd, text, sizeof text - 1) > 0;
    close(fd);
    return is_read && strtol(text, &end, 10) == owner && *end == ' ' &&
           snprintf(path, PATH_MAX, "%s", end + 1) < PATH_MAX;
}

struct sockaddr_un runtime_dir_control_address(int folder) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" CONTROL_SOCKET, folder);
    return address;
}
