"""Connections that are open during a reload, in every state."""
import pytest

from client import request_bytes
from deploys import swap
from harness import EVERY_PROTOCOL, HTTP1_ONLY, at, pool, wait_until


@HTTP1_ONLY
def test_idle_fresh_and_half_read_connections_meet_the_new_code(deploy):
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


@HTTP1_ONLY
def test_what_has_begun_ends_on_the_old_code_and_what_follows_on_the_new(deploy):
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
    assert [sending.response().text for _ in range(2)] == ["v2", "v2"]
    assert (len(unread.response().body), unread.response().text) == (8000000, "v2")


@HTTP1_ONLY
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


def test_max_connections_that_a_reload_lowers_closes_no_connection(deploy):
    server = deploy()
    clients = [server.connect() for _ in range(10)]
    assert all(client.request("/").status == 200 for client in clients)
    server.reconfigure("MaxConnections 2")
    swap(server, "v2")
    assert [client.request("/build").text for client in clients] == ["v2"] * 10


def test_a_full_backlog_leaves_room_for_a_reload(deploy):
    server = deploy(prefix=["prlimit", "--nofile=256"])
    server.allow_log("accepting pauses")
    clients = [server.connect() for _ in range(500)]
    server.expect_log("accepting pauses")
    swap(server, "v2")
    assert {client.request("/build").text for client in clients[:150]} == {"v2"}


@EVERY_PROTOCOL
def test_a_new_require_line_holds_at_once_even_for_a_client_that_ignores_pings(deploy):
    server = deploy()
    client = server.connect()
    client.answers_pings = False
    assert client.request("/").status == 200
    server.reconfigure(at("/", "Require all denied"))
    server.ask("reload")
    assert [client.request("/").status for _ in range(3)] == [403] * 3


@pytest.mark.over("tls", "h2")
def test_34_reloads_never_wait_for_idle_connections(serve):
    server = serve("GracefulShutdownTimeout 1h\nKeepAliveTimeout 1h")
    for _ in range(34):
        assert server.connect().request("/").status == 200
        server.ask("reload")
    server.settle()
    assert [client.request("/").status for client in server.clients] == [200] * 34
    assert "is waiting for" not in server.log()


@pytest.mark.over("h2")
def test_a_session_keeps_the_stream_limit_that_it_has_announced(deploy):
    server = deploy()
    client = server.connect()
    server.reconfigure("H2MaxSessionStreams 1")
    server.ask("reload")
    streams = [client.open("/hold") for _ in range(3)]
    server.gate.release(3)
    assert [stream.response().status for stream in streams] == [200] * 3


def test_a_head_that_is_half_read_meets_a_limit_that_a_reload_lowers(deploy):
    server = deploy()
    client = server.connect().send(b"GET /" + b"a" * 2000)
    wait_until(lambda: server.status()["connections"]["open"] == 1)
    server.reconfigure("LimitRequestLine 1000")
    server.ask("reload")
    assert client.send(b"a").response().status == 414
