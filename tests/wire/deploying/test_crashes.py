"""A crash costs its own request, names its line, and is followed by a respawn."""
import os
import re
import signal
import time
from pathlib import Path

import pytest

from client import PATIENCE, request_bytes
from deploys import Traffic, line_of, put_faulty, put_probe
from harness import SANITIZED, STREAMS, at, compile_module, is_alive, pause, pool, wait_until


@pytest.mark.parametrize("flags", [("-O0",), ("-O2",)])
@pytest.mark.parametrize("how, headline, function", [
    ("segv", r"crashed with SIGSEGV \(address 0x0\)", "write_nowhere"),
    ("overflow", r"crashed with SIGSEGV \(stack overflow\)", "recurse"),
    ("bus", "crashed with SIGBUS", "read_past_file"),
    ("fpe", "crashed with SIGFPE", "fail_by"),
    ("ill", "crashed with SIGILL", "fail_by"),
    ("abort", "crashed with SIGABRT", "fail_by"),
    ("exit", r"called exit\(3\)", "fail_by"),
    ("null-call", "crashed with SIGSEGV", "fail_by"),
])
def test_a_crash_is_contained_and_explained(crashing, how, headline, function, flags):
    server = crashing('CustomLog access.log "%s %L"', faulty=(None, None, flags))
    old, idle, client = server.pid, server.connect(), server.connect()
    [neighbour] = server.hold(1)
    server.gate.wait()
    assert client.request(f"/faulty/{how}").status == 500
    assert client.request("/").status == 200, "even its connection lives on"
    match = server.expect_log(
        rf'\[id (\S+)\] \[route /faulty/{{how}}\] module "faulty" {headline}.* in generation 1 '
        rf"\(pid {old}\), thread default-\d+ \(tid \d+\): GET /faulty/{how}\n")
    server.expect_log(rf"#\d+ {function} at {line_of(how)} \(mod_faulty.so\)")
    server.expect_log(rf"#\d+ fail at {line_of('handler')} ")
    assert (idle.request("/").status, server.status()["crashes"]) == (200, 1)
    server.gate.release()
    assert neighbour.response().status == 200
    wait_until(lambda: not is_alive(old))
    assert f"500 {match[1]}\n" in (server.folder / "access.log").read_text()
    assert "life: fini" not in server.log() and "destructor ran" not in server.log()


def test_the_respawn_and_its_stack_use_the_snapshot_and_not_the_files(crashing):
    server = crashing()
    put_probe(server, "v2")
    (server.folder / "mod_faulty.so").write_text("gone")
    server.config.write_text("Broken")
    assert server.request("/faulty/segv").status == 500
    server.expect_log(f"write_nowhere at {line_of('segv')}")
    assert server.request("/build").text == "v1"


def test_requests_that_had_not_started_move_with_their_bodies(crashing):
    server = crashing(pool(MaxThreads=1, MaxQueueSize=9) + 'CustomLog access.log "%P %s %U"')
    old = server.pid
    server.hold(1)
    server.gate.wait()
    culprit = server.connect().start("/faulty/segv")
    server.wait_for(queued=1)
    plain = server.connect().start("/echo", "POST", b"x" * 200000).start("/build")
    chunked = server.connect().start("/echo", "POST", None, {"Transfer-Encoding": "chunked"})
    chunked.send(b"2\r\nab\r\n1;x\r\nc\r\n0\r\nT: 1\r\n\r\n")
    spooled = server.connect().start("/echo", "POST", b"x" * 300000)
    sending = server.connect().send(request_bytes("POST", "/echo", b"late")[:-2])
    server.wait_for(queued=4)
    server.gate.release()
    assert (culprit.response().status, spooled.response().body) == (500, b"x" * 300000)
    assert sending.send(b"te").response().text == "late"
    assert (plain.response().body, plain.response().text) == (b"x" * 200000, "v1")
    assert chunked.response().text == "abc"
    wait_until(lambda: not is_alive(old))
    assert f"{old} 200 /echo" not in (server.folder / "access.log").read_text()


def test_requests_of_a_streamed_route_that_had_not_started_move_too(crashing):
    server = crashing(STREAMS + pool(MaxThreads=1, MaxQueueSize=9))
    server.hold(1)
    server.gate.wait()
    culprit = server.connect().start("/faulty/segv")
    server.wait_for(queued=1)
    whole = server.connect().start("/s/echo", "POST", b"whole")
    chunked = server.connect().start("/s/echo", "POST", None, {"Transfer-Encoding": "chunked"})
    chunked.send(b"2\r\nab\r\n")
    asking = server.connect().start("/s/echo", "POST", None,
                                    {"Content-Length": 4, "Expect": "100-continue"})
    server.wait_for(queued=4)
    server.gate.release()
    assert culprit.response().status == 500
    server.ask("set", "default", "MaxThreads=3")  # each holds one until its body has come
    assert whole.response().text == "whole"
    assert chunked.send(b"1\r\nc\r\n0\r\n\r\n").response().text == "abc"
    assert asking.response().status == 100
    assert asking.send(b"late").response().text == "late"


@pytest.mark.skipif(SANITIZED, reason="a sanitizer replaces the allocator")
def test_a_crash_inside_malloc_still_gets_its_500(crashing):
    server = crashing("CrashDrainTimeout 0", env={"MALLOC_ARENA_MAX": "1"})
    # A main thread that is allocating at that very moment cannot answer, so it must be at rest.
    stat = Path(f"/proc/{server.status()['pid']}/stat")
    wait_until(lambda: stat.read_text().rpartition(") ")[2][0] == "S")
    assert server.request("/faulty/free").status == 500
    server.expect_log("free_twice at mod_faulty.c")
    assert server.status()["generation"] == 2


def test_connections_outlast_a_respawn_that_is_slower_than_the_crash_deadline(crashing):
    server = crashing("CrashDrainTimeout 0", faulty=("init", "slow"))
    clients = [server.connect() for _ in range(1000)]
    wait_until(lambda: server.status()["connections"]["open"] == 1000)
    assert server.request("/faulty/segv").status == 500
    assert {client.request("/").status for client in clients} == {200}


def test_a_stop_during_a_respawn_answers_what_was_waiting(crashing):
    server = crashing(faulty=("init", "slow"))
    client, old = server.connect(), server.pid
    assert client.request("/faulty/segv").status == 500
    wait_until(lambda: not is_alive(old))
    client.start("/")
    server.process.terminate()
    with client:
        assert client.response().status == 200
    assert server.process.wait(PATIENCE) == 0


def test_traffic_beside_crashes_loses_nothing(crashing):
    server = crashing()
    with Traffic(server):
        for _ in range(4):
            assert server.request("/faulty/segv").status == 500


@pytest.mark.parametrize("timeout", ["0", "300ms"])
def test_a_neighbour_that_hangs_is_cut_at_the_crash_deadline(crashing, timeout):
    server = crashing(f"CrashDrainTimeout {timeout}")
    [neighbour] = server.hold(1)
    server.gate.wait()
    assert server.request("/faulty/segv").status == 500
    assert (neighbour.response().status, neighbour.request("/").status) == (500, 200)
    server.expect_log(r"\[route /hold\] cut after running")


@pytest.mark.skipif(SANITIZED, reason="the sanitizers turn core dumps off")
@pytest.mark.skipif(not Path("/proc/sys/kernel/core_pattern").read_text().startswith("core"),
                    reason="core dumps do not go to the working folder here")
def test_the_process_dies_by_its_signal_and_dumps_core(crashing, tmp_path):
    server = crashing(prefix=["prlimit", "--core=1000000"], cwd=tmp_path)
    assert server.request("/faulty/abort").status == 500
    wait_until(lambda: list(tmp_path.glob("core*")))


def test_a_crash_in_a_thread_of_the_module(crashing):
    server = crashing()
    assert server.request("/faulty/thread").status == 200
    server.expect_log("a module's own thread crashed with SIGSEGV")
    server.expect_log(f"write_nowhere at {line_of('segv')}")
    assert server.status()["generation"] == 2


def test_a_crash_in_a_forked_child_is_not_the_servers(deploy):
    server = deploy()
    assert server.request("/faulty/child").text == "survived"
    assert server.status()["crashes"] == 0


@pytest.mark.parametrize("number, logged", [
    (signal.SIGKILL, "was ended by SIGKILL"), (signal.SIGABRT, r"was sent SIGABRT by pid \d+")])
def test_a_generation_that_is_killed_is_replaced(crashing, number, logged):
    server = crashing()
    old = server.pid
    os.kill(old, number)
    server.expect_log(logged)
    wait_until(lambda: not is_alive(old))
    assert server.request("/").status == 200


def test_a_generation_that_retires_unasked_is_a_crash_and_is_replaced_at_once(crashing, tmp_path):
    compile_module(tmp_path / "mod_deaf.so", """
        #include <sys/socket.h>
        static int end_channel(eg_request *req) {
            shutdown(3, SHUT_RD); /* as a module may that mistakes a descriptor for its own */
            return eg_text(req, 200, "");
        }
        static int init(eg_mount *mount) { return eg_route(mount, "GET /", end_channel); }
        EG_MODULE(deaf, .init = init);""")
    server = crashing(f"LoadModule deaf {tmp_path}/mod_deaf.so\n" + at("/deaf", "SetHandler deaf"))
    [held] = server.hold(1)
    server.gate.wait()
    assert server.request("/deaf").status == 200
    server.expect_log(r"generation 1 \(pid \d+\) has stopped taking requests unasked")
    server.expect_log("generation 2 .* respawned")
    assert server.request("/").status == 200
    server.gate.release()
    assert held.response().status == 200
    server.settle()
    assert server.status()["crashes"] == 1


def test_a_generation_that_stops_answering_is_replaced(crashing):
    server = crashing("WatchdogTimeout 2s\nCrashDrainTimeout 100ms")
    wait_until(lambda: server.threads("dispatch-1"))
    old = server.pid
    pause(old)
    assert server.request("/").status == 200
    server.expect_log(rf"the loops of generation 1 \(pid {old}\) have not answered for 2s")
    server.expect_log(r"thread dispatch-1:\n.* #0 ")
    wait_until(lambda: not is_alive(old))


def pauses_in(server):
    return [int(pause) for pause in re.findall(r"the next respawns in (\d+) ms", server.log())]


def test_crashes_on_every_request_back_off_until_a_fix_is_deployed(crashing):
    server = crashing()
    client, begun = server.connect(), time.monotonic()
    assert [client.request("/faulty/segv").status for _ in range(6)] == [500] * 6
    assert time.monotonic() - begun >= 1.5
    wait_until(lambda: pauses_in(server) == [100, 200, 400, 800, 1600])
    server.ask("reload")
    assert client.request("/faulty/segv").status == 500
    assert client.request("/").status == 200
    assert len(pauses_in(server)) == 5, "a deploy starts the count afresh"


def test_crashes_at_every_start_back_off_and_recover(crashing, tmp_path):
    switch = tmp_path / "switch"
    server = crashing(faulty=("init", "segv"), env={"FAULTY_SWITCH": str(switch)})
    server.allow_log(r"\[core:error\]")
    switch.touch()
    os.kill(server.pid, signal.SIGKILL)
    wait_until(lambda: pauses_in(server)[:3] == [100, 200, 400])
    assert re.search(r"the respawn has failed:\n.*during the init of module .*\n.*write_nowhere",
                     server.log())
    waiting = server.connect().start("/")
    switch.unlink()
    assert waiting.response().status == 200


def test_a_crash_is_mended_while_a_reload_hangs(crashing):
    server = crashing()
    put_faulty(server, "init", "hang")
    with server.begin("reload") as reload:
        assert "waiting for" in reload.stdout.readline()
        assert server.request("/faulty/segv").status == 500
        assert server.request("/").status == 200
        server.stop()


def test_a_request_in_absolute_form_moves_with_its_host(crashing):
    """As a Host line, its host would be over LimitRequestFieldSize."""
    server = crashing(pool(MaxThreads=1) + "LimitRequestFieldSize 100\n"
                      'CustomLog access.log "%P %s %{Host}i"')
    server.hold(1)
    server.gate.wait()
    server.connect().start("/faulty/segv")
    server.wait_for(queued=1)
    name = "a" * 200
    client = server.connect().start(f"http://{name}/")
    server.wait_for(queued=2)
    server.gate.release()
    assert client.response().status == 200
    line = f"{server.status()['pid']} 200 {name}\n"
    wait_until(lambda: line in (server.folder / "access.log").read_text())
