"""Timeout, KeepAliveTimeout and RequestReadTimeout. Each test shortens one and leaves the others
longer than the client's patience, so it is known which one fired."""
import contextlib
import os
import signal
import time
from pathlib import Path

import pytest

from both_halves import descriptors
from client import PATIENCE, request_bytes
from harness import HTTP1_ONLY, wait_until
from messages import CHUNKED, CONTINUE, counting, last_response, upload_head

pytestmark = HTTP1_ONLY

NO_READ_TIMEOUT = "RequestReadTimeout header=0 body=0\n"
OPEN_HEAD = b"GET / HTTP/1.1\r\nHost: a\r\nX: "
OPEN_BODY = upload_head(1000000)
STAGES = pytest.mark.parametrize("stage, start", [("header", OPEN_HEAD), ("body", OPEN_BODY)],
                                 ids=["header", "body"])


@contextlib.contextmanager
def takes_at_least(seconds):
    start = time.monotonic()
    yield
    assert time.monotonic() - start >= seconds


def trickle(client, piece, seconds=PATIENCE):
    """Sends the piece 50 times a second, until an answer comes. Returns whether one did."""
    end = time.monotonic() + seconds
    while not client.has_news() and time.monotonic() < end:
        client.send(piece)
        time.sleep(0.02)
    return client.has_news()


@pytest.mark.parametrize("start", [
    b"G", OPEN_HEAD, OPEN_BODY + b"half", request_bytes("POST", "/echo", headers=CHUNKED) + b"5",
    OPEN_BODY + bytes(300000)], ids=["method", "head", "body", "chunks", "spooled"])
def test_a_request_that_stalls_for_timeout_gets_408(serve, start):
    server = serve(NO_READ_TIMEOUT + "Timeout 300ms")
    with takes_at_least(0.3):
        assert last_response(server.connect().send(start)).status == 408


def test_a_body_that_never_follows_100_continue_gets_408(serve):
    server = serve(NO_READ_TIMEOUT + "Timeout 300ms")
    with takes_at_least(0.3):
        client = server.connect().send(upload_head(5, headers=CONTINUE))
        assert (client.response().status, last_response(client).status) == (100, 408)


@pytest.mark.parametrize("config", [NO_READ_TIMEOUT + "Timeout 300ms",
                                    "RequestReadTimeout header=300ms\nKeepAliveTimeout 1ms"],
                         ids=["Timeout", "RequestReadTimeout"])
def test_a_connection_that_never_speaks_is_closed_without_a_word(serve, config):
    server = serve(config)
    with takes_at_least(0.3):
        assert server.connect().rest() == b""


def test_a_slow_but_steady_sender_outlasts_timeout(serve):
    client = serve(NO_READ_TIMEOUT + "Timeout 1s").connect().send(OPEN_HEAD)
    assert not trickle(client, b"a", 1.4)
    client.send(b"\r\nTransfer-Encoding: chunked\r\n\r\n")
    assert not trickle(client, b"1\r\na\r\n", 1.4)
    assert client.send(b"0\r\n\r\n").response().status == 200


def test_a_client_that_stops_reading_is_reset_after_timeout(serve):
    server = serve("Timeout 300ms\nLogLevel info")
    with takes_at_least(0.3):
        client = server.connect(receive_buffer=4096).start("/bytes?size=8000000")
        server.expect_log("the client read nothing of the response within Timeout")
    with pytest.raises(ConnectionResetError):
        client.rest()


@pytest.mark.parametrize("target", ["/", "/missing"], ids=["by a worker", "by the loop"])
def test_a_client_that_pipelines_and_never_reads_is_dropped(serve, target):
    server = serve("Timeout 300ms\nKeepAliveTimeout 300ms")
    at_rest = len(descriptors(server))
    with takes_at_least(0.3):
        client = server.connect(receive_buffer=4096)
        with contextlib.suppress(ConnectionError):
            client.send(request_bytes("GET", target) * 200000)
        wait_until(lambda: client.has_news() and len(descriptors(server)) == at_rest)


def test_a_slow_but_steady_reader_outlasts_timeout(serve):
    """It reads too little for the server's socket to be reported writable."""
    client = serve("Timeout 1s").connect(receive_buffer=16384).start("/bytes?size=8000000")
    for _ in range(125):
        client.unread += client.socket.recv(8192)
        time.sleep(0.02)
    assert client.response().body == counting(8000000)


def test_no_timeout_runs_while_a_handler_does(serve):
    server = serve("Timeout 1s\nKeepAliveTimeout 1s\nRequestReadTimeout header=1s")
    client = server.connect().send(request_bytes("GET", "/sleep?ms=1400") + OPEN_HEAD)
    assert client.response().text == "slept"
    assert client.send(b"a\r\n\r\n").response().status == 200


@pytest.mark.parametrize("target", ["/", "/missing"], ids=["by a worker", "by the loop"])
def test_an_idle_connection_is_closed_after_keep_alive_timeout(serve, target):
    client = serve("KeepAliveTimeout 300ms").connect()
    with takes_at_least(0.3):
        assert "connection" not in client.request(target).headers
        assert client.rest() == b""


def test_each_request_starts_keep_alive_timeout_again(serve):
    client = serve("KeepAliveTimeout 1s").connect()
    end = time.monotonic() + 1.4
    wait_until(lambda: client.request("/").status == 200 and time.monotonic() > end)
    assert not client.has_news()


def test_keep_alive_timeout_spares_a_request_that_has_begun(serve):
    server = serve("KeepAliveTimeout 100ms\nIOThreads 1")
    begun = server.connect().send(request_bytes("GET", "/") + OPEN_HEAD)
    assert begun.response().status == 200
    assert server.connect().start("/").rest().endswith(b"Hello, World!")
    assert begun.send(b"a\r\n\r\n").response().status == 200


def test_only_keep_alive_timeout_applies_between_requests(serve):
    server = serve("Timeout 1s\nRequestReadTimeout header=1s\nIOThreads 1")
    idle = server.connect()
    assert idle.request("/").status == 200
    assert server.connect().rest() == b""
    assert idle.request("/").status == 200


@pytest.mark.parametrize("process", ["front_pid", "pid"], ids=["front", "generation"])
def test_a_pause_of_the_server_is_not_held_against_its_clients(serve, process):
    server = serve("Timeout 1s\nKeepAliveTimeout 1s\nIOThreads 1")
    pid = getattr(server, process)
    idle, uploading = server.connect(), server.connect()
    assert idle.request("/").status == 200
    assert uploading.send(upload_head(2, headers=CONTINUE)).response().status == 100
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: all("T (stopped)" in status.read_text()
                               for status in Path(f"/proc/{pid}/task").glob("*/status")))
        idle.start("/")
        uploading.send(b"hi")
        time.sleep(1.1)
    finally:
        os.kill(pid, signal.SIGCONT)
    assert (uploading.response().status, idle.response().status) == (200, 200)


@STAGES
def test_request_read_timeout_ends_a_trickle(serve, stage, start):
    server = serve(NO_READ_TIMEOUT + f"RequestReadTimeout {stage}=300ms")
    with takes_at_least(0.3):
        assert trickle(client := server.connect().send(start), b"a")
    assert last_response(client).status == 408


@STAGES
def test_bytes_earn_time_at_min_rate(serve, stage, start):
    server = serve(NO_READ_TIMEOUT + f"RequestReadTimeout {stage}=300ms,MinRate=1000")
    with takes_at_least(0.3 + 0.5):
        assert trickle(client := server.connect().send(start + b"a" * 500), b"a")
    assert last_response(client).status == 408


@STAGES
def test_no_rate_earns_more_than_the_maximum(serve, stage, start):
    server = serve(NO_READ_TIMEOUT + f"RequestReadTimeout {stage}=200ms-600ms,MinRate=1")
    with takes_at_least(0.6):
        assert trickle(client := server.connect().send(start + b"a" * 100), b"a")
    assert last_response(client).status == 408


def test_a_head_request_that_times_out_gets_no_body(serve):
    client = serve("Timeout 300ms").connect().send(b"HEAD / HTTP/1.1\r\nHo")
    assert last_response(client, to_head=True).status == 408
