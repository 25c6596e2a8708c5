"""HTTP/2: concurrent streams, flow control, resets, limits, timeouts and draining."""
import contextlib
import os
import signal
import struct
import time
from pathlib import Path

import pytest

from client import PATIENCE, Client
from harness import STREAMS, api_at, at, compile_module, curl, pool, program, run, wait_until
from intercepting import logged
from monitoring import STATUS
from secure_clients import (CANCEL, CONTINUATION, DATA, END_HEADERS, ENHANCE_YOUR_CALM,
                            FIRST_WINDOW, FLOW_CONTROL_ERROR, HEADERS, INTERNAL_ERROR,
                            MAX_CONCURRENT_STREAMS, NO_ERROR, PING, PREFACE, PRIORITY,
                            PROTOCOL_ERROR, REFUSED_STREAM, RST_STREAM, SETTINGS, WINDOW_UPDATE,
                            Unprocessed, frame)

LAST_POSSIBLE = 2**31 - 1
ABOUT = """
static int about(eg_request *req) {
    eg_set_header(req, "X-Padded", "  a b ");
    eg_set_header(req, "Proxy-Connection", "close");
    const char *cookie = eg_header(req, "Cookie");
    return eg_textf(req, 200, "%s %s %s %s", eg_scheme(req), eg_protocol(req),
                    eg_header(req, "Host"), cookie ? cookie : "-");
}
static int init(eg_mount *mount) { return eg_route(mount, "GET /", about); }
EG_MODULE(about, .init = init);
"""


@pytest.fixture
def protocol():
    return "h2"


def number(value):
    return struct.pack(">I", value)


# ---- Requests ----

@pytest.mark.over("http1", "tls", "h2", "h2c")
def test_what_a_handler_sees(prepare):
    server = prepare("LoadModule about mod_about.so\n" + at("/about", "SetHandler about"))
    compile_module(server.folder / "mod_about.so", ABOUT)
    assert server.start().request("/about").text == {
        "http1": "http HTTP/1.1", "tls": "https HTTP/1.1", "h2": "https HTTP/2.0",
        "h2c": "http HTTP/2.0"}[server.protocol] + " test -"
    if server.protocol == "h2":
        crumbs = [("cookie", f"c{i}=1") for i in range(150)]
        response = server.connect().open("/about", headers=crumbs).response()
        assert response.text.endswith("; ".join(value for _, value in crumbs))
        assert response.headers["x-padded"] == "a b" and "proxy-connection" not in response.headers


@pytest.mark.over("h2c")
def test_prior_knowledge_needs_h2c_and_leaves_http_1_as_it_is(serve):
    server = serve()
    assert curl(server.url, "--http2-prior-knowledge", "-i")[2].startswith("HTTP/2 200")
    with Client(server.port) as client:
        assert client.send(b"P").send(b"OST /echo HTTP/1.0\r\n\r\n").response().status == 200
    server.protocol = "http1"
    server.configure()
    server.ask("reload")
    assert server.connect().send(PREFACE).response().status == 505


def test_streams_run_at_once_and_end_in_any_order(serve):
    server = serve('CustomLog access.log "%r %>s %B %X"')
    client = server.connect()
    held = [client.open("/hold") for _ in range(99)]
    server.gate.wait(99)
    assert client.open("/").response().text == "Hello, World!"
    server.gate.release()
    assert {stream.response().status for stream in held} == {200}
    log = wait_until((server.folder / "access.log").read_text)
    assert log.startswith("GET / HTTP/2.0 200 13 +\n")


def test_a_client_may_keep_every_stream_busy(serve):
    client = serve(STREAMS + "H2MaxSessionStreams 2").connect()
    assert client.settings[MAX_CONCURRENT_STREAMS] == 2
    streams = [client.open("/s/download?size=10") for _ in range(2)]
    for _ in range(1200):
        assert len(streams.pop(0).response().body) == 10
        streams.append(client.open("/s/download?size=10"))


def test_a_504_leaves_the_other_streams_alone(serve):
    server = serve(pool(RunTimeout="200ms"))
    client = server.connect()
    assert client.open("/hold").response().status == 504
    assert client.open("/").response().status == 200
    server.gate.release(1)
    server.expect_log("late write: the client has gone, or has been answered")


def test_after_an_early_answer_the_body_is_dropped_until_it_ends(serve):
    client = serve("LimitRequestBody 1K\nH2MaxSessionStreams 1").connect()
    stream = client.open("/echo", "POST", bytes(2000), ends=False)
    assert stream.response().status == 413
    stream.send(bytes(20 << 20), ends=True)
    client.sync()
    assert stream.error is None and client.open("/").response().status == 200


def test_after_an_early_answer_a_silent_stream_is_reset_without_an_error(serve):
    client = serve("LimitRequestBody 1K").connect()
    stream = client.open("/echo", "POST", bytes(2000), ends=False)
    assert (stream.response().status, stream.wait_for_reset()) == (413, NO_ERROR)
    assert client.open("/").response().status == 200


def test_blanks_around_a_value_are_dropped_as_in_http_1(serve):
    server = serve(api_at("/api"))
    response = server.connect().open("/api/who", headers={"x-name": " \tAda L. "}).response()
    assert response.text.split(" ", 2)[2] == "Ada L."


def test_a_head_that_gets_a_reset_is_logged(serve):
    server = serve('LogLevel info\nCustomLog access.log "%s %r %X"')
    client = server.connect()
    assert client.open("/a", headers={"connection": "close"}).wait_for_reset() == PROTOCOL_ERROR
    assert client.open("/b", headers=[("x", "a" * 3000)] * 60).wait_for_reset() == ENHANCE_YOUR_CALM
    assert client.open("/").response().status == 200
    assert logged(server, 3) == ["400 GET /a HTTP/2.0 X", "431 GET /b HTTP/2.0 X",
                                 "200 GET / HTTP/2.0 +"]
    server.expect_log("refused with a reset of its stream: Invalid HTTP header field")


def test_trailers_end_a_body_and_are_dropped(server):
    client = server.connect()
    stream = client.open("/echo", "POST", b"abc", ends=False)
    client.write(frame(HEADERS, END_HEADERS | 1, stream.number, client.encoder.encode({"a": "b"})))
    assert stream.response().body == b"abc"


# ---- Flow control ----

def test_an_upload_that_nobody_reads_is_held_back_and_holds_no_other_up(serve):
    server = serve(STREAMS + "H2WindowSize 100K\n" + pool("own", MaxThreads=1)
                   + at("/s", "Executor own") + at("/hold", "Executor own"))
    client = server.connect()
    held = client.open("/hold")
    server.gate.wait()
    waiting = client.open("/s/upload", "PUT", bytes(100 << 10), ends=False)
    body = os.urandom(20 << 20)  # more than the connection's window
    assert client.open("/echo", "POST", body).response().body == body
    assert waiting.window == 0
    server.gate.release(1)
    assert waiting.send(bytes(900 << 10), ends=True).response().text == str(1000 << 10)
    assert held.response().status == 200


def test_a_client_that_sends_past_the_window_is_stopped(serve):
    server = serve(STREAMS + "H2WindowSize 1K\n" + pool(MaxThreads=1))
    client = server.connect()
    client.open("/hold")
    stream = client.open("/s/upload", "PUT", ends=False)
    client.write(frame(DATA, 0, stream.number, bytes(1025)))
    with contextlib.suppress(ConnectionError):
        stream.wait_for_reset()
    assert FLOW_CONTROL_ERROR in (stream.error, *(code for _, code in client.goaways))


def test_a_reply_that_nobody_reads_makes_its_handler_wait_and_no_other(serve):
    server = serve(STREAMS)
    client = server.connect()
    stream = client.open(f"/s/download?size={8 << 20}")
    stream.wait(lambda: sum(map(len, stream.pieces)) == FIRST_WINDOW)
    assert len(client.open("/bytes?size=3000000").response().body) == 3000000
    server.wait_for(active=1, completed=1)
    assert len(stream.response().body) == 8 << 20


def test_a_large_response_takes_turns_with_a_later_one(server):
    client = server.connect(window=1 << 30, receive_buffer=65536)
    large = client.open("/bytes?size=30000000")
    large.wait(lambda: large.pieces)
    small = client.open("/")
    server.wait_for(completed=2)
    assert small.response().status == 200 and not large.has_ended


def test_an_urgent_response_overtakes_an_earlier_one(server):
    client = server.connect(window=0)
    streams = [client.open("/bytes?size=50000", headers={"priority": f"u={urgency}"})
               for urgency in (7, 0)]
    for stream in streams:
        stream.wait(lambda: stream.heads)
    client.write(b"".join(frame(WINDOW_UPDATE, 0, each.number, number(50000)) for each in streams))
    streams[0].wait(lambda: streams[0].pieces)
    assert streams[1].has_ended


# ---- Resets ----

def test_a_reset_cancels_what_waits_and_tells_what_runs(serve):
    server = serve(pool(MaxThreads=1) + "CustomLog access.log %s")
    client = server.connect()
    streams = [client.open("/hold") for _ in range(2)]
    server.gate.wait()
    server.wait_for(active=1, queued=1)
    for stream in streams:
        stream.reset()
    server.wait_for(active=1, cancelled=1)
    server.gate.release(1)
    server.expect_log("late write: the client has gone")
    assert client.open("/").response().status == 200
    wait_until(lambda: sorted((server.folder / "access.log").read_text().split()) == [
        "200", "499", "499"])


@pytest.mark.parametrize("config", ["", pool(RunTimeout="300ms")], ids=["running", "overdue"])
def test_a_reset_stream_counts_until_its_handler_has_returned(serve, config):
    server = serve("H2MaxSessionStreams 3\nCustomLog access.log combined\n" + config)
    client = server.connect()
    streams = [client.open("/hold") for _ in range(3)]
    server.gate.wait(3)
    for stream in streams:
        stream.reset()
    client.sync()
    if config:
        server.wait_for(timed_out=3)
    assert client.open("/").wait_for_reset() == REFUSED_STREAM
    server.gate.release(1)

    def is_served():
        with contextlib.suppress(ConnectionResetError):
            return client.open("/").response().status == 200
    wait_until(is_served)


def test_a_reset_reaches_a_suspended_request(serve):
    server = serve(STREAMS)
    stream = server.connect().open("/s/park?then=finish")
    server.expect_log("parked: done")
    stream.reset()
    wait_until(lambda: server.status()["suspended"] == 0)


def test_a_connection_that_is_lost_cancels_all_its_streams(serve):
    server = serve(pool(MaxThreads=2))
    client = server.connect()
    for _ in range(5):
        client.open("/hold")
    server.gate.wait(2)  # one that has a thread but has not started is cancelled too
    server.wait_for(active=2, queued=3)
    client.close()
    server.wait_for(active=2, cancelled=3)


# ---- Limits ----

def resets(client):
    return b"".join(frames + frame(RST_STREAM, 0, stream.number, number(CANCEL))
                    for stream, frames in (client.head(client.fields("/hold")) for _ in range(700)))


def provoked(client):
    return b"".join(client.head(client.fields("/") + [("te", "gzip")])[1] for _ in range(90))


def empty_data(client):
    stream, frames = client.head(client.fields("/echo", "POST"), ends=False)
    return frames + frame(DATA, 0, stream.number) * 1500


FLOODS = {"resets": resets, "provoked resets": provoked, "empty data": empty_data,
          "pings": lambda _: frame(PING, 0, 0, bytes(8)) * 500,
          "settings": lambda _: frame(SETTINGS) * 500,
          "priorities": lambda _: frame(PRIORITY, 0, 1, bytes(5)) * 1500,
          "windows": lambda _: frame(WINDOW_UPDATE, 0, 0, number(1)) * 1500}


@pytest.mark.parametrize("flood", FLOODS)
def test_a_flood_ends_its_connection(serve, flood):
    server = serve("LogLevel info\nCustomLog access.log combined")
    client = server.connect()
    with contextlib.suppress(ConnectionError):
        for _ in range(20):
            client.write(FLOODS[flood](client))
            client.sync()
    assert client.wait_for_close() == ENHANCE_YOUR_CALM
    server.expect_log("ending an HTTP/2 connection: it .* too many")
    assert server.counters()["largest"] <= 100 and server.request("/").status == 200


@pytest.mark.over("h2c")
def test_too_many_frames_waiting_to_be_sent_end_the_connection(serve):
    """It has not acknowledged the limit on streams, so each one past that is owed a refusal."""
    server = serve("LogLevel info")
    heads = b"".join(frame(HEADERS, END_HEADERS | 1, stream, b"\x82\x86\x84\x01\x01a")
                     for stream in range(1, 3200, 2))
    with Client(server.port) as client, contextlib.suppress(ConnectionResetError):
        client.send(PREFACE + frame(SETTINGS) + heads).rest()
    server.expect_log("ending an HTTP/2 connection: Flooding was detected")
    assert server.counters()["submitted"] == 0


def test_a_head_without_end_ends_its_connection(server):
    client = server.connect()
    client.write(frame(HEADERS, 0, 1, b"\x82") + frame(CONTINUATION, 0, 1) * 100)
    client.wait_for_close()


@pytest.mark.parametrize("target, headers, status", [
    ("/" + "a" * 8176, [], 404), ("/" + "a" * 8177, [], 414),
    ("/", [("x", "a" * 8187)], 200), ("/", [("x", "a" * 8188)], 431),
    ("/", [("x", "a")] * 99, 200), ("/", [("x", "a")] * 100, 431),
    ("/", [("x", "a" * 3000)] * 30, 431), ("/", [("cookie", "a" * 3000)] * 3, 431),
    ("/../a", [], 400), ("/%00", [], 400), ("/", [("host", "a,b")], 400),
    ("/", [("expect", "more")], 417)], ids=lambda value: str(value)[:12])
def test_a_head_has_the_limits_and_rules_of_http_1(server, target, headers, status):
    client = server.connect()
    assert client.open(target, headers=headers).response().status == status
    assert client.open("/").response().status == 200


def test_a_head_that_unpacks_to_megabytes_is_reset(server):
    client = server.connect()
    stream = client.open("/", headers=[("x", "a" * 3000)] * 5000)
    assert stream.wait_for_reset() == ENHANCE_YOUR_CALM
    assert client.open("/").response().status == 200


def test_odd_requests(server):
    client = server.connect()

    def send(fields):
        stream, frames = client.head(fields)
        client.write(frames)
        return stream

    assert send(client.fields("/") + [("host", "other")]).response().status == 400
    assert send([(":method", "CONNECT"), (":authority", "a:1")]).response().status == 501
    assert send(client.fields("*", "OPTIONS")).response().status == 200
    assert send(client.fields("/absent", "BREW")).response().status == 501
    assert send([(":method", "GET"), (":scheme", "urn"), (":authority", "a"),
                 (":path", "b")]).response().text.endswith("the target is not a path\n")
    assert send(client.fields("/", headers={"Host": "a" * 9000})).response().status == 431
    method, *others = client.fields("/" + "a" * 9000)
    assert send([*others, method]).response().status == 414
    for field in (("x", "a\r\nb: c"), ("transfer-encoding", "chunked"), ("content-length", "5")):
        assert send(client.fields("/") + [field]).wait_for_reset() == PROTOCOL_ERROR
    assert server.counters()["submitted"] == 0


# ---- Timeouts ----

def test_an_idle_connection_gets_a_goaway_however_it_pings(serve):
    client = serve("KeepAliveTimeout 300ms").connect()
    began = time.monotonic()
    assert client.open("/").response().status == 200
    with contextlib.suppress(ConnectionError):
        while not client.goaways:
            client.sync()
            time.sleep(0.05)
    assert client.goaways == [(1, NO_ERROR)] and time.monotonic() - began >= 0.3


@pytest.mark.over("h2c")
def test_a_request_that_comes_during_a_pause_of_the_server_is_served(serve):
    server = serve("KeepAliveTimeout 1s")
    pid, client = server.front_pid, server.connect()
    assert client.open("/").response().status == 200
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: all("T (stopped)" in status.read_text()
                               for status in Path(f"/proc/{pid}/task").glob("*/status")))
        stream = client.open("/")
        time.sleep(1.1)  # so that KeepAliveTimeout has passed
    finally:
        os.kill(pid, signal.SIGCONT)
    assert stream.response().status == 200


def test_a_long_request_is_not_idle(serve):
    server = serve("KeepAliveTimeout 100ms\nTimeout 1s\n" + pool(RunTimeout="1500ms"))
    assert server.connect().open("/hold").response().status == 504


@pytest.mark.parametrize("target, method", [("/echo", "POST"), ("/s/upload", "PUT")])
def test_a_body_that_stalls_gets_408(serve, target, method):
    client = serve(STREAMS + "RequestReadTimeout body=200ms").connect()
    assert client.open(target, method, b"a", ends=False).response().status == 408
    assert client.open("/").response().status == 200


def test_a_head_that_stalls_ends_the_connection(serve):
    client = serve("RequestReadTimeout header=500ms").connect()
    client.write(frame(HEADERS, 0, 1, b"\x82"))
    assert client.wait_for_close() == NO_ERROR


@pytest.mark.parametrize("target", ["/bytes?size=70000", "/bytes?size=900000",
                                    "/s/download?size=900000"])
def test_a_stream_that_gets_no_window_is_reset(serve, target):
    server = serve(STREAMS + "Timeout 500ms")
    client = server.connect()
    assert client.open(target).wait_for_reset() == INTERNAL_ERROR
    server.wait_for(active=0)


def test_a_client_that_reads_nothing_is_dropped(serve):
    server = serve("Timeout 500ms")
    server.connect(window=1 << 30, receive_buffer=4096).open("/bytes?size=30000000")
    server.wait_for(completed=1)
    wait_until(lambda: server.status()["connections"]["open"] == 0)


def test_a_slow_but_steady_reader_outlasts_timeout(serve):
    stream = serve("Timeout 1s").connect(window=1000).open("/bytes?size=70000")
    assert stream.response(to_head=True).status == 200
    size = 0
    while piece := stream.chunk():
        size += len(piece)
        time.sleep(0.02)
    assert size == 70000


def test_a_slow_network_outlasts_timeout(serve):
    """It takes too little for the server's socket to be reported writable."""
    client = serve("Timeout 1s").connect(window=1 << 30, receive_buffer=16384)
    stream = client.open("/bytes?size=8000000")
    for _ in range(100):
        client.unread += client.socket.recv(8192)
        time.sleep(0.02)
    assert len(stream.response().body) == 8000000


# ---- Draining ----

@pytest.mark.over("h2", "h2c")
def test_a_reload_says_no_goaway(server):
    client = server.connect()
    first = client.open("/hold")
    server.gate.wait()
    server.ask("reload")
    assert client.open("/").response().status == 200
    server.gate.release(1)
    assert first.response().status == 200
    server.settle()
    assert client.open("/").response().status == 200 and not client.goaways


@pytest.mark.over("h2", "h2c")
def test_a_new_front_says_goaway_twice_and_serves_all_that_came_before_the_second(serve):
    server = serve("IOThreads 1")
    client = server.connect()
    first = client.open("/hold")
    server.gate.wait()
    client.answers_pings = False
    server.configure("IOThreads 2")
    server.ask("reload")
    first.wait(lambda: client.pings)
    assert client.goaways == [(LAST_POSSIBLE, NO_ERROR)]
    second = client.open("/hold")
    client.write(frame(PING, 1, 0, client.pings[0]))
    first.wait(lambda: len(client.goaways) == 2)
    assert client.goaways[1] == (second.number, NO_ERROR)
    with pytest.raises(Unprocessed):
        client.open("/hold").response()
    client.sync()
    server.gate.release(2)
    assert (first.response().status, second.response().status) == (200, 200)
    client.wait_for_close()
    client.close()
    server.settle()
    assert server.gate.count() == 0


def test_a_reader_that_pauses_after_the_goaway_gets_what_the_kernel_holds(serve):
    server = serve("KeepAliveTimeout 100ms\nCustomLog access.log %B")
    stream = server.connect(window=1 << 30, receive_buffer=4096).open("/bytes?size=300000")
    wait_until((server.folder / "access.log").read_text)
    time.sleep(3)  # more than a closing connection's silence may last otherwise
    assert len(stream.response().body) == 300000


@pytest.mark.parametrize("verb", ["reload", "stop"])
def test_a_client_that_does_not_listen_holds_up_neither_for_long(serve, verb):
    config = "GracefulShutdownTimeout 2s\n" * (verb == "reload")
    server = serve(config + "IOThreads 1")
    server.configure(config + "IOThreads 2")  # so that a reload retires the front
    client = server.connect()
    assert client.open("/").response().status == 200
    client.answers_pings = False
    command = server.begin(verb)
    assert client.wait_for_close() == NO_ERROR and client.goaways[-1] == (1, NO_ERROR)
    client.close()
    assert command.communicate(timeout=PATIENCE) and command.returncode == 0
    if verb == "stop":
        assert server.process.wait(PATIENCE) == 0


def test_the_delay_before_a_stop_sends_clients_away_once_they_are_served(serve):
    server = serve("GracefulShutdownDelay 1h\n" + STATUS)
    server.process.terminate()
    wait_until(lambda: server.request("/server/ready").status == 503)
    client = server.connect()
    client.sync()
    assert not client.goaways and client.open("/").response().status == 200
    assert client.wait_for_close() == NO_ERROR
    assert server.stop() == 0


# ---- Real clients ----

@pytest.mark.extra
@pytest.mark.over("h2", "h2c")
def test_nghttp_and_h2load(server, tmp_path):
    body = os.urandom(1 << 20).hex()
    (tmp_path / "body").write_text(body)
    assert run(program("nghttp"), "-d", tmp_path / "body", server.url + "/echo").stdout == body
    for options, target in ((["-n", 20000, "-c", 8, "-m", 100], "/"),
                            (["-n", 200, "-c", 2, "-m", 50, "-w", 14], "/bytes?size=300000"),
                            (["-n", 40, "-m", 20, "-d", tmp_path / "body"], "/echo")):
        result = run(program("h2load"), *options, server.url + target).stdout
        assert f"status codes: {options[1]} 2xx" in result and " 0 failed, 0 errored" in result


@pytest.mark.extra
@pytest.mark.over("tls", "h2")
def test_chromium_loads_the_dashboard_and_its_requests_outlast_reloads(serve, browser):
    server = serve(STATUS)
    browser.visit(server.url + "/server")
    browser.wait_for("!document.querySelector('main').hidden")
    assert browser.evaluate("performance.getEntriesByType('navigation')[0].nextHopProtocol") == {
        "tls": "http/1.1", "h2": "h2"}[server.protocol]
    for _ in range(3):
        browser.evaluate("""window.held = Promise.all([1, 2, 3].map(() =>
            fetch('/hold', {method: 'POST', body: 'a'}).then(reply => reply.status))); null""")
        server.gate.wait(3)
        server.ask("reload")
        server.gate.release(3)
        assert browser.evaluate("held") == [200] * 3
    assert browser.evaluate("""fetch('/echo', {method: 'POST', body: 'ab'.repeat(500000)})
        .then(reply => reply.text()).then(text => text === 'ab'.repeat(500000))""")
    assert server.gate.count() == 0


def test_the_heads_of_open_requests_are_bounded_however_well_they_compress(server):
    client, headers = server.connect(), [("x-large", "x" * 3000)] * 20
    streams = [client.open("/echo", "POST", headers=headers, ends=False) for _ in range(20)]
    assert streams[-1].wait_for_reset() == REFUSED_STREAM
    assert streams[0].send(b"a", ends=True).response().body == b"a"
    assert client.open("/echo", "POST", b"b", headers).response().body == b"b"
