"""Well-formed HTTP/1: persistence, pipelining, methods, paths and the shape of a response."""
import re
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import parsedate_to_datetime

import pytest

from client import request_bytes
from harness import run, wait_until
from messages import CHUNKED, chunks, counting, last_response


def test_a_connection_carries_many_requests(server):
    client = server.connect()
    for target, status in [("/", 200), ("/missing", 404), ("/status?code=500", 500), ("/", 200)]:
        response = client.request(target)
        assert (response.status, response.headers.get("connection")) == (status, None)


def test_http_1_0_keeps_the_connection_only_while_it_asks_to(server):
    client = server.connect()
    for _ in range(2):
        response = client.send(b"GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n").response()
        assert (response.text, response.headers["connection"]) == ("Hello, World!", "keep-alive")
    client.send(b"POST /echo HTTP/1.0\r\nContent-Length: 2\r\n\r\nhi")
    assert last_response(client).text == "hi"


def test_pipelined_requests_are_answered_in_order(server):
    client = server.connect().send(
        request_bytes("GET", "/sleep?ms=30") + request_bytes("POST", "/missing", b"dropped")
        + request_bytes("POST", "/echo", b"counted") + b"\r\n"
        + request_bytes("POST", "/echo", headers=CHUNKED) + chunks(b"chunked", 3)
        + request_bytes("GET", "/"))
    assert [client.response().text for _ in range(5)] == [
        "slept", "404 Not Found\n", "counted", "chunked", "Hello, World!"]


def test_a_finished_response_does_not_wait_behind_a_slow_one(server):
    client = server.connect().send(b"".join(
        request_bytes("GET", target) for target in ["/", "/hold?tag=1", "/hold?tag=2"]))
    assert client.response().text == "Hello, World!"
    for tag in "12":
        assert (server.gate.wait(), server.gate.count(), client.has_news()) == ([tag], 1, False)
        server.gate.release()
        assert client.response().status == 200


def test_thousands_are_pipelined_by_a_client_that_reads_late(server):
    """The first response is more than the sockets hold, so the rest pile up behind it."""
    bodies = [b"%100d" % number for number in range(5000)]
    client = server.connect(receive_buffer=65536).start("/bytes?size=8000000")
    wait_until(client.has_news)
    client.send(b"".join(request_bytes("POST", "/echo", body) for body in bodies[:500]))
    assert server.request("/").status == 200
    with ThreadPoolExecutor(1) as sender:
        sender.submit(client.send, b"".join(request_bytes("POST", "/echo", body)
                                            for body in bodies[500:]))
        assert client.response().body == counting(8000000)
        assert [client.response().body for _ in bodies] == bodies


def test_responses_of_any_size_arrive_whole(server):
    client = server.connect()
    for size in [0, 1, 1023, 1024, 1025, 4096, 65536, 5000000]:
        assert client.request(f"/bytes?size={size}").body == counting(size)


@pytest.mark.parametrize("target", ["/", "/bytes?size=100000", "/missing"])
def test_head_gets_the_headers_of_get_and_no_body(server, target):
    client = server.connect()
    head, get = client.request(target, "HEAD"), client.request(target)
    own = {"date": "", "x-request-id": ""}
    assert (head.status, head.headers | own) == (get.status, get.headers | own)
    assert int(head.headers["content-length"]) == len(get.body) > 0


@pytest.mark.parametrize("status, length", [(204, None), (205, "0"), (304, None)])
def test_a_status_that_allows_no_body_gets_none(server, status, length):
    client = server.connect().start(f"/status?code={status}", headers={"Connection": "close"})
    response = last_response(client)
    assert (response.status, response.headers.get("content-length")) == (status, length)


def test_options_and_405_list_the_methods_of_the_path(server):
    client = server.connect()
    options, refused = client.request("/build", "OPTIONS"), client.request("/build", "PUT", b"x")
    assert (options.status, options.body, refused.status) == (200, b"", 405)
    assert options.headers["allow"] == refused.headers["allow"] == "GET, HEAD, OPTIONS"
    assert client.request("/missing", "OPTIONS").status == 404


def test_date_follows_the_clock_in_any_time_zone(serve):
    client = serve("IOThreads 1", env={"TZ": "XXX-9"}).connect()

    def date(target):
        before = time.time()
        text = client.request(target).headers["date"]
        assert re.fullmatch(r"\w{3}, \d\d \w{3} \d{4} \d\d:\d\d:\d\d GMT", text)
        assert before - 2 < parsedate_to_datetime(text).timestamp() <= time.time()
        return text

    date("/")
    first = date("/missing")
    wait_until(lambda: date("/missing") != first)


def test_curl_asks_for_http_2_and_carries_on_in_http_1(server):
    url = f"http://127.0.0.1:{server.port}/echo"
    result = run("curl", "-q", "-sv", "--noproxy", "*", "--http2", "-d", "hello", url, url,
                 "-w", " %{http_version} %{num_connects}\n")
    assert "> Upgrade: h2c" in result.stderr
    assert result.stdout == "hello 1.1 1\nhello 1.1 0\n"


def test_a_path_is_decoded_once_and_then_normalised(server):
    paths = {
        "/show/a/./b/../c": "/show/a/c",
        "/missing/../show/a": "/show/a",
        "//show///a//": "/show/a/",
        "/show/a/.": "/show/a/",
        "/show/a/b/..": "/show/a/",
        "/show/a//../b": "/show/b",
        "/show/.../..a/.b": "/show/.../..a/.b",
        "/%73how/a%20b+c": "/show/a b+c",
        "/show/a/%2e%2E/b": "/show/b",
        "/show/a%2Fb%2f..%2fc": "/show/a/c",
        "/show/%252e%252e/%2500": "/show/%2e%2e/%00",
        "/show/%3F%23%C3%A9": "/show/?#é",
        "/show/a?/../b": "/show/a",
        "http://other/show/a/../b": "/show/b",
    }
    client = server.connect()
    for target, path in paths.items():
        assert client.request(target).text == f"GET\n{path}\n{target}\n"


def test_no_spelling_of_a_path_escapes_its_location(serve):
    server = serve("<Location /show/closed>\nSetHandler None\n</Location>")
    assert server.request("/show/closed-not").status == 200
    for target in ["/show/closed", "/show//closed", "/show/./closed", "/show/a/../closed",
                   "/show/%63losed", "/show%2fclosed", "http://a/show/closed"]:
        assert server.request(target).status == 404, target
