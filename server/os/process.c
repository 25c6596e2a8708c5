/* Sets up what the whole process shares: allocators, limits, signal handlers and the user. */
#include "os/process.h"

#include "base/clock.h"
#include "base/cpus.h"
#include "base/list.h"
#include "base/must.h"
#include "base/private_fds.h"
#include "os/forks.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <jansson.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static void do_nothing(int signal_number) {
    (void)signal_number;
}

/* Handled, not ignored: a program that a handler runs would inherit SIG_IGN. */
static void make_harmless(int number) {
    sigaction(number, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
    forks_claim_signal(number);
}

/* Never returns NULL: Jansson 2.14 would leave a field out, and its parser would drop a byte or
 * overrun the heap. A thread other than the main one may be running a handler, so it aborts, which
 * is handled as a crash and spares the other requests. */
static void *allocate_json(size_t size) {
    if (on_out_of_memory.waits || on_out_of_memory.give_up)
        return must(malloc(size));
    void *memory = realloc_retrying(NULL, size);
    if (!memory && gettid() == getpid())
        out_of_memory();
    if (!memory)
        abort();
    return memory;
}

void process_prepare(void) {
    json_set_alloc_funcs(allocate_json, free);
    /* libuv aborts if a loop cannot grow its table of descriptors for a new connection. */
    uv_replace_allocator(malloc, realloc_retrying, calloc, free);

    /* Otherwise a client's socket could become standard output, and get a module's printf. */
    int fd;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        continue;
    if (fd >= 0)
        close(fd);

    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    /* The signal mask is inherited and libuv leaves it alone, so a blocked SIGCHLD would hide every
     * child's exit. */
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    make_harmless(SIGPIPE);
    make_harmless(SIGXFSZ);
}

/* close_range could do this, but only from Linux 5.11. */
void process_set_cloexec_on_all(void) {
    DIR *all = opendir("/proc/self/fd");
    for (const struct dirent *entry; all && (entry = readdir(all));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != dirfd(all) && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0)
            private_fd_add_found(fd);
    }
    if (all)
        closedir(all);
}

void process_handle_signal(uv_signal_t *handle, uv_signal_cb callback, int number) {
    if (uv_signal_start(handle, callback, number) == 0)
        forks_claim_signal(number);
}

void process_watch_signals(struct operator_signals *signals, uv_loop_t *loop, uv_signal_cb callback,
                           bool attached) {
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGWINCH};
    bool has_terminal =
        attached && (isatty(STDIN_FILENO) || isatty(STDOUT_FILENO) || isatty(STDERR_FILENO));
    for (size_t i = 0; i < array_length(numbers); i++) {
        uv_signal_init(loop, &signals->handles[i]);
        if (numbers[i] != SIGWINCH || !has_terminal)
            process_handle_signal(&signals->handles[i], callback, numbers[i]);
    }
}

void process_ignore_reload_signals(void) {
    make_harmless(SIGHUP);
    make_harmless(SIGUSR1);
}

void process_ignore_operator_signals(void) {
    process_ignore_reload_signals();
    make_harmless(SIGTERM);
    make_harmless(SIGINT);
}

void process_stop_ignoring_signals(void) {
    /* The others get their default: a handler would make a fault repeat for ever, and would cut a
     * sleep short whenever a child ends. */
    static const int STAY_HARMLESS[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                        SIGUSR1, SIGUSR2, SIGTSTP};
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) != 0 || action.sa_handler != SIG_IGN)
            continue;
        signal(number, SIG_DFL);
        for (size_t i = 0; i < array_length(STAY_HARMLESS); i++)
            if (STAY_HARMLESS[i] == number)
                make_harmless(number);
    }
}

size_t io_thread_count(const struct config *config) {
    int64_t wanted = config->process.io_threads;
    return (size_t)(wanted == UNSET ? usable_cpus() : wanted);
}

static void allow_nice_values(const struct config *config) {
    int64_t lowest = 0;
    for (size_t i = 0; i < config->executor_count; i++)
        lowest = earlier(lowest, config->executors[i].effective.thread_nice);
    if (lowest < 0)
        setrlimit(RLIMIT_NICE, &(struct rlimit){(rlim_t)(20 - lowest), (rlim_t)(20 - lowest)});
}

void process_set_private(bool is_private) {
    prctl(PR_SET_DUMPABLE, !is_private);
}

static bool switch_user(const struct config *config, bool is_private, struct diagnostics *diag) {
    const struct account *account = &config->process.account;
    uid_t uid = account->uid == UNSET ? geteuid() : (uid_t)account->uid;
    gid_t gid = account->gid == UNSET ? getegid() : (gid_t)account->gid;
    if (uid == geteuid() && gid == getegid())
        return true;
    allow_nice_values(config);
    if ((account->login ? initgroups(account->login, gid) : setgroups(0, NULL)) != 0 ||
        setresgid(gid, gid, gid) != 0 || setresuid(uid, uid, uid) != 0) {
        struct word wanted = account->user.text ? account->user : account->group;
        return diag_add(diag, wanted.pos, "cannot become %s: %s%s", wanted.text, strerror(errno),
                        errno == EPERM ? "; User and Group need eagerd to start as root" : "");
    }
    process_set_private(is_private);
    return true;
}

bool process_switch_user(const struct config *config, struct diagnostics *diag) {
    return switch_user(config, false, diag);
}

bool process_switch_user_privately(const struct config *config, struct diagnostics *diag) {
    process_set_private(true);
    return switch_user(config, true, diag);
}
