"""The benchmark's client must not take a wrong reply for throughput."""
import json
import signal
import subprocess

import pytest

from harness import BUILD, BUNDLED_MODULES, SOURCE, run, wait_until
from installation import output

pytestmark = pytest.mark.extra

GET = b"GET /example/%s HTTP/1.1\r\nHost: a\r\n%s\r\n"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("client") / "client"
    output("cc", "-O1", "-D_GNU_SOURCE", SOURCE / "tests/bench/client.c", "-o", path, "-luring",
           "-lm")
    return path


@pytest.fixture
def load(program, serve, tmp_path):
    """load(requests, replies) gives the numbers of good replies and of errors."""
    if run(program, "--check").returncode != 0:
        pytest.skip("io_uring is forbidden here")
    server = serve(f'LoadModule example "{BUNDLED_MODULES}/mod_example.so"\n'
                   "<Location /example>\nSetHandler example\n</Location>\n")

    def measure(requests, replies=1, length=13, reuse="keep", status=200):
        (plan := tmp_path / "plan").write_bytes(
            b"%d %d %d %d %d\n%s" % (len(requests), replies, status, length, length, requests))
        with plan.open() as stdin, subprocess.Popen(
                [program, str(server.port), "1", "60", reuse, "sleep"], stdin=stdin,
                stdout=subprocess.PIPE) as client:
            try:  # a second batch shows that the client has read the first one's replies
                wait_until(lambda: server.counters()["completed"] > replies)
            finally:
                client.send_signal(signal.SIGINT)
            result = json.load(client.stdout)
        return result["replies"], result["errors"]
    return measure


@pytest.mark.parametrize("arguments", [
    (GET % (b"hello", b"") * 16, 16),
    (GET % (b"hello", b"Connection: close\r\n"), 1, 13, "close"),
    (b"POST /example/echo HTTP/1.1\r\nHost: a\r\nContent-Length: 200000\r\n\r\n" + b"\n" * 200000,
     1, 200000)], ids=["pipelined", "closed", "large"])
def test_right_replies_count(load, arguments):
    replies, errors = load(*arguments)
    assert replies > 0 and errors == 0


@pytest.mark.parametrize("expected", [{"status": 201}, {"length": 12}], ids=str)
def test_wrong_replies_are_errors(load, expected):
    replies, errors = load(GET % (b"hello", b""), **expected)
    assert replies == 0 and errors > 0


def test_it_says_when_io_uring_is_forbidden(program):
    result = run(BUILD / "tests/without_io_uring", program, "--check")
    assert result.returncode == 1
    assert "needs the io_uring" in result.stderr and "Operation not permitted" in result.stderr
