"""A preloaded library that makes a server's own calls fail, kills at a step, slows its logs, and
moves its date."""
import ctypes
import functools
import itertools
import mmap
import os
from pathlib import Path

import pytest

from deploys import BUILDS
from harness import CC, SANITIZED, compile_module, wait_until

PRELOADS = pytest.mark.skipif(SANITIZED, reason="a sanitizer has its own allocator and calls")
# The library below also works in front of AddressSanitizer, but slowly.
INJECTS = pytest.mark.skipif(
    SANITIZED and not (any(word.startswith("-fsanitize=address") for word in CC)
                       and os.environ.get("EAGERD_CHECK_ALL")),
    reason="of the sanitizers, only AddressSanitizer has faults injected, and only with --all")

MEMORY, DESCRIPTORS, THREADS, DISK = range(1, 5)
ANY_THREAD, MAIN_THREAD, OTHER_THREADS = range(3)
NEW_GENERATION, NEW_FRONT = -1, -2  # in place of a pid: the first that starts from now on

LIBRARY = r"""
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MEMORY = 1, DESCRIPTORS, THREADS, DISK };
enum { ANY_THREAD, MAIN_THREAD };
enum { NEW_GENERATION = -1, NEW_FRONT = -2, STACKS = 1 << 16 };

static struct plan {
    _Atomic int kind, pid, threads, depth, countdown, in_a_row, failed;
    _Atomic int signal, date_shift_s, log_delay_ms;
    char step[32], site[2048];
    _Atomic uint32_t stacks[STACKS];
} *plan;

#define REAL(name) ({ static long (*real)(); real ? real : (real = dlsym(RTLD_NEXT, #name)); })

/* ---- Kills ---- */

static void reach(const char *step) {
    if (!plan || !plan->signal || strcmp(step, plan->step) != 0 || plan->pid <= 0)
        return;
    int number = atomic_exchange(&plan->signal, 0);
    plan->failed += number != 0;
    if (number)
        kill(plan->pid, number);
}

ssize_t send(int fd, const void *data, size_t size, int flags) {
    char type[32];
    if (plan && plan->signal && size > 9 && memcmp(data, "{\"type\":\"", 9) == 0 &&
        sscanf((const char *)data + 9, "%31[a-z-]", type) == 1)
        reach(type);
    return REAL(send)(fd, data, size, flags);
}

__attribute__((constructor)) static void begin(int count, char **arguments) {
    void *frame;
    backtrace(&frame, 1); /* the first call loads a library */
    int fd = open(getenv("FAULT_PLAN"), O_RDWR);
    plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    int role = count < 2                                   ? 0
               : strcmp(arguments[1], "--generation") == 0 ? NEW_GENERATION
               : strcmp(arguments[1], "--front") == 0      ? NEW_FRONT
                                                           : 0;
    if (!role)
        return;
    atomic_compare_exchange_strong(&plan->pid, &role, getpid());
    pid_t parent = getppid();
    reach("exec");
    while (plan->failed && plan->pid == parent && !strcmp(plan->step, "exec") &&
           getppid() == parent)
        usleep(1000);
}

/* ---- Calls that fail ---- */

/* By the offsets in their pages, which are the same in every process. */
static bool is_new(void **frames, int count) {
    uint32_t hash = 1;
    for (int i = 0; i < count; i++)
        hash = (hash ^ ((uintptr_t)frames[i] & 0xfff)) * 2654435761U + (hash >> 15);
    hash += !hash;
    for (uint32_t at = hash >> 16;; at++) {
        uint32_t found = 0;
        if (atomic_compare_exchange_strong(&plan->stacks[at % STACKS], &found, hash))
            return true;
        if (found == hash)
            return false;
    }
}

static void describe(void **frames, int count) {
    char *end = plan->site;
    Dl_info in;
    for (int i = 0; i < count && dladdr(frames[i], &in); i++)
        end += sprintf(end, "%.40s+%#zx ", basename(in.dli_fname),
                       (size_t)((char *)frames[i] - 1 - (char *)in.dli_fbase));
}

static _Thread_local __attribute__((tls_model("initial-exec"))) bool is_spared;

static __attribute__((noinline)) bool fails(int kind, int error) {
    if (!plan || plan->kind != kind || is_spared || plan->pid != getpid() ||
        (plan->threads != ANY_THREAD && (plan->threads == MAIN_THREAD) != (gettid() == getpid())) ||
        plan->failed >= plan->in_a_row)
        return false;
    if (!plan->failed) {
        void *frames[24];
        is_spared = true;
        bool is_due = plan->depth ? is_new(frames + 2, backtrace(frames, 2 + plan->depth) - 2)
                                  : --plan->countdown == 0;
        if (is_due)
            describe(frames + 2, backtrace(frames, 24) - 2);
        is_spared = false;
        if (!is_due)
            return false;
    }
    plan->failed++;
    errno = error;
    return true;
}

/* dlsym may allocate, so these are named directly. The weak ones are AddressSanitizer's. */
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
__attribute__((weak)) void *__interceptor_malloc(size_t), *__interceptor_calloc(size_t, size_t),
    *__interceptor_realloc(void *, size_t), *__interceptor_memalign(size_t, size_t);
#define ALLOCATOR(name) (__interceptor_##name ? __interceptor_##name : __libc_##name)

void *malloc(size_t size) {
    return fails(MEMORY, ENOMEM) ? NULL : ALLOCATOR(malloc)(size);
}
void *calloc(size_t count, size_t size) {
    return fails(MEMORY, ENOMEM) ? NULL : ALLOCATOR(calloc)(count, size);
}
void *realloc(void *old, size_t size) {
    return size && fails(MEMORY, ENOMEM) ? NULL : ALLOCATOR(realloc)(old, size);
}
void *aligned_alloc(size_t alignment, size_t size) {
    return fails(MEMORY, ENOMEM) ? NULL : ALLOCATOR(memalign)(alignment, size);
}

/* AddressSanitizer calls it in each new thread, and aborts if it fails. */
int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes) {
    is_spared = __interceptor_malloc != NULL;
    int error = REAL(pthread_getattr_np)(thread, attributes);
    is_spared = false;
    return error;
}

/* Each takes words alone, and six at most. */
#define WRAP(name, condition, result)                                                  \
    long wrap_##name(long a, long b, long c, long d, long e, long f) __asm__(#name);   \
    long wrap_##name(long a, long b, long c, long d, long e, long f) {                 \
        return (condition) ? (result) : REAL(name)(a, b, c, d, e, f);                  \
    }
#define NO_DESCRIPTOR fails(DESCRIPTORS, EMFILE)
#define NO_SPACE fails(DISK, ENOSPC)
#define NO_FILE(flags) (NO_DESCRIPTOR || (((flags) & (O_CREAT | __O_TMPFILE) & ~O_DIRECTORY) && \
                                          NO_SPACE))

/* A log's lines are dropped and counted, which has tests of its own. */
static bool is_stored(int fd) {
    struct stat status;
    return plan && plan->kind == DISK && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
           !(fcntl(fd, F_GETFL) & O_APPEND);
}

static void delay_if_log(int fd) {
    if (plan && plan->log_delay_ms && plan->pid == getpid() && (fcntl(fd, F_GETFL) & O_APPEND))
        usleep(1000 * plan->log_delay_ms);
}

WRAP(open, NO_FILE(b), -1)
WRAP(open64, NO_FILE(b), -1)
WRAP(openat, NO_FILE(c), -1)
WRAP(opendir, NO_DESCRIPTOR, 0)
WRAP(mkostemp, NO_DESCRIPTOR || NO_SPACE, -1)
WRAP(fcntl, (int)b == F_DUPFD_CLOEXEC && NO_DESCRIPTOR, -1)
WRAP(socket, NO_DESCRIPTOR, -1)
WRAP(socketpair, NO_DESCRIPTOR, -1)
WRAP(accept4, NO_DESCRIPTOR, -1)
WRAP(pipe2, NO_DESCRIPTOR, -1)
WRAP(eventfd, NO_DESCRIPTOR, -1)
WRAP(epoll_create1, NO_DESCRIPTOR, -1)
WRAP(memfd_create, NO_DESCRIPTOR, -1)
WRAP(sendmsg, ((struct msghdr *)b)->msg_controllen && fails(DESCRIPTORS, ETOOMANYREFS), -1)
WRAP(mmap, ((int)d & MAP_SHARED) && fails(MEMORY, ENOMEM), -1)
WRAP(pthread_create, fails(THREADS, EAGAIN), EAGAIN)
WRAP(fork, (reach("fork"), fails(THREADS, EAGAIN)), -1)
WRAP(mkdtemp, (reach("store"), NO_SPACE), 0)
WRAP(write, (delay_if_log(a), is_stored(a) && NO_SPACE), -1)
WRAP(pwrite, is_stored(a) && NO_SPACE, -1)
WRAP(sendfile, is_stored(a) && NO_SPACE, -1)

/* The kernel drops a descriptor for which the receiver has no room, and delivers the bytes. */
ssize_t recvmsg(int socket, struct msghdr *message, int flags) {
    ssize_t count = REAL(recvmsg)(socket, message, flags);
    if (count >= 0 && message->msg_controllen == CMSG_LEN(sizeof(int)) && NO_DESCRIPTOR) {
        close(*(int *)CMSG_DATA(CMSG_FIRSTHDR(message)));
        message->msg_controllen = 0;
        message->msg_flags |= MSG_CTRUNC;
    }
    return count;
}

/* ---- The date ---- */

int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = REAL(clock_gettime)(clock, now);
    if (plan && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE))
        now->tv_sec += plan->date_shift_s;
    return result;
}

time_t time(time_t *copy) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return copy ? *copy = now.tv_sec : now.tv_sec;
}
"""


@functools.cache
def built(name, source, *flags):
    return compile_module(Path(BUILDS.name) / f"{name}.so", source, "-O1", *flags)


class Plan(ctypes.Structure):
    """The library's struct of that name, in memory that the test shares with every process."""
    _fields_ = [*((name, ctypes.c_int) for name in (
        "kind", "pid", "threads", "depth", "countdown", "in_a_row", "failed", "signal",
        "date_shift_s", "log_delay_ms")),
        ("step", ctypes.c_char * 32), ("site", ctypes.c_char * 2048),
        ("stacks", ctypes.c_uint32 * (1 << 16))]


class Faults:
    """`env` is for the server."""

    def __init__(self, folder):
        path = folder / "plan"
        path.write_bytes(bytes(Plan()))
        with open(path, "r+b") as file:
            self.plan = Plan.from_buffer(mmap.mmap(file.fileno(), 0))
        # With tail calls, LeakSanitizer still sees which blocks are the dynamic loader's.
        library = built("faults", LIBRARY, "-fno-sanitize=all", "-foptimize-sibling-calls")
        self.env = {"LD_PRELOAD": str(library), "FAULT_PLAN": str(path),
                    "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "")
                    + ":verify_asan_link_order=0"}

    def allow_leaks(self):
        """The supervisor and the front give a config up by a jump, which leaves scratch memory."""
        self.env["ASAN_OPTIONS"] += ":detect_leaks=0"

    def kill_at(self, step, pid, number):
        """`step` is "store", "fork", "exec", or the type of a message that is about to be sent."""
        self.plan.step, self.plan.pid, self.plan.failed = step.encode(), pid, 0
        self.plan.signal = number

    def sweep(self, attempt, kind, pid, threads=ANY_THREAD, in_a_row=1, depth=8):
        """Calls `attempt` again and again, and yields its result once calls succeed again. Each
        time, the first call fails that comes from a stack, `depth` frames of it, which has yet to
        see a failure. Unlike counting calls, that spends one attempt on a loop, and misses no site
        when a cache has grown warm. It ends with the attempt in which nothing has failed.

        With a `depth` of 0 it does count, and so reaches each round of a loop. `pid` may be a
        function, which is called before each attempt while nothing fails."""
        plan = self.plan
        plan.threads, plan.in_a_row, plan.depth = threads, in_a_row, depth
        for plan.countdown in itertools.count(1):
            plan.pid, plan.failed, plan.site = pid() if callable(pid) else pid, 0, b""
            plan.kind = kind
            try:
                result = attempt()
            finally:
                plan.kind = 0
                print("failed at", plan.site.decode())  # shown if the test fails; for addr2line
            yield result
            if not plan.failed:
                return


def open_files(server, pid):
    """How many of each kind; the names of sockets and snapshots differ from time to time."""
    return sorted(target.partition(":")[0] if target[0] != "/" else os.path.basename(target)
                  for target in server.descriptors(pid))


def assert_comes_to_rest(server):
    def is_at_rest():
        status = server.status()
        return not (status["connections"]["open"] or status["suspended"] or status["draining"]
                    or any(executor[gauge] for executor in status["executors"].values()
                           for gauge in ("active", "queued", "offering")))
    wait_until(is_at_rest, "the gauges returning to rest")
