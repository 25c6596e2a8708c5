"""The choice between io_uring and epoll, and what a connection's writes share. All other wire tests
run on epoll if EAGERD_IO_URING is Off."""
import functools
import socket
import struct

import pytest

from client import UnixClient, request_bytes
from harness import BUILD, HTTP1_ONLY, run

FORBIDDING = BUILD / "tests/without_io_uring"
RING = "anon_inode:[io_uring]"
BOTH = pytest.mark.parametrize("switch", ["On", "Off"])


@functools.cache
def kernel_allows_io_uring():
    """By the flags that the server asks for, SINGLE_ISSUER and DEFER_TASKRUN."""
    return run("/usr/bin/python3", "-c", "import ctypes; wanted = (ctypes.c_uint * 30)(0, 0, 12288)"
               "; exit(ctypes.CDLL(None).syscall(425, 1, wanted) < 0)").returncode == 0


NEEDS_IO_URING = pytest.mark.skipif(not kernel_allows_io_uring(),
                                    reason="this kernel lacks or forbids io_uring")


def rings(server):
    return server.descriptors(server.front_pid).count(RING)


def segments_received(client):
    """tcpi_data_segs_in"""
    return struct.unpack_from(
        "I", client.socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 160), 152)[0]


@NEEDS_IO_URING
@pytest.mark.parametrize("switch, count", [("On", 2), ("Off", 0)])
def test_each_loop_has_a_ring_unless_that_is_turned_off(serve, switch, count):
    server = serve(f"IOThreads 2\nEnableIOUring {switch}\nLogLevel info")
    server.expect_log("the front uses " + ("io_uring" if count else "epoll"))
    assert server.request("/").status == 200
    assert rings(server) == count and RING not in server.descriptors()


def test_where_io_uring_is_forbidden_epoll_serves(serve):
    server = serve("EnableIOUring On\nLogLevel info", prefix=[FORBIDDING])
    assert server.request("/echo", "POST", b"x" * 5000).body == b"x" * 5000
    assert rings(server) == 0
    server.expect_log("io-1 uses epoll, since io_uring is not available: Operation not permitted")


@NEEDS_IO_URING
@HTTP1_ONLY
def test_a_reload_that_turns_it_off_leaves_no_ring_and_loses_no_request(serve):
    server = serve("EnableIOUring On")
    request = request_bytes("POST", "/echo", b"body")
    client = server.connect()
    assert client.request("/").status == 200 and rings(server) > 0
    client.send(request[:20])
    server.configure("EnableIOUring Off")
    server.ask("reload")
    assert client.send(request[20:]).response().text == "body"
    client.close()
    server.settle()
    assert server.request("/").status == 200 and rings(server) == 0


@BOTH
def test_more_connections_speak_at_once_than_a_ring_has_buffers(serve, switch):
    server = serve(f"IOThreads 1\nEnableIOUring {switch}")
    clients = [server.connect() for _ in range(600)]
    for size in (10, 1900, 2048, 9000, 10):
        bodies = [b"%05d" % number * (size // 5) for number in range(len(clients))]
        for client, body in zip(clients, bodies):
            client.start("/echo", "POST", body)
        assert [client.response().body for client in clients] == bodies


@BOTH
def test_a_half_close_right_behind_a_request_is_seen(serve, switch):
    server = serve(f"EnableIOUring {switch}\nListen unix:s\nKeepAliveTimeout 1h")
    for connect in (server.connect, lambda: UnixClient(server.folder / "s")) * 50:
        with connect() as client:
            assert client.request("/").status == 200
            client.start("/").half_close()
            assert client.rest().count(b"HTTP/1.1 200") == 1


@BOTH
def test_quick_answers_to_a_pipeline_share_writes(serve, switch):
    """A busy machine can stretch any handler, so the best of many pipelines counts."""
    client = serve(f"EnableIOUring {switch}").connect()
    bodies = [b"%d" % number for number in range(16)]

    def writes_for_a_pipeline():
        before = segments_received(client)
        client.send(b"".join(request_bytes("POST", "/echo", body) for body in bodies))
        assert [client.response().body for _ in bodies] == bodies
        return segments_received(client) - before
    assert min(writes_for_a_pipeline() for _ in range(200)) <= len(bodies) // 2


@BOTH
@HTTP1_ONLY
def test_a_finished_answer_does_not_wait_for_a_slow_one(serve, switch):
    server = serve(f"EnableIOUring {switch}")
    client = server.connect()
    for _ in range(20):
        client.send(b"".join(request_bytes("GET", path) for path in ("/", "/", "/hold", "/")))
        assert [client.response().status for _ in range(2)] == [200, 200]
        server.gate.wait()
        assert not client.has_news()
        server.gate.release()
        assert [client.response().status for _ in range(2)] == [200, 200]
