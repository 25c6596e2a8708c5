"""CustomLog and LogFormat: what a line says, and that writing it never holds up a request."""
import json
import os
import re
import time
from datetime import datetime

import pytest

from client import request_bytes
from harness import curl, pool, wait_until
from messages import CONTINUE, last_response, upload_head

COMMON = r'127\.0\.0\.1 - - \[[^]]+\] "GET /\?a=b HTTP/1\.1" 200 13'
COMBINED = COMMON + ' "http://from/" "tester"'
TIMED = COMBINED + r" id=[0-9a-f]+-\d+ executor=default queue_us=\d+ run_us=\d+"


def logging(log_format):
    return f'CustomLog access.log "{log_format}"\n'


def lines(server, count=1, name="access.log"):
    """Waits for that many whole lines."""
    path = server.folder / name
    wait_until(lambda: path.read_bytes().count(b"\n") >= count, f"{count} lines in {name}")
    return path.read_text("ascii").split("\n")[:-1]


def test_each_log_has_its_format(serve):
    formats = {"common": COMMON, "combined": COMBINED, "timed": TIMED, "own": "GET\t100% 200"}
    server = serve("".join(f"CustomLog logs/{name} {name}\n" for name in formats)
                   + r'LogFormat "%m\t100%% %s" own')
    server.request("/?a=b", headers={"Referer": "http://from/", "User-Agent": "tester"})
    for name, pattern in formats.items():
        [line] = lines(server, name=f"logs/{name}")
        assert re.fullmatch(pattern, line)


def test_the_codes_that_describe_a_request(serve):
    codes = ("%a %h %{remote}p %l %u %r %m %U %q %H %s %>s %<s %B %b %O %{x-mine}i %{Absent}i "
             "%{content-type}o %{Absent}o %P %k %X %{executor}x %{route}x").split()
    server = serve(logging("|".join(codes)) + pool("db")
                   + "<Location /echo>\nExecutor db\n</Location>")
    client = server.connect()
    response = client.request("/a/../%65cho?b=%20", "PUT", b"hello", {"X-Mine": "my value"})
    assert dict(zip(codes, lines(server)[0].split("|"), strict=True)) == {
        "%a": "127.0.0.1", "%h": "127.0.0.1", "%{remote}p": str(client.socket.getsockname()[1]),
        "%l": "-", "%u": "-", "%r": "PUT /a/../%65cho?b=%20 HTTP/1.1", "%m": "PUT", "%U": "/echo",
        "%q": "?b=%20", "%H": "HTTP/1.1", "%s": "200", "%>s": "200", "%<s": "200", "%B": "5",
        "%b": "5", "%O": str(len(response.head) + 4 + 5), "%{x-mine}i": "my value",
        "%{Absent}i": "-", "%{content-type}o": "application/octet-stream", "%{Absent}o": "-",
        "%P": str(server.pid), "%k": "0", "%X": "+", "%{executor}x": "db", "%{route}x": "/echo"}


def test_what_a_request_lacks_is_a_dash(serve):
    server = serve(logging("%k %s %B %b [%q] %{executor}x %{route}x %{queue_us}x %{run_us}x %X"))
    client = server.connect()
    client.request("/missing", "HEAD")
    client.request("*", "OPTIONS", headers={"Connection": "close"})
    assert lines(server, 2) == ["0 404 0 - [] - - - - +", "1 200 0 - [] - - - - -"]


def test_the_time_is_local_and_that_of_the_request_s_start(serve):
    server = serve(logging("%t|%T|%{s}T|%{ms}T|%{us}T|%D"), env={"TZ": "XXX-5:30"})
    before = time.time()
    server.request("/sleep?ms=1100")
    stamp, *durations = lines(server)[0].split("|")
    total_us = int(durations[-1])
    assert 1100000 <= total_us <= (time.time() - before) * 1e6
    assert [int(each) for each in durations] == [total_us // unit
                                                 for unit in (10**6, 10**6, 1000, 1, 1)]
    start = datetime.strptime(stamp, "[%d/%b/%Y:%H:%M:%S %z]").timestamp()
    assert stamp.endswith(" +0530]") and int(before) <= start <= time.time() - 1.1


def test_queue_wait_and_run_time_are_told_apart(serve):
    server = serve(logging("%U %s %{queue_us}x %{run_us}x %D") + pool(MaxThreads=1, MaxQueueSize=1))
    server.hold(1)
    server.gate.wait()
    server.hold(2, "/sleep?ms=50")
    assert lines(server)[0].startswith("/sleep 503 - - "), "so the other one is queued"
    time.sleep(0.2)
    server.gate.release()
    times = {line.split()[0]: [int(word) for word in line.split()[2:]]
             for line in lines(server, 3)[1:]}
    queue_us, run_us, total_us = times["/sleep"]
    assert queue_us >= 200000 and run_us >= 50000 and total_us >= queue_us + run_us
    assert times["/hold"][1] >= 200000


def test_the_id_is_the_one_in_the_error_log(serve):
    server = serve(logging("%L") + "LogLevel debug")
    server.request("/sleep")
    assert lines(server) == [server.expect_log(r"\[id (\S+)\].* sleeping")[1]]


def test_every_request_has_one_line_and_its_own_id_by_the_stop(serve):
    server = serve(logging("%L %q") + "IOThreads 3")
    clients = [server.connect().send(b"".join(request_bytes("GET", f"/?{first + number}")
                                              for number in range(200)))
               for first in range(0, 2000, 200)]
    assert {client.response().status for client in clients for _ in range(200)} == {200}
    assert server.stop() == 0
    ids, queries = zip(*(line.split() for line in lines(server, 0)))
    assert sorted(int(query[1:]) for query in queries) == list(range(2000))
    assert len(set(ids)) == 2000


def test_refusals_are_logged_with_what_is_known(serve):
    server = serve(logging("%r|%m|%U|%s|%X"))
    for count, text in enumerate([b"\x16\x03\x01", b"GET /a HTTP/1.1\r\n\r\n",
                                  upload_head(1 << 30)], 1):
        last_response(server.connect().send(text))
        lines(server, count)
    assert lines(server) == ["-|-|-|400|-", "GET /a HTTP/1.1|GET|-|400|-",
                             "POST /echo HTTP/1.1|POST|/echo|413|-"]


def test_a_client_that_leaves_is_logged_with_what_it_was_sent(serve):
    server = serve(logging("%s %X %B"))
    uploader = server.connect().send(upload_head(5, headers=CONTINUE))
    assert uploader.response().status == 100
    uploader.reset()
    assert lines(server) == ["499 X 0"]
    reader = server.connect(receive_buffer=4096).start("/bytes?size=20000000")
    wait_until(reader.has_news)
    reader.reset()
    status, state, sent = lines(server, 2)[1].split()
    assert (status, state) == ("200", "X") and 0 < int(sent) < 20000000


def test_client_text_is_escaped(serve):
    server = serve(logging("%r|%U|%q|%{X}i"))
    server.connect().send(b'GET /%0a%0d%1b%7f"?\\\xff HTTP/1.1\r\nHost: a\r\n'
                          b'X: "a"\t\\\xc2\x85%s\r\n\r\n')
    assert lines(server)[0].split("|") == [
        r'GET /%0a%0d%1b%7f\"?\\\xff HTTP/1.1', r'/\n\r\x1b\x7f\"', r"?\\\xff",
        r'\"a\"\t\\\xc2\x85%s']


@pytest.mark.parametrize("byte, escape", [(b'"', r'\"'), (b"\\", r"\\"), (b"\xff", r"\xff")])
def test_a_long_field_is_cut_between_escapes_and_spares_the_next(serve, byte, escape):
    server = serve(logging("%{X}i|%s"))
    client = server.connect()
    for padding in range(4):
        client.send(b"GET / HTTP/1.1\r\nHost: a\r\nX: %s\r\n\r\n" % (b"a" * padding + byte * 8000))
    assert lines(server, 4) == ["a" * padding + escape * ((8192 - padding) // len(escape)) + "|200"
                                for padding in range(4)]


def json_logging(log_format):
    return logging(log_format.replace('"', r'\"'))


def test_a_json_format_gives_json_for_any_bytes(serve):
    server = serve(json_logging('{"agent": "%{User-Agent}i", "path": "%U", "line": "%r"}'))
    curl(server.url, "-A", "Mözilla 😀")
    server.connect().send(b'GET /%0a%1b%7f"\\%e2%80%a8 HTTP/1.1\r\nHost: a\r\n'
                          b'User-Agent: M\xf6z\t"\xed\xa0\x80\r\n\r\n')
    assert sorted(map(json.loads, lines(server, 2)), key=lambda line: line["path"]) == [
        {"agent": "Mözilla 😀", "path": "/", "line": "GET / HTTP/1.1"},
        {"agent": r'M\xf6z\t\"\xed\xa0\x80', "path": '/\n\x1b\x7f"\\\u2028',
         "line": 'GET /%0a%1b%7f"\\%e2%80%a8 HTTP/1.1'}]


def test_a_code_outside_quotes_is_a_json_value(serve):
    server = serve(json_logging(r'{ "v": [%s, %b, %{run_us}x, %h, %q, %{X}i, "%b\t%{X}i"]}'))
    client = server.connect()
    values = {"12": 12, "012": "012", '1], "admin": [true': '1], "admin": [true', "": ""}
    for value in values:
        client.request("/absent", "HEAD", headers={"X": value})
    assert [json.loads(line) for line in lines(server, 4)] == [
        {"v": [404, None, None, "127.0.0.1", "", value, "-\t" + sent]}
        for sent, value in values.items()]


@pytest.mark.parametrize("piece", [b'"', b"\xff", "😀".encode(), b"a"])
def test_a_json_line_that_is_too_long_is_still_json(serve, piece):
    server = serve(json_logging('{"x": [' + '"%{X}i", %{X}i, ' * 4 + '0], "status": %s}'))
    server.connect().send(b"GET / HTTP/1.1\r\nHost: a\r\nX: a%s\r\n\r\n"
                          % (piece * (8000 // len(piece))))
    line = json.loads(lines(server)[0])
    assert line["status"] == 200 and len(line["x"][0]) > 500
    assert line["x"][0][1:5] == (piece.decode(errors="backslashreplace") * 4)[:4]


def test_a_stalled_fifo_stalls_no_request_and_every_line_is_accounted_for(prepare):
    server = prepare(logging("%{X}i"))
    os.mkfifo(server.folder / "access.log")
    reader = os.open(server.folder / "access.log", os.O_RDONLY | os.O_NONBLOCK)
    with open(reader, "rb", buffering=0) as fifo:
        client = server.start().connect()
        for target in ["/", "/missing"] * 750:
            assert client.request(target, headers={"X": "a" * 8000}).status in (200, 404)
        received = bytearray()

        def accounted_for():
            while data := fifo.read(1 << 20):
                received.extend(data)
            dropped = re.findall(r"access.log: (\d+) log lines dropped so far", server.log())
            return dropped and received.count(b"\n") + int(dropped[-1]) == 1500

        server.allow_log("log lines dropped so far: they came faster")
        wait_until(accounted_for)
    assert set(bytes(received).splitlines()) == {b"a" * 8000}


def test_a_full_disk_stalls_no_request_and_spares_the_other_logs(serve):
    server = serve("CustomLog /dev/full common\n" + logging("%s"))
    server.allow_log("/dev/full: .* log lines dropped")
    client = server.connect()
    assert [client.request("/").status for _ in range(100)] == [200] * 100
    server.expect_log("/dev/full: 100 log lines dropped so far: No space left on device")
    assert lines(server, 100) == ["200"] * 100
