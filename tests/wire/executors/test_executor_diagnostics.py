"""Seeing inside an executor: histograms, log lines, stalls, stacks, advice and top."""
import contextlib
import json
import os
import pty
import re
import select
import subprocess
import termios
import threading
import time
from pathlib import Path

import pytest

from client import PATIENCE
from deploys import line_of, put_faulty
from harness import BUILD, EAGERCTL, at, pool, run, wait_until


def test_queue_wait_and_run_time_are_apart_and_reading_resets_nothing(serve):
    server = serve(pool(MaxThreads=1))
    sleeper = server.connect().start("/sleep?ms=1000")
    server.wait_for(active=1)
    assert (server.request("/").status, sleeper.response().status) == (200, 200)
    executor = server.counters()
    slow, fast = executor["routes"]["GET /sleep"], executor["routes"]["GET /"]
    assert slow["run_time"]["p99_us"] >= 1000000 > fast["run_time"]["p99_us"]
    assert fast["queue_wait"]["p50_us"] > slow["queue_wait"]["p50_us"]
    for name in ("queue_wait", "run_time"):
        assert executor[name]["sum_us"] == slow[name]["sum_us"] + fast[name]["sum_us"]
        assert sum(count for _, count in executor[name]["buckets"]) == executor[name]["count"] == 2
    assert server.counters()["routes"] == executor["routes"]
    assert re.search(r"^default +GET /sleep +0 +0 +1 .* 1\.\ds$", server.ask("status"), re.M)


def test_a_line_for_each_executor_at_the_interval(serve):
    server = serve("StatsLogInterval 50ms\n" + pool(MaxThreads=1))
    server.request("/")
    server.hold(3)
    server.expect_log('executor "default": threads=1 active=1 queued=2 completed=1 ')
    wait_until(lambda: server.log().count('executor "admin": threads=1 active=0 ') >= 3)


def test_a_stall_is_logged_when_it_starts_and_when_it_ends(serve):
    server = serve(pool(MaxThreads=1, StallThreshold="200ms"))
    server.hold(2)
    server.expect_log('executor "default" has stalled: 1 waiting')
    assert "no handler completes" in server.ask("status")
    server.gate.release(2)
    server.expect_log('the stall of executor "default" has ended')
    assert (server.log().count("has stalled"), server.counters()["stalled"]) == (1, False)


def test_waiters_that_keep_replacing_each_other_do_not_hide_a_stall(serve):
    server = serve(pool(MaxThreads=1, MaxQueueSize=1, RejectPolicy="discard-oldest",
                        StallThreshold="500ms"))
    wait_until(lambda: server.hold(1) and server.counters()["stalled"])


def test_a_brief_wait_after_a_long_rest_is_no_stall(serve):
    server = serve(pool(MaxThreads=1, StallThreshold="2s"))
    server.request("/")
    time.sleep(2.2)
    clients = server.hold(2, "/sleep?ms=300")
    assert [client.response().status for client in clients] == [200, 200]
    server.stop()
    assert "stall" not in server.log()


def all_are_blocked(server):
    """A handler that has reached the gate is still in its write until it next gets a CPU."""
    return not any("running" in Path(f"/proc/{each['tid']}/syscall").read_text()
                   for each in json.loads(server.ask("requests", "--json"))["requests"])


def test_a_full_server_still_answers_eagerctl_and_its_admin_routes(serve):
    server = serve(pool(MaxThreads=4, MaxQueueSize=4)
                   + "<Location /build>\nExecutor admin\n</Location>")
    server.hold(9)
    server.wait_for(active=4, queued=4, rejected=1)
    server.gate.wait(4)
    assert server.request("/build").status == 200
    assert server.ask("requests").count("GET /hold") == 4
    wait_until(lambda: all_are_blocked(server))
    output = server.ask("stacks")
    assert "4 handlers in /hold" in output and "(eagerd)" not in output


def cut(server):
    """Ends a server whose handlers never return."""
    server.allow_log("cut after running")
    server.ask("stop", "--now")
    assert server.process.wait(PATIENCE) == 0


def stacks(server):
    return json.loads(server.ask("stacks", "--json"))["stacks"]


@pytest.mark.parametrize("flags", [("-O0",), ("-O2",)])
def test_stacks_are_grouped_and_name_route_and_line(deploy, flags):
    server = deploy(faulty=(None, None, flags))
    assert server.ask("stacks") == "no handler is running\n"
    server.hold(5, "/faulty/hang")
    server.hold(1, "/faulty/spin")
    server.wait_for(active=6)
    wait_until(lambda: [len(group["requests"]) for group in stacks(server)] == [5, 1])
    for how in ("hang", "spin"):
        wait_until(lambda: re.search(
            rf"handlers? in /faulty/{{how}} \(module faulty\)\n(  .*\n)+"
            rf"    #\d fail_by at {line_of(how)} .*\n    #\d fail at {line_of('handler')} ",
            server.ask("stacks")))
    cut(server)


@pytest.mark.parametrize("flags", [("-O0",), ("-O2",), ("-O2", "-fno-omit-frame-pointer")])
def test_a_blocked_stack_goes_on_past_a_frame_of_unknown_size(deploy, flags):
    server = deploy(faulty=(None, None, flags))
    server.hold(1, "/faulty/array")
    wait_until(lambda: re.search(rf" sleep_below_an_array at {line_of('array')} .*\n"
                                 rf".* array at {line_of('outer')} .*\n$", server.ask("stacks")))
    cut(server)


def test_a_stuck_handler_is_not_given_the_stack_of_the_next_on_its_thread(serve):
    server = serve(pool(MaxThreads=1, StuckThreshold="200ms"))
    server.connect().start("/sleep?ms=203").start("/hold")
    server.expect_log(r"\[route /hold\] 1 handler (.*\n)+.* wait_at_gate ")
    assert "wait_at_gate" not in server.log().split("[route /hold] 1 handler")[0]


def test_taking_stacks_cuts_no_sleep_and_no_timed_recv_short(deploy):
    server = deploy(faulty=(None, None, ("-O0",)))
    sleeping, receiving = server.hold(1, "/sleep?ms=2000") + server.hold(1, "/faulty/timed-recv")
    outputs = []
    wait_until(lambda: outputs.append(server.ask("stacks")) or
               (sleeping.has_news() and receiving.has_news()))
    assert any(f"timed_recv at {line_of('recv')}" in output for output in outputs)
    assert sleeping.response().text == "slept"
    assert receiving.response().text == "Resource temporarily unavailable"


def test_a_hung_handlers_stack_is_right_after_a_new_build_is_deployed(deploy):
    server = deploy("GracefulShutdownTimeout 1h\n" + pool(StuckThreshold="1s"))
    server.hold(1, "/faulty/hang")
    server.wait_for(active=1)
    for flags in (("-O0",), ("-O1",)):
        put_faulty(server, flags=flags)
        server.ask("reload")
    server.expect_log(rf"in generation 1 .*\n(.*\n)+.* fail_by at {line_of('hang')} ")
    assert re.search(rf"of generation 1,.*\n(.*\n)+.* fail_by at {line_of('hang')} ",
                     server.ask("stacks"))
    cut(server)


@pytest.mark.parametrize("live", [False, True])
def test_stuck_handlers_are_logged_once_and_again_when_they_end(serve, live):
    server = serve("" if live else pool(StuckThreshold="300ms"))
    server.hold(3)
    server.gate.wait(3)
    if live:
        server.ask("set", "default", "StuckThreshold=1ms")
    server.wait_for(stuck=3, stuck_now=3)
    assert "stuck handlers in default: 3" in server.ask("status")
    wait_until(lambda: len(re.findall(r"\[id \S+ thread default-", server.log())) == 3)
    server.expect_log(r"\[route /hold\] \d handlers? of module \"probe\" stuck(.*\n)+"
                      r".* wait_at_gate at mod_probe.c:\d+")
    server.gate.release()
    server.wait_for(stuck=3, stuck_now=0)
    server.stop()
    assert len(re.findall(r"\[id \S+ thread default-", server.log())) == 3
    assert server.log().count("the stuck handler has ended") == 3


def test_where_tracing_is_forbidden_the_route_and_the_reason_are_given(deploy):
    server = deploy(("User nobody\n" if os.geteuid() == 0 else "") + pool(StuckThreshold="200ms"))
    server.request("/faulty/untraceable")
    server.hold(1, "/faulty/hang")
    server.expect_log(r"\[route /faulty/{how}\] 1 handler .*\n.*no stack: tracing is forbidden")
    assert re.search(r"in /faulty/{how} .*\n.*\n +no stack: tracing is forbidden",
                     server.ask("stacks"))
    cut(server)


@contextlib.contextmanager
def load(server, target, clients):
    """Each client sends again on every reply."""
    done = threading.Event()

    def again_and_again(client):
        while not done.is_set():
            client.request(target)

    threads = [threading.Thread(target=again_and_again, args=(server.connect(),))
               for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()


def advice(server, count=1):
    return wait_until(lambda: len(lines := server.counters()["advice"]) >= count and lines)


def follow(sentence):
    """Runs the command that advice ends with in a shell, from another folder."""
    assert ": eagerctl " in sentence
    result = run("sh", "-c", sentence[sentence.index("eagerctl "):], cwd="/",
                 env={**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"})
    assert result.returncode == 0, result
    return result.stdout


def open_alarms(server):
    return [alarm["kind"] for alarm in server.status()["alarms"]["open"]]


@pytest.mark.parametrize("settings", [
    {"MaxThreads": 5}, {"MaxThreads": 5, "LivenessAlarm": 30}, {"MaxThreads": 13},
    {"MaxThreads": 12, "ReservedThreads": 12},
    {"MaxThreads": 6, "MinSpareThreads": 5, "Growth": "lazy"}], ids=str)
def test_following_the_advice_ends_the_waiting_the_alarm_and_the_advice(serve, settings):
    server = serve(pool(**{"LivenessAlarm": 50, **settings}, AlarmClearAfter="500ms"))
    assert server.counters()["advice"] == []
    server.hold(10)
    server.wait_for(submitted=10)
    server.ask("set", "default", "LivenessAlarmHold=0")
    wait_until(lambda: open_alarms(server) == ["liveness"])
    [line] = advice(server)
    assert "advice for default: " in server.ask("status")
    follow(line)
    server.gate.wait(10)
    wait_until(lambda: open_alarms(server) == [])
    assert (server.counters()["advice"], server.counters()["queued"]) == ([], 0)


@pytest.mark.parametrize("name", ["-x", "it's $HOME; *"])
def test_the_command_of_advice_survives_awkward_names(serve, name):
    server = serve('RuntimeDir "a b\'c"\n' + pool(f'"{name}"', MaxThreads=2)
                   + at("/hold", f'Executor "{name}"'))
    server.hold(4)
    [line] = wait_until(lambda: server.counters(name)["advice"])
    assert "MaxThreads 2 (file) -> " in follow(line)
    server.gate.release(4)


def test_advice_is_withdrawn_when_the_load_has_gone(serve):
    server = serve(pool(MaxThreads=2))
    server.hold(4)
    advice(server)
    server.gate.release(4)
    wait_until(lambda: server.counters()["advice"] == [])


def test_advice_does_not_blame_the_cpu_that_another_executor_uses(serve):
    cpu = str(min(os.sched_getaffinity(0)))
    server = serve(pool(MaxThreads=2) + pool("burn") + at("/burn", "Executor burn"),
                   prefix=["taskset", "--cpu-list", cpu])
    with load(server, "/burn?ms=50", 4):
        server.hold(4)
        wait_until(lambda: "raise MaxThreads to about 8, if" in advice(server)[0])


def test_advice_beside_a_hung_route_is_not_to_add_threads(serve):
    server = serve(pool(MaxThreads=50, StallThreshold="1s"))
    server.hold(60)
    with load(server, "/sleep?ms=5", 1):
        wait_until(lambda: advice(server)[0].startswith("most threads are held by handlers"))
        assert "handlers in /hold" in follow(advice(server)[0])


@pytest.mark.extra
def test_advice_sees_through_the_cpu_that_refusals_take(serve):
    cpu = str(min(os.sched_getaffinity(0)))
    server = serve(pool(MaxThreads=10), prefix=["taskset", "--cpu-list", cpu])
    run("wrk", "-t1", "-c100", "-d2s", f"http://127.0.0.1:{server.port}/sleep?ms=100")
    assert int(re.search(r"raise MaxThreads to about (\d+)", advice(server)[0])[1]) >= 140


def test_advice_when_the_cpu_is_the_limit(serve):
    cpu = str(min(os.sched_getaffinity(0)))
    server = serve(pool(MaxThreads=4), prefix=["taskset", "--cpu-list", cpu])
    with load(server, "/burn?ms=20", 12):
        assert advice(server)[0].startswith("the CPU is the limit, so more threads will not help")


def test_advice_on_a_queue_that_is_longer_than_its_timeout_can_use(serve):
    server = serve(pool(MaxThreads=2, MaxQueueSize=500, QueueTimeout="300ms"))
    with load(server, "/sleep?ms=100", 30):
        line = advice(server, 2)[1]
    assert 2 <= int(re.search(r"than its timeout can use.* to about (\d+)", line)[1]) <= 8


def test_top_without_a_terminal_prints_one_seconds_figures(server):
    server.request("/sleep?ms=1")
    server.hold(2)
    server.gate.wait(2)
    with load(server, "/", 1):
        routes = server.ask("top").split("ROUTE\n")[1].splitlines()
    assert [line.split(maxsplit=8)[8] for line in routes] == ["/hold", "GET /", "GET /sleep"]
    assert routes[0].split()[0] == "2" and int(routes[1].split()[2]) > 0
    assert routes[2].split()[:7] == ["0", "0", "0", "0", "-", "-", "-"]


def test_status_and_top_count_the_requests_of_a_draining_generation(serve):
    server = serve(pool(MaxThreads=4))
    server.hold(12)
    server.wait_for(active=4, queued=8)
    server.ask("reload")
    server.hold(1)
    server.wait_for(active=1)
    status = server.ask("status")
    assert re.search(r"^generation 1 .* running 4, waiting 8$", status, re.M)
    assert re.search(r"^default +8/4 +4 +5 +8 ", status, re.M)
    assert re.search(r"^default +/hold +5 +8 +0 ", status, re.M)
    assert re.search(r"^ *5 +8 +0 +0 .* default +/hold$", server.ask("top"), re.M)
    server.gate.release(13)


def test_top_follows_a_reload_and_a_stop_and_restores_the_terminal(server):
    ours, theirs = pty.openpty()
    modes, screen = termios.tcgetattr(theirs), bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 65536))
        return text in screen

    with subprocess.Popen([EAGERCTL, "-f", server.config, "top"], stdin=theirs, stdout=theirs,
                          stderr=theirs) as top, contextlib.ExitStack() as stack:
        stack.callback(top.kill)
        wait_until(lambda: shows(b"generation 1 ") and shows(b"EXECUTOR"))
        server.ask("reload")
        wait_until(lambda: shows(b"generation 2 "))
        server.stop()
        wait_until(lambda: shows(b"unreachable"))
        os.write(ours, b"q")
        assert top.wait(PATIENCE) == 0
    assert shows(b"\x1b[?1049l") and termios.tcgetattr(theirs) == modes
    os.close(ours)
    os.close(theirs)
