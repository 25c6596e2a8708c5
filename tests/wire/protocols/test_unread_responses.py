"""What clients can make the server hold by not reading, and who is cut when that is too much."""
import contextlib
import gzip
import threading

import pytest

from both_halves import descriptors, memory_bytes
from client import Client, request_bytes
from harness import SANITIZED, STREAMS, at, bundled, pool, wait_until
from messages import counting, noise
from secure_clients import INTERNAL_ERROR

pytestmark = pytest.mark.over("h2")

K, M = 1 << 10, 1 << 20
FILES = bundled("static", "deflate") + at("/files", "SetHandler static", "DocumentRoot www")
GZIPPED = at("/files", "SetOutputFilter DEFLATE")
GZIP = {"Accept-Encoding": "gzip"}
FULL = "unread responses fill MaxBufferedResponses"


def memory(server):
    """Of the front and the generation, without files."""
    return memory_bytes(server, "RssAnon", "RssShmem")


def await_memory_within(server, size):
    """A sanitizer keeps what is freed."""
    wait_until(lambda: SANITIZED or memory(server) <= size, "memory coming back")


def held(server, figure="buffered_response_bytes"):
    return server.status()["front"][figure]


def stall(server, count, target, **options):
    """That many streams of one connection, each with a head and no window for its body."""
    client = server.connect(window=0)
    streams = [client.open(target, **options) for _ in range(count)]
    for stream in streams:
        stream.wait(lambda: stream.heads or stream.error is not None)
    return streams


def survivors(streams):
    streams[0].session.sync()
    assert {stream.error for stream in streams} <= {None, INTERNAL_ERROR}
    return [stream for stream in streams if stream.error is None]


def read(stream):
    stream.session.give_window(stream.number, 1 << 28)
    return stream.response().body


@pytest.fixture
def with_file(prepare):
    """with_file(config, content) gives a running Server that has /files/a."""
    def start(config, content, **options):
        server = prepare(FILES + config)
        (server.folder / "www").mkdir()
        (server.folder / "www/a").write_bytes(content)
        return server.start(**options)
    return start


def test_large_replies_that_nobody_reads_go_to_the_spool(serve):
    server = serve("MaxBufferedResponses 8M\n" + pool(MaxThreads=2, MaxQueueSize=100))
    at_rest = memory(server)
    streams = stall(server, 100, f"/bytes?size={M}")
    server.wait_for(completed=100)
    assert held(server) <= 8 * M and held(server, "spooled_response_bytes") >= 92 * M
    await_memory_within(server, at_rest + 8 * M)
    assert [read(stream) == counting(M) for stream in (streams[0], streams[-1])] == [True] * 2
    assert len(survivors(streams)) == 100


def test_past_the_spools_bound_the_oldest_stalled_replies_are_cut(serve):
    server = serve("MaxBufferedResponses 1M\nIOThreads 1")
    streams = [stall(server, 1, f"/bytes?size={32 * M}")[0] for _ in range(9)]
    assert streams[0].wait_for_reset() == INTERNAL_ERROR
    server.expect_log("unread responses fill their share of SpoolDir")
    assert held(server, "spooled_response_bytes") == 256 * M
    assert all(survivors([stream]) for stream in streams[1:])


@pytest.mark.parametrize("loops", [1, 3])
def test_small_replies_that_nobody_reads_are_cut_at_the_limit(serve, loops):
    server = serve(f"MaxBufferedResponses 4M\nIOThreads {loops}")
    at_rest = memory(server)
    groups = [stall(server, 100, "/bytes?size=60000") for _ in range(6)]
    wait_until(lambda: held(server) <= 4 * M)
    server.expect_log(FULL)
    await_memory_within(server, at_rest + 12 * M)
    left = [stream for group in groups for stream in survivors(group)]
    assert not survivors(groups[0]) and len(left) > 50
    assert read(left[-1]) == counting(60000)


def test_stalled_streams_count_with_what_their_generation_holds(serve):
    server = serve(STREAMS + "MaxBufferedResponses 8M")
    at_rest = memory(server)
    streams = stall(server, 20, f"/s/download?size={2 * M}")
    wait_until(lambda: len(survivors(streams)) <= 9)
    server.allow_log("the handler returned")
    await_memory_within(server, at_rest + 12 * M)
    assert read(survivors(streams)[-1]) == counting(2 * M)


def test_stalled_encoded_files_count_with_their_encoders(with_file):
    server = with_file(GZIPPED + "MaxBufferedResponses 8M", noise(2 * M))
    at_rest = memory(server)
    streams = stall(server, 40, "/files/a", headers=GZIP)
    refusals = [stream for stream in streams if stream.heads and stream.heads[0][0][1] == b"503"]
    assert read(refusals[0]).endswith(b"encoded files fill MaxBufferedResponses\n")
    streams = [stream for stream in streams if stream not in refusals]
    wait_until(lambda: descriptors(server).count(f"{server.folder}/www/a") <= 9)
    await_memory_within(server, at_rest + 12 * M)
    assert gzip.decompress(read(survivors(streams)[-1])) == noise(2 * M)
    assert gzip.decompress(server.request("/files/a", headers=GZIP).body) == noise(2 * M)


@pytest.mark.over("http1")
def test_requests_that_are_pipelined_behind_an_unread_response_count(with_file):
    server = with_file("MaxBufferedResponses 1M", bytes(16 * M))
    for _ in range(20):
        server.connect(receive_buffer=4096).send(request_bytes("GET", "/files/a") * 1700)
    server.expect_log(FULL)
    wait_until(lambda: held(server) <= M and 0 < held(server, "downloads") < 20)


@contextlib.contextmanager
def reading_slowly(step):
    """Takes a step every 20 ms, from a second before the block until its end."""
    steps, ended = [], threading.Event()

    def work():
        while not ended.wait(0.02):
            steps.append(step())
    thread = threading.Thread(target=work)
    thread.start()
    try:
        wait_until(lambda: len(steps) >= 50)
        yield
    finally:
        ended.set()
        thread.join()


def crowd_out(server):
    """Stalls clients until three rounds of them have been cut."""
    for _ in range(3):
        first = stall(server, 100, "/bytes?size=60000")[0]
        stall(server, 100, "/bytes?size=60000")
        assert first.wait_for_reset() == INTERNAL_ERROR


@pytest.mark.over("h2c")
def test_a_client_that_drains_its_socket_slowly_outlasts_stalled_ones(with_file):
    server = with_file("IOThreads 1\nMaxBufferedResponses 4M\nProtocols http/1.1", bytes(16 * M))
    with Client(server.port, receive_buffer=4096) as reader:
        reader.start("/files/a")
        with reading_slowly(lambda: reader.unread.extend(reader.socket.recv(4096))):
            crowd_out(server)
        assert len(reader.response().body) == 16 * M


def test_a_client_that_opens_its_window_slowly_outlasts_stalled_ones(serve):
    server = serve("IOThreads 1\nMaxBufferedResponses 4M")
    reader, = stall(server, 1, f"/bytes?size={M}")
    with reading_slowly(lambda: reader.session.give_window(reader.number, 100)):
        crowd_out(server)
    assert read(reader) == counting(M)


def test_clients_that_read_a_trickle_are_bounded_too(serve):
    server = serve("MaxBufferedResponses 1M")
    client = server.connect(window=1)
    streams = [client.open("/bytes?size=60000") for _ in range(40)]

    def trickle():
        for stream in survivors(streams):
            client.give_window(stream.number, 1)
        return FULL in server.log() and held(server) <= M
    wait_until(trickle)
    assert survivors(streams)


def test_stalled_downloads_hold_a_quarter_of_the_descriptors_and_give_way(with_file):
    server = with_file("IOThreads 2", noise(M), prefix=["prlimit", "--nofile=1024"])
    at_rest = memory(server)
    for _ in range(8):
        stall(server, 100, "/files/a")
    wait_until(lambda: 200 < descriptors(server).count(f"{server.folder}/www/a") <= 1024 // 4)
    assert held(server) >= held(server, "downloads") * 4 * K
    await_memory_within(server, at_rest + 8 * M)
    assert [server.request("/files/a").body == noise(M) for _ in range(2)] == [True] * 2


@pytest.mark.skipif(SANITIZED, reason="a sanitizer keeps what is freed")
@pytest.mark.parametrize("size, connections", [(60000, 8), (M, 1)])
def test_memory_comes_back_after_a_burst(server, size, connections):
    at_rest = memory(server)
    groups = [stall(server, 100, f"/bytes?size={size}") for _ in range(connections)]
    wait_until(lambda: memory(server) > at_rest + 40 * M)
    assert {len(read(stream)) for group in groups for stream in group} == {size}
    await_memory_within(server, at_rest + 12 * M)
