"""What keeps an old generation after a reload: only its module code, and what that paces."""
import os
import time
import zlib

import pytest

from client import PATIENCE
from deploys import swap
from harness import EVERY_PROTOCOL, STREAMS, at, bundled, is_alive, pool, wait_until
from intercepting import FILES
from messages import counting, upload_head

SIZE = 12 << 20  # far more than the kernel's buffers hold
ENCODED = bundled("deflate") + FILES + at("/f", "SetOutputFilter DEFLATE")


def begin_upload(server, target, size):
    """The generation has judged it, and one byte has been sent."""
    client = server.connect().send(upload_head(size, target, {"Expect": "100-continue"}))
    assert client.response().status == 100
    return client.send(b"x")


def begin_download(server, target):
    client = server.connect(receive_buffer=65536).start(target)
    wait_until(client.has_news)
    return client


# ---- What the front carries alone ----

@EVERY_PROTOCOL
@pytest.mark.parametrize("timeout", ["100ms", "1h"])
def test_slow_clients_neither_hold_a_generation_nor_end_with_it(deploy, timeout):
    server = deploy(FILES + f"GracefulShutdownTimeout {timeout}")
    (server.folder / "large").write_bytes(counting(SIZE))
    idle = server.connect()
    assert idle.request("/build").text == "v1"
    downloads = [begin_download(server, target) for target in ("/f/large", f"/bytes?size={SIZE}")]
    small, spooled = begin_upload(server, "/echo", 3), begin_upload(server, "/echo", 900000)
    spooled.send(b"x" * 800000)
    for command in ("reopen", "renew"):
        server.ask(command)
    swap(server, "v2")
    server.settle()
    assert [client.response().body == counting(SIZE) for client in downloads] == [True] * 2
    assert small.send(b"yz").response().text == "xyz"
    assert spooled.send(b"x" * 99999).response().body == b"x" * 900000
    assert {client.request("/build").text for client in server.clients} == {"v2"}


@EVERY_PROTOCOL
@pytest.mark.parametrize("size", [100, 900000])
@pytest.mark.parametrize("rule, status", [
    ("Require all denied", 403), ("LimitRequestBody 50", 413), ("LimitRequestBody 1M", 200)])
def test_an_arriving_upload_is_judged_again(deploy, runs, size, rule, status):
    server = deploy(runs.config, env=runs.env)
    client = begin_upload(server, "/echo", size)
    server.reconfigure(runs.config + at("/echo", rule))
    server.ask("reload")
    server.settle()
    assert client.send(b"x" * (size - 1)).response().status == status
    assert runs.of("/echo")["/echo"] == (status == 200)


# ---- What a module paces ----

class Download:
    """A streamed response that is read bit by bit."""

    def __init__(self, server, target, headers=None):
        self.client = server.connect(receive_buffer=65536).start(target, headers=headers)
        self.head, self.body, self.wanted = self.client.response(to_head=True), bytearray(), 0
        assert self.head.status == 200

    def read(self, size):
        self.wanted += size
        while len(self.body) < self.wanted and (piece := self.client.chunk()):
            self.body += piece
        return self.body

    def is_cut(self):
        try:
            self.read(2 * SIZE)
        except ConnectionError:
            return True
        return False


class Paced:
    """A request for each of eg_stream, an encoded file and eg_read."""
    UPLOAD_BYTES = 5000

    def __init__(self, server):
        self.file = os.urandom(SIZE)
        (server.folder / "large").write_bytes(self.file)
        self.stream = Download(server, f"/s/download?size={SIZE}")
        self.encoded = Download(server, "/f/large", {"Accept-Encoding": "gzip"})
        self.upload, self.sent = begin_upload(server, "/s/upload", self.UPLOAD_BYTES), 1

    def trickle_until(self, condition):
        def step():
            time.sleep(0.1)  # the clients' pace
            self.stream.read(80000)
            self.encoded.read(80000)
            self.upload.send(b"x")
            self.sent += 1
            return condition()
        wait_until(step)

    def finish(self):
        assert self.stream.read(SIZE) == counting(SIZE)
        assert zlib.decompress(self.encoded.read(2 * SIZE), 31) == self.file
        self.upload.send(b"x" * (self.UPLOAD_BYTES - self.sent))
        assert self.upload.response().text == str(self.UPLOAD_BYTES)


PACING = STREAMS + ENCODED + "RequestReadTimeout body=0\nGracefulShutdownTimeout 300ms\n"


@pytest.mark.over("http1", "h2")
def test_paced_requests_outlast_the_deadline_and_a_hung_one_beside_them_does_not(serve):
    server = serve(PACING)
    paced, [hung] = Paced(server), server.hold(1)
    server.gate.wait()
    server.ask("reload")
    paced.trickle_until(hung.has_news)
    assert (hung.response().status, hung.request("/").status) == (503, 200)
    server.expect_log(r"\[route /hold\] cut after running")
    # The supervisor kills any other generation 3 s past the deadline.
    paced.trickle_until(lambda: server.status()["draining"][0]["draining_ms"] > 3800)
    paced.finish()
    server.settle()
    assert server.status()["crashes"] == 0


@pytest.mark.over("http1", "h2")
def test_paced_requests_that_stall_are_cut(serve):
    server = serve(PACING)
    server.allow_log(r"\[route /s/\w+\] cut after running")
    paced = Paced(server)
    server.ask("reload")
    server.settle()
    assert paced.stream.is_cut() and paced.encoded.is_cut()
    assert paced.upload.response().status == 503


def test_a_stop_spares_no_paced_request(serve):
    server = serve(PACING)
    server.allow_log(r"\[route /s/\w+\] cut after running")
    paced, [hung] = Paced(server), server.hold(1)
    server.gate.wait()
    server.ask("reload")
    paced.trickle_until(hung.has_news)
    server.expect_log(r"\[route /hold\] cut after running")
    server.process.terminate()
    with pytest.raises(ConnectionError):
        paced.trickle_until(lambda: False)
    assert server.process.wait(PATIENCE) == 0
    assert "outlasted its deadline" not in server.log()


def test_the_33rd_reload_cuts_the_oldest_that_is_past_its_deadline(serve):
    server = serve(STREAMS + "RequestReadTimeout body=0\nGracefulShutdownTimeout 100ms\n"
                   + pool(MinSpareThreads=0))
    server.allow_log(r"\[route /s/upload\] cut after running")
    oldest, uploads = server.pid, []
    for _ in range(33):
        uploads = [*(client.send(b"x") for client in uploads),
                   begin_upload(server, "/s/upload", 40)]
        server.ask("reload")
    server.expect_log(r"cutting generation 1 .*: 32 generations are draining, and the reload needs")
    assert uploads[0].response().status == 503
    wait_until(lambda: not is_alive(oldest))
    for count, client in enumerate(uploads[1:], start=8):
        assert client.send(b"x" * count).response().text == "40"
    assert server.status()["crashes"] == 0
