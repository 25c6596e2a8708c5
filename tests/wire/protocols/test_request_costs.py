"""What a keep-alive request costs, in counts that do not depend on the machine's speed.

The figure held is that of the usual request, since timers add calls of their own to a few."""
import itertools
import os
import re
import signal
from pathlib import Path
from statistics import mode

import pytest

from client import PATIENCE
from harness import SANITIZED, compile_module, program, wait_until
from test_transports import NEEDS_IO_URING

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitizer has its own allocator and calls")

REQUESTS = 60
HEADERS = {f"X-Header-{number}": "x" * 30 for number in range(11)}  # as many as a browser sends

# Preloaded, it is the allocator. Loaded as a module, it tells how often that has been called.
COUNTER = r"""
#include <errno.h>
#include <stdlib.h>

_Atomic long allocations;

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t),
    *__libc_memalign(size_t, size_t);

void *malloc(size_t size) { return allocations++, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return allocations++, __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return allocations++, __libc_realloc(old, size); }
void *memalign(size_t unit, size_t size) { return allocations++, __libc_memalign(unit, size); }
void *aligned_alloc(size_t unit, size_t size) { return memalign(unit, size); }
int posix_memalign(void **out, size_t unit, size_t size) {
    return (*out = memalign(unit, size)) ? 0 : ENOMEM;
}

static int count(eg_request *req) {
    if (eg_query(req, "large"))
        eg_alloc(req, 1 << 20);
    return eg_textf(req, 200, "%ld", allocations);
}

static int init(eg_mount *mount) { return eg_route(mount, "GET /{name}", count); }

EG_MODULE(counter, .init = init);
"""


@pytest.fixture
def counter(tmp_path):
    return compile_module(tmp_path / "mod_counter.so", COUNTER)


@pytest.fixture
def unstarted(prepare, counter):
    return prepare(f"IOThreads 1\nLoadModule counter {counter}\n"
                   "<Location />\nSetHandler counter\n</Location>", probe=False)


def ask_at_rest(client, pid, target="/a"):
    """A request that finds a thread awake makes other calls."""
    def is_at_rest():
        return all((task / "stat").read_text().rpartition(") ")[2][0] == "S"
                   for task in Path(f"/proc/{pid}/task").iterdir())
    wait_until(is_at_rest, "every thread sleeping")
    reply = client.request(target, headers=HEADERS)
    assert reply.status == 200
    return int(reply.body)


def test_a_request_allocates_nothing(unstarted, counter):
    server = unstarted.start("-X", env={"LD_PRELOAD": str(counter)})
    client = server.connect()

    def usual_allocations(target):
        totals = [ask_at_rest(client, server.pid, target) for _ in range(REQUESTS)]
        return mode(after - before for before, after in zip(totals, totals[1:]))
    assert usual_allocations("/a") == 0
    assert usual_allocations("/a?large=1") == 1


@pytest.mark.parametrize("switch, loop", [
    ("Off", "epoll_wait recvfrom write epoll_wait epoll_wait sendto"),
    pytest.param("On", "io_uring_enter write io_uring_enter io_uring_enter", marks=NEEDS_IO_URING)])
def test_the_system_calls_of_a_request_that_comes_alone(unstarted, switch, loop):
    config = re.sub(r"EnableIOUring \w+", "", unstarted.config.read_text())
    unstarted.config.write_text(f"{config}\nEnableIOUring {switch}\n")
    trace = unstarted.folder / "trace"
    server = unstarted.start("-X", prefix=[program("strace"), "--follow-forks", "--output", trace])
    pid, = server.children()
    try:
        client = server.connect()
        for _ in range(REQUESTS):
            ask_at_rest(client, pid)
        serving = {task.name for task in Path(f"/proc/{pid}/task").iterdir()
                   if (task / "comm").read_text().startswith(("io-", "dispatch-", "default-"))}
    finally:
        os.kill(pid, signal.SIGTERM)  # strace would not pass it on
        assert server.process.wait(PATIENCE) == 0
    # Where the kernel has a vDSO for the machine's clock, reading that is no system call.
    calls = [name.replace("epoll_pwait", "epoll_wait")
             for thread, name in re.findall(r"(?m)^(\d+) +(\w+)\(", trace.read_text())
             if thread in serving and name != "clock_gettime"]
    each = [" ".join(sorted(calls[at:end])) for at, end in itertools.pairwise(
        [at for at, name in enumerate(calls) if name == "write"][::2])]
    assert len(each) >= REQUESTS // 2
    dispatcher, worker = "epoll_wait futex", "futex write"
    assert mode(each).split() == sorted(f"{loop} {dispatcher} {worker}".split())
