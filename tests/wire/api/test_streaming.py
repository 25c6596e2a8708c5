"""Bodies that are read and written piece by piece, on the handler's thread."""
import os
import re
import signal
import subprocess
import time

import pytest

from both_halves import descriptors, memory_bytes
from certificates import root
from client import PATIENCE, request_bytes
from harness import EVERY_PROTOCOL, HTTP1_ONLY, SANITIZED, STREAMS, pool, program, wait_until
from messages import last_response

pytestmark = EVERY_PROTOCOL

CHUNKED = {"Transfer-Encoding": "chunked"}
GONE = "the client has gone"


def pattern(size):
    return (bytes(range(251)) * (size // 251 + 1))[:size]


@pytest.fixture
def server(serve):
    return serve(STREAMS + 'CustomLog access.log "%>s %O %X"')


def test_streams_of_any_size_arrive_in_a_pipeline(server):
    sizes = [0, 1, 65536, 65537, 5 << 20]
    client = server.connect().send(
        b"".join(request_bytes("GET", f"/s/download?size={size}") for size in sizes))
    for size in sizes:
        response = client.response()
        assert response.body == pattern(size)
        assert (response.headers["before"], response.headers.get("after")) == ("1", None)
    assert client.request("/").status == 200


@pytest.mark.parametrize("method, status", [("HEAD", 200), ("GET", 204), ("GET", 205)])
def test_a_response_without_a_body_ends_after_its_head(server, method, status):
    client = server.connect()
    assert client.request(f"/s/download?size={1 << 50}&status={status}", method).status == status
    assert client.request("/").status == 200
    server.expect_log(f"download: {GONE}")


@HTTP1_ONLY
def test_http_1_0_gets_the_body_up_to_the_close(server):
    sent = b"GET /s/download?size=300000 HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"
    head, body = server.connect().send(sent).rest().split(b"\r\n\r\n", 1)
    assert b"Connection: close" in head and b"chunked" not in head and body == pattern(300000)
    assert wait_until((server.folder / "access.log").read_text).split() == [
        "200", str(len(head) + 4 + len(body)), "-"]


@HTTP1_ONLY
def test_http_1_0_gets_what_the_kernel_still_holds_at_the_close(server):
    sockets = descriptors(server)
    client = server.connect(receive_buffer=4096)
    client.send(b"GET /s/download?size=20000 HTTP/1.0\r\n\r\n").half_close()
    wait_until(client.has_news)
    wait_until(lambda: set(descriptors(server)) <= set(sockets), "the close")
    assert client.rest().endswith(pattern(20000))


@pytest.mark.parametrize("query, cause", [("fail", "returned 1"), ("header", "headers have left")])
def test_a_failure_cuts_the_connection_after_what_was_written(server, query, cause):
    client = server.connect().start(f"/s/download?size=10&{query}")
    assert client.response(to_head=True).status == 200
    assert client.chunk() == pattern(10) and client.is_cut()
    server.expect_log(f"{cause}.*; cutting the connection")
    if not client.is_multiplexed:
        with pytest.raises(ConnectionResetError):
            server.connect().send(f"GET /s/download?{query} HTTP/1.0\r\n\r\n".encode()).rest()


@HTTP1_ONLY
@pytest.mark.parametrize("end", ["stop --now", "kill"])
def test_http_1_0_gets_a_reset_when_the_process_ends(server, end):
    client = server.connect().send(b"GET /s/park?type=a/b&then=finish HTTP/1.0\r\n\r\n")
    assert client.response(to_head=True).status == 200
    server.allow_log(r"\[core:|never given")
    if end == "kill":
        os.kill(server.pid, signal.SIGKILL)
        assert server.request("/").status == 200
    else:
        server.ask(*end.split())
        server.process.wait(PATIENCE)
    with pytest.raises(ConnectionResetError):
        client.rest()


def test_a_crash_cuts_the_stream_and_spares_the_request_beside_it(server):
    [beside] = server.hold(1)
    server.gate.wait()
    server.allow_log(r"\[core:|Sanitizer")
    with pytest.raises(ConnectionError):
        server.request("/s/download?size=10&crash=handler")
    server.expect_log(r"SIGSEGV")
    server.gate.release()
    assert beside.response().status == 200
    server.settle()


def test_a_writer_waits_for_its_client_and_learns_that_it_left(server):
    client = server.connect(receive_buffer=4096).start(f"/s/download?size={1 << 50}")
    wait_until(lambda: "cond" in server.ask("stacks"), "the writer waiting")
    client.close()
    server.expect_log(f"download: {GONE}")


@pytest.mark.parametrize("config", ["Timeout 500ms", pool(RunTimeout="500ms")])
def test_a_timeout_frees_a_waiting_writer(serve, config):
    server = serve(STREAMS + config)
    client = server.connect(receive_buffer=4096).start(f"/s/download?size={1 << 50}")
    server.expect_log(f"download: {GONE}")
    with pytest.raises(ConnectionError):
        client.response()


@HTTP1_ONLY
def test_a_slow_but_steady_reader_outlasts_timeout(serve):
    """It reads too little for the server's socket to be reported writable."""
    client = serve(STREAMS + "Timeout 1s").connect(receive_buffer=16384)
    client.start("/s/download?size=8000000")
    for _ in range(100):
        client.unread += client.socket.recv(8192)
        time.sleep(0.02)
    assert client.response().body == pattern(8000000)


def test_a_reload_lets_a_stream_end_on_the_old_code(server):
    client = server.connect(receive_buffer=4096).start(f"/s/download?size={16 << 20}")
    wait_until(client.has_news)
    server.ask("reload")
    assert client.response().body == pattern(16 << 20)
    server.settle()
    assert client.request("/").status == 200


@pytest.mark.parametrize("path", ["upload", "collected"])
def test_read_takes_bodies_of_any_size(server, path):
    sizes = [0, 1, 131072, 3 << 20]
    client = server.connect().send(
        b"".join(request_bytes("PUT", f"/s/{path}", bytes(size)) for size in sizes))
    assert [client.response().text for _ in sizes] == [str(size) for size in sizes]
    assert client.request("/").status == 200


def test_the_handler_answers_each_chunk_as_it_comes(server):
    client = server.connect().start("/s/echo", "PUT", headers=CHUNKED).send(b"3\r\none\r\n")
    assert client.response(to_head=True).status == 200
    assert client.chunk() == b"one"
    assert client.send(b"3\r\ntwo\r\n").chunk() == b"two"
    assert client.send(b"0\r\nTrailer: 1\r\n\r\n").chunk() == b""


def test_continue_is_sent_only_when_the_handler_reads(server):
    headers = {"Expect": "100-continue", "Content-Length": 3}
    client = server.connect().start("/s/upload", "PUT", headers=headers)
    assert client.response().status == 100
    assert client.send(b"abc").response().text == "3"
    assert last_response(client.start("/s/ignore", "PUT", headers=headers)).status == 403


def test_continue_comes_before_a_stream_that_may_yet_read(server):
    headers = {"Expect": "100-continue", "Content-Length": 3}
    client = server.connect().start("/s/park-streamed?type=a/b&then=finish", "PUT", headers=headers)
    assert client.response(to_head=True).status == 100
    assert client.response(to_head=True).status == 200
    client.reset()


@HTTP1_ONLY
def test_a_body_that_is_not_read_is_never_taken_for_a_request(server):
    body = request_bytes("GET", "/")
    client = server.connect().start("/s/ignore", "PUT", body)
    assert client.response().status == 403
    assert client.request("/missing").status == 404  # it had all come, and was skipped
    assert client.start("/s/ignore", "PUT", headers={
        "Content-Length": len(body)}).response().status == 403
    assert client.send(body).rest() == b""


def test_the_whole_body_is_not_to_be_had(server):
    assert server.request("/s/ignore?whole", "PUT", b"x").status == 500
    server.expect_log("read by eg_read alone")


@HTTP1_ONLY
@pytest.mark.parametrize("headers, sent, closes, status, cause", [
    (CHUNKED, b"3\r\nonezz", False, 400, "chunk"),
    (CHUNKED, b"3\r\none\r\nffff\r\n", False, 413, "larger"),
    ({"Content-Length": 5000}, b"", False, 413, "larger"),
    ({"Content-Length": 5}, b"one", True, 400, "ended inside"),
    ({"Content-Length": 5}, b"one", False, 408, "too slowly")])
def test_a_bad_body_gets_its_cause(serve, headers, sent, closes, status, cause):
    server = serve(STREAMS + "LimitRequestBody 1K\n"
                   + ("RequestReadTimeout body=200ms" if status == 408 else ""))
    client = server.connect().start("/s/upload", "PUT", headers=headers).send(sent)
    if closes:
        client.half_close()
    response = client.response()
    assert (response.status, response.headers["connection"]) == (status, "close")
    assert cause in response.text


def test_a_client_waits_for_a_handler_that_has_stopped_reading(serve):
    server = serve(STREAMS + "LimitRequestBody 0")
    client = server.connect().start("/s/park-streamed?sip&then=finish", "PUT",
                                    headers={"Content-Length": 1 << 30})
    client.socket.settimeout(0.5)
    with pytest.raises(TimeoutError):
        for _ in range(1024):
            client.send(bytes(1 << 16))
    server.expect_log("parked: done")
    client.reset()
    server.expect_log(f"interrupted: {GONE}")


def test_a_slow_handler_is_not_held_against_the_client(serve):
    server = serve(STREAMS + "RequestReadTimeout body=1s")
    assert server.request("/s/upload?nap=1500", "PUT", bytes(1 << 20)).text == str(1 << 20)


def test_a_reader_learns_of_a_reset_and_of_its_504(serve):
    server = serve(STREAMS + pool(RunTimeout="1s"))
    headers = {"Expect": "100-continue", "Content-Length": 3}
    leaver, stayer = (server.connect().start("/s/upload", "PUT", headers=headers) for _ in "12")
    assert (leaver.response().status, stayer.response().status) == (100, 100)
    leaver.reset()
    assert stayer.response().status == 504
    wait_until(lambda: server.log().count(f"upload: {GONE}") == 2)
    assert server.counters()["timed_out"] == 1


@pytest.mark.parametrize("query, text", [
    ("data=", "data: \n\n"),
    ("name=n&id=7&data=%20a", "event: n\nid: 7\ndata:  a\n\n"),
    ("data=a%0D%0Ab%0Dc%0A%0Aid:%201%0A",
     "data: a\ndata: b\ndata: c\ndata: \ndata: id: 1\ndata: \n\n")])
def test_an_events_text_stays_data(server, query, text):
    response = server.request(f"/s/event?{query}")
    assert (response.text, response.headers["cache-control"]) == (text, "no-cache")


@pytest.mark.parametrize("field", ["name", "id"])
def test_a_line_break_in_a_name_or_id_is_refused(server, field):
    with pytest.raises(ConnectionError):
        server.request(f"/s/event?data=&{field}=a%0Db")
    server.expect_log("has a line break")


def test_a_reload_ends_an_event_stream_that_holds_a_thread(server):
    client = server.connect().start("/s/tick")
    wait_until(client.has_news)
    server.ask("reload")
    assert re.fullmatch("(data: tick\n\n)*", client.response().text)
    if server.protocol != "http1":
        client.close()
    server.settle()


def peak_kib(server):
    return memory_bytes(server, "VmHWM") >> 10


@pytest.mark.extra
@pytest.mark.skipif(SANITIZED, reason="a sanitizer keeps freed memory")
def test_2_gb_each_way_are_never_held(serve):
    server, size = serve(STREAMS + "LimitRequestBody 0"), 2200 << 20
    url, before = f"{server.url}/s", peak_kib(server)
    command = [program("curl"), "-sS", "--max-time", "100", "--cacert", root().path]
    with subprocess.Popen([*command, f"{url}/download?size={size}"],
                          stdout=subprocess.PIPE) as source:
        sink = subprocess.run([*command, "-T", "-", f"{url}/upload"], stdin=source.stdout,
                              capture_output=True)
    assert (source.returncode, sink.stdout) == (0, str(size).encode()), sink.stderr
    print("the peak grew by", peak_kib(server) - before, "KiB")
    assert peak_kib(server) - before < 16 << 10
