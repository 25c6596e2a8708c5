"""A process that a module starts has nothing of the server's, and keeps what is the module's."""
import os
import re
import signal
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from harness import TEST_MODULES, SANITIZED, at, compile_module, is_alive, wait_until

PARENT = f'LoadModule parent "{TEST_MODULES}/mod_parent.so"\n' + at("/p", "SetHandler parent")
BOTH_MODES = pytest.mark.parametrize("flags", [[], ["-X"]], ids=["supervised", "-X"])


def signals(pid, field):
    """Without those of the C library, which start at 32."""
    mask = int(re.search(rf"{field}:\t(\w+)", Path(f"/proc/{pid}/status").read_text())[1], 16)
    return {number for number in range(1, 32) if mask >> (number - 1) & 1}


@BOTH_MODES
def test_a_signal_ends_the_child_and_does_not_reach_the_server(prepare, flags):
    server = prepare(PARENT).start(*flags)
    serving = server.pid
    for name in ["TERM"] * 20 + ["INT", "HUP", "USR1", "PIPE"]:
        number = signal.Signals["SIG" + name].value
        assert server.request(f"/p/kill?number={number}").text == f"signal {number}"
    assert server.pid == serving and "SIG" not in server.log()


@BOTH_MODES
def test_a_child_can_log_and_exit(prepare, flags):
    # The other threads' memory is unreachable in a child, which LeakSanitizer would report.
    server = prepare(PARENT).start(*flags, env={"LSAN_OPTIONS": "detect_leaks=0"})
    assert server.request("/p/exit").text == "exit 7"
    server.expect_log(r"\[parent:notice\] .* a line from the child")


@BOTH_MODES
@pytest.mark.parametrize("how", ["fork", "daemon", "spawn"])
def test_a_child_has_only_the_modules_descriptors_and_signal_handling(prepare, tmp_path, flags,
                                                                      how):
    server = prepare(PARENT + "CustomLog access.log common\n")
    with open(tmp_path / "large", "wb") as large:
        large.truncate(64 << 20)
        server.start(*flags, pass_fds=[large.fileno()],
                     prefix=["env", "--ignore-signal=QUIT,HUP,CHLD", "--block-signal=ALRM"])
    idle = server.connect()
    assert idle.request("/").status == 200
    if not flags:  # so that the connection has come from another generation
        server.ask("reload")
        server.settle()
    server.connect().start(f"/p/file?path={large.name}").response(to_head=True)

    child = int(server.request(f"/p/leave/{how}", "POST", body=b"x" * 500000).text)
    try:
        held = [os.readlink(link) for link in Path(f"/proc/{child}/fd").iterdir()
                if int(link.name) > 2]
        # One pipe is the module's, and libuv makes itself a new one in every forked child.
        assert [target for target in held if not target.startswith("pipe:")] == ["/dev/zero"]
        assert not set(held) & set(server.descriptors())
        assert signals(child, "SigBlk") == set()
        assert signals(child, "SigIgn") == {signal.SIGURG}
        if not SANITIZED:  # which has handlers of its own
            assert signals(child, "SigCgt") == (set() if how == "spawn" else {signal.SIGUSR2})
    finally:
        os.kill(child, signal.SIGKILL)
        wait_until(lambda: not is_alive(child))


BUSY_CLOCK = """
#include <pthread.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
static _Atomic int done;
static void *tell_time(void *nothing) {
    while (!done)
        gmtime_r(&(time_t){0}, &(struct tm){0});
    return nothing;
}
static int fork_many(eg_request *req) {
    pthread_t thread;
    int status = 0;
    pthread_create(&thread, NULL, tell_time, NULL);
    for (int i = 0; i < 40 && status == 0; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(5);
            eg_log(NULL, EG_LOG_NOTICE, "from a child");
            _exit(0);
        }
        waitpid(child, &status, 0);
    }
    done = 1;
    pthread_join(thread, NULL);
    eg_log(req, EG_LOG_NOTICE, "from the parent");
    return eg_textf(req, 200, "%d", status);
}
static int init(eg_mount *mount) {
    return eg_route(mount, "GET /", fork_many);
}
EG_MODULE(clock, .init = init);
"""


def test_a_child_logs_the_right_time_although_another_thread_held_the_clocks_lock(prepare):
    server = prepare("LoadModule clock mod_clock.so\n" + at("/c", "SetHandler clock"))
    compile_module(server.folder / "mod_clock.so", BUSY_CLOCK)
    assert server.start(env={"TZ": "XXX3:30"}).request("/c").text == "0"
    child, parent = (
        datetime.strptime(server.expect_log(rf"\[(\S+)\].*from {who}")[1], "%Y-%m-%dT%H:%M:%S.%f%z")
        for who in ("a child", "the parent"))
    assert child.utcoffset() == parent.utcoffset() == -timedelta(hours=3, minutes=30)
    assert timedelta(0) <= parent - child < timedelta(minutes=1)
