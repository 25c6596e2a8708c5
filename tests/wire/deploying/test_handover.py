"""Connections moving from one generation to the next, in every state and under load."""
import collections
import os
import re
import socket
import subprocess

import pytest

from client import PATIENCE, request_bytes
from deploys import Traffic, put_probe, snapshots
from harness import pool, wait_until


def swap(server, version):
    put_probe(server, version)
    server.ask("reload")


def await_supervisor(server):
    """A generation leaves the list of processes before the supervisor has closed its sockets. Once
    that has hung up on an empty call, it is past them, and holds no socket of this call either."""
    folder = os.open(server.folder / "run", os.O_PATH)
    with socket.socket(socket.AF_UNIX) as call:
        call.settimeout(PATIENCE)
        call.connect(f"/proc/self/fd/{folder}/control.sock")  # its own path may be too long
        os.close(folder)
        call.shutdown(socket.SHUT_WR)
        while call.recv(4096):
            continue


def at_rest(server):
    """The processes, their descriptors, and the snapshots."""
    server.settle()
    await_supervisor(server)
    return (len(server.descriptors(server.process.pid)), len(server.descriptors()),
            len(snapshots(server)))


def test_idle_fresh_and_half_read_connections_move(deploy):
    server = deploy()
    idle, fresh, half, large = (server.connect() for _ in range(4))
    assert idle.request("/build").text == "v1"
    half.send(b"GET /build HTTP/1.1\r\nHost: a\r")
    large.send(b"GET /build HTTP/1.1\r\nHost: a\r\n" + (b"X: " + b"x" * 7000 + b"\r\n") * 9)
    wait_until(lambda: server.status()["connections"]["open"] == 4)
    for version in ("v2", "v3"):
        swap(server, version)
        server.settle()
    idle.start("/build")
    fresh.start("/build")
    half.send(b"\n\r\n")
    large.send(b"\r\n")
    assert [client.response().text for client in (idle, fresh, half, large)] == ["v3"] * 4


def test_what_has_begun_ends_on_the_old_code_and_what_follows_moves(deploy):
    server = deploy(pool(MaxThreads=1))
    watcher = request_bytes("GET", "/build")
    unread = server.connect(receive_buffer=4096).start("/bytes?size=8000000").send(watcher)
    wait_until(unread.has_news)
    running, queued = (client.send(watcher * 3) for client in server.hold(2))
    queued.half_close()
    sending = server.connect().start("/hold", "POST", None, {"Content-Length": 2,
                                                             "Expect": "100-continue"})
    assert sending.response().status == 100
    server.wait_for(active=1, queued=1)
    swap(server, "v2")
    sending.send(b"ab" + watcher)
    server.gate.release(3)
    for client in (running, queued):
        assert [client.response().text for _ in range(4)] == ["v1", "v2", "v2", "v2"]
    assert [sending.response().text for _ in range(2)] == ["v1", "v2"]
    assert (len(unread.response().body), unread.response().text) == (8000000, "v2")


def test_a_connection_keeps_its_count_and_its_address(deploy):
    server = deploy('MaxKeepAliveRequests 2\nCustomLog access.log "%k %{remote}p"')
    client = server.connect()
    client.request("/")
    swap(server, "v2")
    assert client.request("/").headers["connection"] == "close"
    line = f"1 {client.socket.getsockname()[1]}\n"
    wait_until(lambda: line in (server.folder / "access.log").read_text())


def test_reloads_buy_an_idle_or_slow_client_no_time(deploy):
    server = deploy("KeepAliveTimeout 1s\nRequestReadTimeout header=1s")
    idle, slow = server.connect(), server.connect().send(b"GET / HT")
    idle.request("/")
    wait_until(lambda: server.ask("reload") and idle.has_news() and slow.has_news())
    assert (idle.rest(), slow.response().status) == (b"", 408)


def test_max_connections_does_not_turn_moving_connections_away(deploy):
    server = deploy()
    clients = [server.connect() for _ in range(10)]
    assert all(client.request("/").status == 200 for client in clients)
    server.reconfigure("MaxConnections 2")
    swap(server, "v2")
    assert [client.request("/build").text for client in clients] == ["v2"] * 10


def test_a_full_backlog_does_not_take_the_room_of_moving_connections(deploy):
    server = deploy(prefix=["prlimit", "--nofile=256"])
    server.allow_log("accepting pauses")
    clients = [server.connect() for _ in range(500)]
    server.expect_log("accepting pauses")
    client = clients[0].start("/sleep?ms=600")  # for the supervisor to hear of the count
    assert client.response().text == "slept"
    swap(server, "v2")
    assert {client.request("/build").text for client in clients[:150]} == {"v2"}


def test_a_hundred_swaps_lose_and_repeat_nothing(deploy):
    server = deploy('CustomLog access.log "%U%q"')
    swap(server, "v2")  # from now on a snapshot is kept for a rollback
    before = at_rest(server)
    watcher = server.connect()
    with Traffic(server) as traffic:
        for count in range(100):
            swap(server, f"v{count % 2 + 1}")
            assert watcher.request("/build").text == f"v{count % 2 + 1}"
    for client in server.clients:
        client.close()
    wait_until(lambda: at_rest(server) == before)
    server.stop()
    handled = re.findall(r"/echo\S+", (server.folder / "access.log").read_text())
    assert collections.Counter(handled) == collections.Counter(traffic.answered)


def swap_with_idle_connections(server, swaps):
    clients = [server.connect() for _ in range(5000)]
    wait_until(lambda: server.status()["connections"]["open"] >= 5000)
    for count in range(swaps):
        swap(server, f"v{count % 2 + 1}")
        assert clients[count * 37].request("/build").text == f"v{count % 2 + 1}"
    swap(server, "v3")
    assert {client.request("/build").text for client in clients} == {"v3"}
    for client in clients:
        client.close()


def test_five_thousand_idle_connections_move(deploy):
    swap_with_idle_connections(deploy("RequestReadTimeout header=0\nTimeout 1h"), 3)


PIPELINE = """
init = function() batch = string.rep(wrk.format("POST", "/echo", nil, "body"), DEPTH) end
request = function() return batch end
"""


@pytest.mark.extra
@pytest.mark.parametrize("depth, idle", [(1, False), (16, False), (1, True)])
def test_a_hundred_swaps_under_wrk(deploy, depth, idle):
    server = deploy("RequestReadTimeout header=0\nTimeout 1h\nKeepAliveTimeout 1h\n"
                    'CustomLog access.log "%{remote}p %k %U"')
    swap(server, "v2")
    before = at_rest(server)
    script = server.folder / "pipeline.lua"
    script.write_text(PIPELINE.replace("DEPTH", str(depth)))
    with subprocess.Popen(["wrk", "-t1", "-c64", "-d120s", "--timeout=20s", "-s", script,
                           f"http://127.0.0.1:{server.port}/"], stdout=subprocess.PIPE,
                          text=True) as wrk:
        try:
            wait_until(lambda: server.status()["connections"]["open"] == 64)
            if idle:
                swap_with_idle_connections(server, 100)
            for count in range(0 if idle else 100):
                swap(server, f"v{count % 2 + 1}")
        finally:
            wrk.send_signal(2)
        report = wrk.communicate(timeout=PATIENCE)[0]
    assert "Socket errors" not in report and "Non-2xx" not in report, report
    wait_until(lambda: at_rest(server) == before)
    server.stop()
    # On each of wrk's connections, the requests are numbered without a gap or a repeat.
    numbers = collections.defaultdict(list)
    log = (server.folder / "access.log").read_text()
    for port, number in re.findall(r"(\d+) (\d+) /echo", log):
        numbers[port].append(int(number))
    assert len(numbers) == 64
    assert all(sorted(seen) == list(range(len(seen))) for seen in numbers.values())
    counted = int(re.search(r"(\d+) requests in", report)[1])
    assert 0 <= sum(map(len, numbers.values())) - counted <= 64 * depth
