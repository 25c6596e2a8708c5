"""Request bodies: framing, 100-continue, spooling and MaxBufferedBodies."""
import contextlib
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from both_halves import descriptors, memory_bytes, pids
from harness import EVERY_PROTOCOL, HTTP1_ONLY, ONCE, WITHOUT_AREAS, wait_until
from messages import CHUNKED, CONTINUE, chunks, last_response, noise, upload_head

pytestmark = EVERY_PROTOCOL

K, M = 1 << 10, 1 << 20
SPOOL = "SpoolDir spool\n"


def by_length(client, body):
    return client.request("/echo", "POST", body)


def in_chunks(client, body):
    return client.start("/echo", "POST", headers=CHUNKED).send(chunks(body)).response()


def in_one_chunk(client, body):
    return client.start("/echo", "POST", headers=CHUNKED).send(chunks(body, 64 * M)).response()


def after_continue(client, body):
    if body:
        assert client.send(upload_head(len(body), headers=CONTINUE)).response().status == 100
        return client.send(body).response()
    return client.request("/echo", "POST", body, CONTINUE)


def spooled(server):
    """The size of each file that the server has open in SpoolDir."""
    sizes = {}
    for link in (link for pid in pids(server) for link in Path(f"/proc/{pid}/fd").iterdir()):
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(link).startswith(f"{server.folder}/spool/"):
                status = link.stat()
                sizes[status.st_ino] = status.st_size
    return list(sizes.values())


def heap_bytes(server):
    return memory_bytes(server, "RssAnon")


@pytest.mark.parametrize("upload", [by_length, in_chunks, in_one_chunk, after_continue])
def test_a_body_of_any_size_reaches_the_handler(server, upload):
    client = server.connect()
    for size in [0, 1, 4 * K, 64 * K + 1, 256 * K - 1, 256 * K, 256 * K + 1, 512 * K, 512 * K + 1,
                 10 * M + 7]:
        body = noise(size)
        intact = upload(client, body).body == body
        assert intact, size


def test_a_body_in_tiny_chunks_crosses_into_the_spool(server):
    body = noise(300 * K)
    client = server.connect().start("/echo", "POST", headers=CHUNKED).send(chunks(body, 3))
    assert client.response().body == body


def test_a_request_right_behind_a_spooled_body_is_served(server):
    body = noise(256 * K + 1)
    client = server.connect().send((upload_head(len(body)) + body) * 3)
    assert [client.response().body == body for _ in range(3)] == [True] * 3


def test_a_body_that_no_route_wants_is_read_and_not_stored(serve):
    client = serve("MaxBufferedBodies 1K").connect()
    assert client.request("/missing", "POST", bytes(M)).status == 404
    assert client.request("/").status == 200


def test_a_chunked_body_may_wait_for_100_continue(server):
    client = server.connect()
    response = client.request("/echo", "POST", headers=CHUNKED | {"Expect": "100-Continue"})
    assert response.head == b"HTTP/1.1 100 " + b"Continue" * (not client.is_multiplexed)
    assert client.send(chunks(b"hi")).response().text == "hi"


def test_100_continue_waits_its_turn_in_a_pipeline(server):
    client = server.connect().start("/hold").send(upload_head(2, headers=CONTINUE))
    server.gate.release(1)
    assert [client.response().status for _ in range(2)] == [200, 100]
    assert client.send(b"hi").response().text == "hi"


@HTTP1_ONLY
def test_http_1_0_gets_no_100_continue(serve):
    server = serve("IOThreads 1")
    client = server.connect().send(upload_head(2, headers=CONTINUE).replace(b"1.1", b"1.0"))
    assert server.request("/").status == 200  # so the head has been read on its own
    assert client.send(b"hi").response().text == "hi"


@pytest.mark.parametrize("status, head", [
    (404, upload_head(2, "/missing", CONTINUE)),
    (405, upload_head(2, "/build", CONTINUE)),
    (413, upload_head(200 * K + 1, headers=CONTINUE)),
    (417, upload_head(2, headers={"Expect": "100-continue, more"})),
    (503, upload_head(100 * K + 1, headers=CONTINUE)),
], ids=lambda value: value if isinstance(value, int) else "")
def test_a_refusal_comes_in_place_of_100_continue(serve, status, head):
    server = serve("LimitRequestBody 200K\nMaxBufferedBodies 100K")
    assert last_response(server.connect().send(head)).status == status


@pytest.mark.parametrize("size, files", [(256 * K, 0), (256 * K + 1, 1)])
def test_outside_an_area_only_a_body_over_256k_is_spooled(serve, size, files):
    server = serve(SPOOL, prefix=WITHOUT_AREAS)
    server.connect().start("/hold", "POST", bytes(size))
    server.gate.wait()
    assert len(spooled(server)) == files


def test_spooling_keeps_memory_flat_and_leaves_no_file(serve):
    # AddressSanitizer would hold on to every buffer that is freed.
    options = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1"
    server = serve(SPOOL, env={"ASAN_OPTIONS": options})
    client = server.connect()
    assert by_length(client, bytes(M)).status == 200
    before = heap_bytes(server)
    client.start("/hold", "POST", bytes(64 * M))
    server.gate.wait()
    assert heap_bytes(server) - before < 16 * M
    assert max(spooled(server)) >= 64 * M - 256 * K
    assert list((server.folder / "spool").iterdir()) == []
    server.gate.release()
    assert client.response().status == 200
    wait_until(lambda: not spooled(server))


@ONCE
def test_a_spool_dir_that_takes_no_files_fails_the_start(prepare):
    server = prepare("SpoolDir eagerd.conf/spool")
    assert re.search(r"eagerd.conf:\d+: .*SpoolDir .* Not a directory", server.refusal())


def test_a_spool_dir_that_vanishes_fails_large_bodies_until_it_is_back(serve):
    server = serve(SPOOL, prefix=WITHOUT_AREAS)
    (server.folder / "spool").rmdir()
    assert last_response(server.connect().start("/echo", "POST", bytes(M))).status == 500
    server.expect_log("cannot spool a request body in SpoolDir .*: No such file")
    assert server.request("/echo", "POST", b"small").text == "small"
    (server.folder / "spool").mkdir()
    assert server.request("/echo", "POST", bytes(M)).status == 200


@pytest.mark.parametrize("size", [4 * M + 1, 6 * M], ids=["the last piece", "midway"])
def test_a_spool_file_that_cannot_grow_gives_500(serve, size):
    server = serve(SPOOL, prefix=["prlimit", f"--fsize={4 * M}"])
    server.allow_log("the handler returned .*disk failed")
    assert server.request("/echo", "POST", bytes(size)).status == 500
    server.expect_log("cannot spool a request body in SpoolDir .*: File too large")
    assert server.request("/echo", "POST", bytes(M)).status == 200


def test_a_spool_failure_is_logged_even_just_after_a_full_store(serve):
    server = serve(SPOOL + "MaxBufferedBodies 1M", prefix=WITHOUT_AREAS)
    (server.folder / "spool").rmdir()
    assert server.request("/echo", "POST", bytes(M + 1)).status == 503
    assert server.request("/echo", "POST", bytes(M)).status == 500
    server.expect_log("cannot spool a request body")


@pytest.mark.parametrize("upload", [by_length, in_chunks])
def test_a_body_waits_until_max_buffered_bodies_has_room(serve, upload):
    server = serve("MaxBufferedBodies 4M")
    holder = server.connect().start("/hold", "POST", bytes(2 * M))
    server.gate.wait()
    assert upload(server.connect(), bytes(M)).status == 200
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(upload, server.connect(), bytes(4 * M))
        with pytest.raises(TimeoutError):
            waiting.result(0.5)
        assert server.request("/").status == 200
        server.gate.release()
        assert (holder.response().status, waiting.result().status) == (200, 200)


@pytest.mark.parametrize("upload", [by_length, in_chunks])
def test_a_body_that_could_never_fit_gets_503(serve, upload):
    server = serve("MaxBufferedBodies 1M")
    response = upload(server.connect(), bytes(M + 1))
    assert (response.status, response.headers["retry-after"]) == (503, "1")
    server.expect_log("request bodies fill MaxBufferedBodies")


def test_a_promised_body_takes_no_room(serve):
    server = serve("MaxBufferedBodies 1M")
    for _ in range(3):
        assert server.connect().send(upload_head(M, headers=CONTINUE)).response().status == 100
    assert server.request("/echo", "POST", bytes(M)).status == 200


@pytest.mark.parametrize("leave", ["close", "reset"])
def test_aborted_uploads_give_back_their_files_and_their_room(serve, leave):
    server = serve(SPOOL + "MaxBufferedBodies 8M", prefix=WITHOUT_AREAS)
    at_rest = len(descriptors(server))
    waiting = server.connect().send(upload_head(2 * M, "/hold") + bytes(M))
    wait_until(lambda: spooled(server))
    getattr(waiting, leave)()
    for size in [1, 100 * K, 256 * K, 256 * K + 1, 600 * K, M] * 2:
        getattr(server.connect().send(upload_head(2 * M, "/hold") + bytes(size)), leave)()
    assert server.request("/").status == 200  # so the others have been accepted
    wait_until(lambda: len(descriptors(server)) == at_rest)
    assert server.request("/echo", "POST", bytes(8 * M)).status == 200
    assert server.gate.count() == 0
