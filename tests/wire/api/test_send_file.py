"""eg_send_file."""
import gzip
import os
import random
import time

import pytest

from both_halves import descriptors
from client import request_bytes
from harness import EVERY_PROTOCOL, HTTP1_ONLY, bundled, compile_module, pool, wait_until

pytestmark = EVERY_PROTOCOL

FILES = r"""
#include <fcntl.h>
#include <limits.h>

static int file(eg_request *req) {
    long long offset = 0, size = -1;
    eg_integer(req, "offset", LLONG_MIN, LLONG_MAX, &offset);
    eg_integer(req, "size", LLONG_MIN, LLONG_MAX, &size);
    int fd = open(eg_query(req, "path"), eg_query(req, "write") ? O_WRONLY : O_RDONLY);
    if (eg_query(req, "part"))
        eg_set_header(req, "Content-Range", "bytes 0-1/2");
    int status = eg_query(req, "part") ? 206 : 200;
    return eg_send_file(req, status, "a/b", fd, offset, size) ?: eg_query(req, "fail") != NULL;
}
static int pieces(eg_request *req) {
    long long size = 0;
    eg_integer(req, "size", LLONG_MIN, LLONG_MAX, &size);
    int early = eg_append_file_range(req, "early", 0, 0);
    int error = eg_send_file(req, 200, "a/b", open(eg_query(req, "path"), O_RDONLY), 7, 3)
                ?: eg_append_file_range(req, "<", 1, size) ?: eg_append_file_range(req, NULL, 0, 2)
                ?: eg_append_file_range(req, ">", 0, 0);
    return early == EG_ESTATE ? error : 1;
}
static int filter(eg_request *req) {
    const void *data;
    size_t size;
    eg_next(req);
    eg_response(req, &data, &size);
    return eg_query(req, "replace") ? eg_textf(req, 200, "saw %zu %d", size, !data) : 0;
}
static int init(eg_mount *mount) {
    return eg_route(mount, "GET /", file) ?: eg_route(mount, "GET /pieces", pieces);
}
EG_MODULE(files, .init = init, .filter = filter);
"""
DATA = random.Random(1).randbytes(24 << 20)


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    return compile_module(tmp_path_factory.mktemp("files") / "mod_files.so", FILES)


@pytest.fixture
def files(serve, module, tmp_path):
    path = tmp_path / "sent"
    path.write_bytes(DATA)
    servers = []

    def start(config=""):
        server = serve(f'LoadModule files "{module}"\nCustomLog access.log "%>s %B %X"\n'
                       f"<Location /f>\nSetHandler files\nFilter files\n</Location>\n{config}")
        server.file, server.target = path, f"/f?path={path}"
        servers.append(server)
        return server
    yield start
    for server in servers:
        for client in server.clients:
            client.close()
        wait_until(lambda: server.process.poll() is not None
                   or not any(str(path) in name for name in descriptors(server)), "a close")


def stalled(server):
    client = server.connect(receive_buffer=4096).start(server.target)
    wait_until(client.has_news)
    return client


def access_log(server):
    return wait_until((server.folder / "access.log").read_text).split()


def test_any_part_of_a_file_arrives_and_the_connection_goes_on(files):
    server = files()
    parts = [(0, 0), (5, 10), (1, 32768), (1, 32769), (77, 9 << 20), (len(DATA), -1), (3, -1)]
    client = server.connect().send(b"".join(
        request_bytes("GET", f"{server.target}&offset={offset}&size={size}")
        for offset, size in parts))
    for offset, size in parts:
        response = client.response()
        assert response.body == DATA[offset:][:size if size >= 0 else None]
        assert response.headers["content-type"] == "a/b"
    assert client.request(server.target, "HEAD").headers["content-length"] == str(len(DATA))
    assert client.request("/").status == 200


@pytest.mark.parametrize("query, cause", [
    ("&offset=-1", "does not have"), ("&size=-2", "does not have"),
    (f"&offset=1&size={len(DATA)}", "does not have"), ("&write", "open for reading"),
    ("-absent", "a regular file"), ("&fail", "returned 1")])
def test_a_mistake_is_a_500_that_closes_the_file(files, query, cause):
    server = files()
    assert server.request(server.target + query).status == 500
    server.expect_log(cause)


def test_a_filter_can_replace_a_file(files):
    server = files()
    response = server.request(server.target + "&part&replace")
    assert (response.text, response.headers.get("content-range")) == ("saw 0 1", None)


def test_slow_downloads_hold_no_worker_and_outlast_a_reload(files):
    server = files(pool(MaxThreads=1))
    clients = [stalled(server) for _ in range(8)]
    assert server.counters()["active"] == 0
    assert server.request("/").status == 200
    server.ask("reload")
    server.settle()
    for client in clients[1:]:
        client.reset()
    assert clients[0].response().body == DATA
    assert clients[0].request("/").status == 200


def test_a_download_that_outlasts_a_stops_drain_is_named(files):
    server = files("GracefulShutdownTimeout 300ms")
    stalled(server)
    assert server.stop() == 0
    server.expect_log(r"\[route .*cut while its response was being sent: GET /f\?")


def test_a_file_that_shrinks_cuts_the_connection(files):
    server = files()
    client = stalled(server)
    os.truncate(server.file, 0)
    with pytest.raises(ConnectionError):
        client.response()
    server.expect_log("cannot send the response's file: it has shrunk")


def test_a_client_that_reads_nothing_is_cut_at_timeout(files):
    server = files("Timeout 200ms")
    stalled(server)
    status, size, state = access_log(server)
    assert (status, state) == ("200", "X") and 0 < int(size) < len(DATA)


@HTTP1_ONLY
def test_a_slow_but_steady_reader_outlasts_timeout(files):
    """It reads too little for the server's socket to be reported writable."""
    server = files("Timeout 1s")
    client = server.connect(receive_buffer=16384).start(server.target)
    for _ in range(100):
        client.unread += client.socket.recv(8192)
        time.sleep(0.02)
    assert client.response().body == DATA


def test_the_access_log_counts_the_file(files):
    server = files()
    server.request(server.target)
    assert access_log(server) == ["200", str(len(DATA)), "+"]


def test_text_and_further_ranges_can_follow_a_file(files):
    server = files(bundled("deflate") + "SetOutputFilter DEFLATE\n")
    target = f"/f/pieces?path={server.file}&size="
    for size in (100, 65532, 500000):
        wanted = DATA[7:10] + b"<" + DATA[1:1 + size] + DATA[:2] + b">"
        assert server.request(f"{target}{size}").body == wanted
        packed = server.request(f"{target}{size}", headers={"Accept-Encoding": "gzip"}).body
        assert gzip.decompress(packed) == wanted
    assert server.request(f"{target}{len(DATA)}").status == 500
    server.expect_log("bytes that the file does not have")
