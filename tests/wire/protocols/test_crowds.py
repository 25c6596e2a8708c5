"""Uploads and idle connections that would take all the room there is."""
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import EVERY_PROTOCOL, wait_until
from messages import CHUNKED, chunks, noise, upload_head

pytestmark = EVERY_PROTOCOL

K, M = 1 << 10, 1 << 20


def fill_the_store(server, count, size):
    """Uploads that stop 100 bytes short."""
    clients = [server.connect().send(upload_head(size) + bytes(size - 100)) for _ in range(count)]
    wait_until(lambda: server.status()["front"]["buffered_body_bytes"] >= count * (size - 100))
    return clients


def test_a_small_body_has_room_while_stalled_uploads_fill_the_store(serve):
    server = serve("MaxBufferedBodies 4M")
    fill_the_store(server, 4, M)
    for body in noise(2 * K), noise(64 * K):
        assert server.request("/echo", "POST", body).body == body
        client = server.connect().start("/echo", "POST", headers=CHUNKED)
        assert client.send(chunks(body)).response().body == body


def test_a_fast_start_earns_an_upload_only_so_much_time(serve):
    """Without a cap, a megabyte at this MinRate would earn half an hour."""
    server = serve("MaxBufferedBodies 1M\nRequestReadTimeout body=300ms,MinRate=500")
    client, = fill_the_store(server, 1, M)
    for _ in range(99):
        if client.has_news():
            break
        client.send(b"a")
        time.sleep(0.1)
    assert client.response().status == 408
    assert server.request("/echo", "POST", bytes(M)).status == 200


@pytest.mark.parametrize("framed", [
    lambda body: upload_head(len(body)) + body,
    lambda body: upload_head(0).replace(b"Content-Length: 0", b"Transfer-Encoding: chunked")
    + chunks(body)], ids=["by length", "in chunks"])
def test_uploads_that_do_not_fit_together_take_turns(serve, framed):
    server = serve("MaxBufferedBodies 12M")
    body = noise(M - K)
    data = framed(body)
    clients = [server.connect().send(data[:200]) for _ in range(30)]
    with ThreadPoolExecutor(len(clients)) as threads:
        intact = threads.map(lambda client: client.send(data[200:]).response().body == body,
                             clients)
        assert list(intact) == [True] * len(clients)


def test_an_upload_that_waits_for_room_gives_up_when_none_has_moved_for_timeout(serve):
    server = serve("MaxBufferedBodies 1M\nTimeout 500ms")
    server.connect().start("/hold", "POST", bytes(M))
    server.gate.wait()
    response = server.connect().send(upload_head(M) + bytes(K)).response()
    assert (response.status, response.headers["retry-after"]) == (503, "1")
    server.expect_log("request bodies fill MaxBufferedBodies")


@pytest.mark.parametrize("loops", [1, 3])
def test_the_longest_idle_connections_make_room(serve, loops):
    server = serve(f"MaxConnections 7\nIOThreads {loops}\nKeepAliveTimeout 60")
    busy, idle = server.connect().start("/hold"), []
    for _ in range(6):
        idle.append(server.connect())
        assert idle[-1].request("/sleep?ms=20").status == 200
    assert [server.connect().request("/").status for _ in range(3)] == [200] * 3
    for client in idle[:3]:
        assert client.wait_for_close() == 0 if client.is_multiplexed else client.rest() == b""
    assert [client.request("/").status for client in idle[3:]] == [200] * 3
    server.gate.release(1)
    assert busy.response().status == 200
