"""Reloads that succeed: new code, listeners, rollback, their order, the old ones' end."""
import json
import os
import re
import signal
import socket

import pytest

from client import PATIENCE, Client
from deploys import Traffic, line_of, put_faulty, put_probe, refused, snapshots
from harness import free_port, is_alive, pool, wait_until


@pytest.mark.parametrize("flags", [(), ("-Wl,-z,nodelete",)])
def test_once_a_reload_returns_an_open_connection_gets_the_new_code(deploy, flags):
    server = deploy()
    client = server.connect()
    for generation, version in enumerate(["v2", "v3"], start=2):
        put_probe(server, version, *flags)
        assert re.fullmatch(rf"generation {generation} \(pid \d+\) is serving after a reload of "
                            r"\d+ ms: module probe changed, same config\n", server.ask("reload"))
        assert client.request("/build").text == version


def test_the_result_names_what_changed(deploy):
    server = deploy()
    server.configure("LoadModule probe mod_probe.so", probe=False)
    assert json.loads(server.ask("reload", "--json"))["changes"] == {
        "config": True, "certificates": False, "modules": [{"name": "faulty", "change": "removed"}]}
    server.reconfigure("")
    assert "module faulty added, config changed" in server.ask("reload")
    assert "no module changed, same config" in server.ask("reload")


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_reloads_even_if_every_process_gets_it(deploy, number):
    server = deploy()
    [held] = server.hold(1)
    server.gate.wait()
    put_probe(server, "v2")
    for pid in (server.pid, server.process.pid):
        os.kill(pid, number)
    server.expect_log("generation 2 .* is serving after a reload")
    server.gate.release()
    assert (held.response().text, held.request("/build").text) == ("v1", "v2")


def test_overwriting_and_truncating_the_file_leaves_the_running_version_alone(deploy):
    server = deploy()
    with Traffic(server, 4) as traffic:
        for change in (lambda: put_probe(server, "v2"),
                       lambda: os.truncate(server.folder / "mod_probe.so", 0),
                       (server.folder / "mod_probe.so").unlink):
            change()
            count = len(traffic.answered)
            wait_until(lambda: len(traffic.answered) > count + 20 or traffic.errors)
            assert server.request("/build").text == "v1"


def test_a_reload_does_not_cut_a_sleep_short(deploy):
    server = deploy()
    client = server.connect().start("/sleep?ms=2000")
    server.wait_for(active=1)
    server.ask("reload")
    assert client.response().text == "slept"


def test_a_rollback_restores_modules_and_config_whatever_the_files_say(deploy):
    server = deploy()
    assert "no earlier deploy" in refused(server, "rollback")
    client = server.connect()
    put_probe(server, "v2")
    server.reconfigure("LimitRequestBody 1")
    server.ask("reload")
    server.ask("reload")  # changes nothing
    server.ask("renew")
    server.config.write_text("Broken")
    assert "module probe changed, config changed" in server.ask("rollback")
    assert client.request("/build").text == "v1"
    assert client.request("/echo", "POST", b"long").status == 200
    server.ask("rollback")
    assert client.request("/build").text == "v2"
    server.settle()
    wait_until(lambda: len(snapshots(server)) == 2)


def test_a_reload_adds_and_removes_listeners(deploy):
    server, port = deploy(), free_port()
    server.reconfigure(f"Listen 127.0.0.1:{port}")
    server.ask("reload")
    with Client(port) as client:
        assert client.start("/hold") and server.gate.wait()
        server.reconfigure("")
        server.ask("reload")
        with pytest.raises(ConnectionRefusedError):
            Client(port)
        server.gate.release()
        assert client.response().status == 200


def test_a_listener_can_widen_on_its_port_and_stays_ours_alone(deploy):
    port = free_port()
    server = deploy(f"Listen 127.0.0.1:{port}")
    for address, host in ((f"{port}", "::1"), (f"127.0.0.1:{port}", "127.0.0.1")):
        server.reconfigure(f"Listen {address}")
        server.ask("reload")
        with Client(port, host) as client:
            assert client.request("/").status == 200
        with socket.socket() as rival, pytest.raises(OSError, match="in use"):
            rival.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            rival.bind(("127.0.0.1", port))
            rival.listen()


def test_reloads_that_overlap_are_served_in_turn(deploy):
    server = deploy()
    with Traffic(server, 4):
        commands = [server.begin("reload", "--json") for _ in range(10)]
        outputs = [command.communicate(timeout=3 * PATIENCE)[0] for command in commands]
    numbers = [int(re.search(r'"generation": (\d+)', output)[1]) for output in outputs]
    assert sorted(numbers) == list(range(2, 12))
    server.expect_log("generation 11 .* is serving")
    assert re.findall(r"generation (\d+) .* is serving", server.log()) == [
        str(number) for number in range(2, 12)]


def test_the_33rd_reload_waits_for_the_oldest_and_cuts_none(deploy):
    server = deploy("GracefulShutdownTimeout 1h\n" + pool(MinSpareThreads=0))
    held = []
    for count in range(1, 33):
        held += server.hold(1)
        server.gate.wait(count)
        server.ask("reload")
    with server.begin("reload") as waiting:
        assert re.match(r"eagerctl: waiting for the oldest of 32 draining generations to end: "
                        r"generation 1 ", waiting.stdout.readline())
        assert len(server.status()["draining"]) == 32
        server.gate.release(1)
        assert "generation 34 " in waiting.stdout.read()
    server.gate.release()
    assert [client.response().status for client in held] == [200] * 32


def test_hung_requests_of_old_generations_are_cut_at_the_deadline_and_named(deploy):
    server = deploy("GracefulShutdownTimeout 2s")
    fast, hung, pids = server.connect(), [], []
    for count in range(1, 11):
        hung += server.hold(1, f"/hold?tag={count}")
        server.gate.wait(count)
        pids.append(server.pid)
        server.ask("reload")
        assert fast.request("/").status == 200
    for count, client in enumerate(hung, start=1):
        server.expect_log(rf"/hold\] cut after running for \d+ ms: GET /hold\?tag={count}\b")
        assert (client.response().status, client.request("/").status) == (503, 200)
    wait_until(lambda: not any(map(is_alive, pids)))


def test_a_thread_that_a_module_never_joins_harms_no_reload(deploy):
    server = deploy(faulty=("start", "stray"))
    with Traffic(server, 4):
        for _ in range(50):
            server.ask("reload")
    server.settle()


def test_a_fini_that_hangs_is_shown_and_killed(deploy):
    server = deploy("GracefulShutdownTimeout 100ms", faulty=("fini", "hang"))
    put_faulty(server)
    server.ask("reload")
    server.expect_log(r"generation 1 .* has outlasted its deadline in a fini or a stop")
    server.expect_log(f"fail_by at {line_of('hang')}")
    server.allow_log(r" #\d+ ")
    server.settle()


def test_a_generation_that_alone_is_told_to_end_is_renewed(deploy):
    server = deploy()
    put_probe(server, "v2")
    with Traffic(server, 4):
        os.kill(server.pid, signal.SIGTERM)
        server.expect_log("generation 2 .* is serving")
    assert server.request("/build").text == "v1"
