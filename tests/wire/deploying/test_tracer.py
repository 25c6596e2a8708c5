"""Stacks that are hard to take: of unknown shape, too deep, overwritten, or two at once."""
import platform
import re

import pytest

from deploys import allow_crashes
from harness import at, compile_module, pool, wait_until

AWKWARD = r"""
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline)) static int
static volatile int forever = 1;
static int *volatile nowhere;

OWN_FRAME leave_return_addresses(int depth) {
    return depth ? leave_return_addresses(depth - 1) ^ forever : getpid();
}
OWN_FRAME leave_a_frame_pointer(size_t size) {
    volatile char array[size];
    return array[0] = 0;
}
static int (*volatile indirect)(size_t) = leave_a_frame_pointer;
/* Unlike sleep, pause saves no frame pointer, and the array's size is not in the prologue. */
OWN_FRAME pause_below_an_array(size_t size) {
    leave_return_addresses(20);
    indirect(forever);
    volatile char array[size];
    array[0] = 0;
    while (forever)
        pause();
    return array[0];
}
static int array(eg_request *req) {
    return eg_text(req, 200 + pause_below_an_array(strlen(eg_path(req)) * 100), "");
}

OWN_FRAME pong(int depth);
OWN_FRAME ping(int depth) {
    return (depth ? pong(depth - 1) : *nowhere) ^ forever;
}
OWN_FRAME pong(int depth) {
    return ping(depth) - forever;
}
static int deep(eg_request *req) {
    return ping(100) + forever;
}

OWN_FRAME overrun(void) {
    volatile long *frame = __builtin_frame_address(0);
    for (int i = 1; i < 8; i++)
        frame[i] = 4096; /* where no code is */
    return 0;
}
static int overwrite(eg_request *req) {
    return overrun() + forever;
}

/* It faults in the PLT's stub for getppid, which can no longer read where to jump. */
static int stub(eg_request *req) {
    mprotect((void *)((size_t)&forever & ~4095UL), 4096, PROT_NONE); /* the GOT shares this page */
    return getppid() + 1;
}

static pthread_barrier_t both;
static int together(eg_request *req) {
    pthread_barrier_wait(&both);
    return *nowhere;
}

static int init(eg_mount *mount) {
    pthread_barrier_init(&both, NULL, 2);
    return eg_route(mount, "/array", array) || eg_route(mount, "/deep", deep) ||
           eg_route(mount, "/overwrite", overwrite) || eg_route(mount, "/together", together) ||
           eg_route(mount, "/stub", stub);
}
EG_MODULE(awkward, .init = init);
"""


@pytest.fixture
def awkward(prepare):
    def start(optimisation="-O0"):
        server = prepare("LoadModule awkward mod_awkward.so\nGracefulShutdownTimeout 100ms\n"
                         + at("/a", "SetHandler awkward") + pool(ReservedThreads=0))
        compile_module(server.folder / "mod_awkward.so", AWKWARD, "-fno-sanitize=all", optimisation,
                       "-Wl,-z,lazy")
        return server.start()
    return start


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_a_frame_pointer_is_found_among_stale_return_addresses(awkward, optimisation):
    server = awkward(optimisation)
    server.hold(1, "/a/array")
    stack = wait_until(lambda: re.search(r"(?s)#0 \w*pause .*", server.ask("stacks")))[0]
    assert re.findall(r"#\d+ (\w+) at mod_awkward", stack) == ["pause_below_an_array", "array"]
    assert "the rest" not in stack
    server.allow_log("cut after running")
    assert server.stop() == 0


def test_a_stack_that_is_too_deep_shows_its_innermost_frames(awkward):
    server = awkward()
    allow_crashes(server)
    assert server.request("/a/deep").status == 500
    server.expect_log("the rest is too deep")
    assert re.findall(r"#\d+ (\w+) at ", server.log()) == ["ping", "pong"] * 24


def test_an_overwritten_stack_is_said_to_be(awkward):
    server = awkward()
    allow_crashes(server)
    assert server.request("/a/overwrite").status == 500
    server.expect_log("no stack: it is overwritten")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only there can a PLT be unwound")
def test_a_stack_goes_on_from_a_stub_of_the_plt(awkward):
    server = awkward()
    allow_crashes(server)
    assert server.request("/a/stub").status == 500
    server.expect_log("#1 stub at mod_awkward.c")


def test_two_handlers_that_crash_together_both_get_a_500_and_a_stack(awkward):
    server = awkward()
    allow_crashes(server)
    assert [client.response().status for client in server.hold(2, "/a/together")] == [500, 500]
    wait_until(lambda: server.log().count("#0 together at mod_awkward.c") == 2, "both stacks")
    assert server.request("/").status == 200


def test_under_x_a_stuck_handler_is_named_without_a_stack(prepare):
    server = prepare(pool(StuckThreshold="50ms")).start("-X")
    server.hold(1)
    server.expect_log(r"\[route /hold\] the handler is stuck .* on thread default-\d+; no stack")
    server.gate.release(1)
