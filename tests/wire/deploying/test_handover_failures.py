"""Connections that cannot move, or not at once, when their generation ends."""
import os
import signal
from pathlib import Path

import pytest

from client import PATIENCE, Client, request_bytes
from deploys import put_probe, refused, snapshots
from faults import DESCRIPTORS, MEMORY, NEW_GENERATION, OTHER_THREADS, PRELOADS, Faults
from harness import wait_until
from messages import last_response


def wait_for_connections(server, count):
    wait_until(lambda: server.status()["connections"]["open"] == count, f"{count} connections")


@pytest.mark.over("http1", "tls")
def test_a_stop_does_not_wait_long_for_a_client_that_has_yet_to_speak(serve):
    server = serve("GracefulShutdownTimeout 1h\nRequestReadTimeout handshake=1h header=1h")
    with Client(server.port) as client:
        wait_for_connections(server, 1)
        assert server.stop() == 0
        assert client.rest() == b""


@pytest.mark.over("tls")
@pytest.mark.parametrize("sent", [b"", b"\x16\x03\x01\x02\x00\x01"], ids=["silent", "begun"])
def test_a_client_that_leaves_during_its_handshake_is_let_go_at_once(serve, sent):
    server = serve("RequestReadTimeout handshake=1h")
    with Client(server.port) as client:
        client.send(sent).half_close()
        assert client.rest() == b""


def test_a_stop_serves_those_that_wait_for_room_in_the_relay(deploy):
    """The new generation is paused, so the relay fills with the requests that follow /hold."""
    server = deploy("WatchdogTimeout 1h")
    old, watcher = server.pid, request_bytes("GET", "/build", bytes(15000))
    clients = [client.send(watcher) for client in server.hold(40)]
    server.gate.wait(len(clients))
    put_probe(server, "v2")
    server.ask("reload")
    new = server.pid
    os.kill(new, signal.SIGSTOP)
    try:
        wait_until(lambda: all("T (stopped)" in status.read_text()
                               for status in Path(f"/proc/{new}/task").glob("*/status")))
        before = len(server.descriptors(old))
        server.gate.release()
        assert {client.response().text for client in clients} == {"v1"}
        wait_until(lambda: len(server.descriptors(old)) < before - len(clients), "the first move")
        server.process.terminate()
        wait_until(lambda: any(client.has_news() for client in clients), "the old one serving")
    finally:
        os.kill(new, signal.SIGCONT)
    assert {client.response().text for client in clients} == {"v1", "v2"}
    for client in clients:
        client.close()
    assert server.process.wait(PATIENCE) == 0


@PRELOADS
@pytest.mark.parametrize("kind, is_new, lines", [
    (DESCRIPTORS, False, 9), (DESCRIPTORS, True, 9), (MEMORY, True, 0), (MEMORY, True, 9)])
def test_something_runs_out_while_a_connection_moves(serve, tmp_path, kind, is_new, lines):
    """Only a lack of memory may cost the connection. Nine lines need a file of their own."""
    faults = Faults(tmp_path)
    server = serve("IOThreads 1", env=faults.env)
    server.allow_log("accepting pauses")

    def move():
        faults.plan.pid = 0
        with server.connect() as client:
            assert client.request("/").status == 200
            client.send(b"GET / HTTP/1.1\r\nHost: a\r\n" + b"X: %s\r\n" % (b"x" * 7000) * lines)
            assert server.request("/").status == server.request("/").status == 200  # it is read
            faults.plan.pid = NEW_GENERATION if is_new else server.pid
            server.ask("reopen")
            server.settle()
            try:
                return client.send(b"\r\n").response().status == 200
            except ConnectionError:
                return False
    outcomes = list(faults.sweep(move, kind, 0, OTHER_THREADS, depth=3))
    assert len(outcomes) > 1 and outcomes[-1] and all(outcomes) == (kind != MEMORY)
    assert server.status()["crashes"] == 0


def test_a_damaged_snapshot_is_named_and_a_reload_mends_it(server):
    client = server.connect()
    [snapshot] = snapshots(server)
    (snapshot / "config").chmod(0o600)
    os.truncate(snapshot / "config", 20)
    assert "the snapshot in RuntimeDir is damaged; reload" in refused(server, "reopen")
    server.ask("reload")
    server.ask("reopen")
    assert last_response(client.start("/", headers={"Connection": "close"})).status == 200
