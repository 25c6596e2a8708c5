"""The deflate module."""
import gzip
import os
import zlib

import pytest

from both_halves import descriptors, memory_bytes
from harness import (EVERY_PROTOCOL, HTTP1_ONLY, ONCE, SANITIZED, STREAMS, at, bundled, curl, pool,
                     wait_until)
from intercepting import FILES, MARKS, complaint, host, values

pytestmark = EVERY_PROTOCOL

DEFLATE = bundled("deflate") + MARKS + STREAMS + FILES
ALL, TEXT = "SetOutputFilter DEFLATE\n", "AddOutputFilterByType DEFLATE text/html text/plain\n"
GZIP = {"Accept-Encoding": "gzip"}


def prose(size):
    """It compresses to about a half."""
    return os.urandom(size // 2).hex().encode()


def coding(response):
    return response.headers.get("content-encoding"), response.headers.get("vary")


class Stream:
    """A compressed response, as it arrives."""

    def __init__(self, server, target):
        self.client = server.connect().start(target, headers=GZIP)
        assert coding(self.client.response(to_head=True)) == ("gzip", "Accept-Encoding")
        self.decoder = zlib.decompressobj(31)

    def expect(self, wanted):
        text = b""
        while len(text) < len(wanted):
            chunk = self.client.chunk()
            assert chunk
            text += self.decoder.decompress(chunk)
        assert text[:len(wanted)] == wanted

    def rest(self):
        text = self.decoder.decompress(b"".join(iter(self.client.chunk, b"")))
        assert self.decoder.eof and not self.decoder.unused_data
        return text


def test_types_add_up_and_both_variants_vary(serve):
    server = serve(DEFLATE + TEXT + host("test", "AddOutputFilterByType deflate a/b")
                   + host("other") + host("all", at("/m", ALL)))
    for name, types, compressed in [("test", ["text/html", "Text/Plain;+charset=x", "a/b"], True),
                                    ("test", ["text/htm", "text/html5", "image/png"], False),
                                    ("other", ["a/b"], False), ("all", ["image/png"], True)]:
        for target in [f"/m/reply?type={each}" for each in types]:
            plain = server.request(target, headers={"Host": name})
            response = server.request(target, headers={"Host": name, **GZIP})
            vary = "Accept-Encoding" if compressed else None
            assert coding(plain) == (None, vary)
            assert coding(response) == ("gzip" if compressed else None, vary)
            assert (gzip.decompress(response.body) if compressed else response.body) == plain.body


def test_accept_encoding_and_its_weights(serve):
    client = serve(DEFLATE + ALL).connect()
    takers = ["GZip", "x-gzip", "br, gzip;q=0.001", "*", "gzip ; Q=1.0", "*;q=0,gzip",
              "identity;q=0.5, gzip;q=0.5", ",,deflate,\tgzip"]
    others = ["", "br", "identity", "gzip;q=0", "gzip; q=0.000", "*, gzip;q=0", "*;q=0", "gzipped",
              "gzip;q=0.4, identity;q=0.5", "gzip;q=", "gzip;q=2", "gzip;q=x", "gzip;"]
    assert [text for text in takers + others if coding(
        client.request("/m/reply", headers={"Accept-Encoding": text}))[0]] == takers
    assert coding(client.request("/m/reply", headers={"accept-encoding": "br", **GZIP}))[0]


def test_what_is_left_alone(serve):
    server = serve(DEFLATE + bundled("headers") + ALL
                   + at("/echo", "Header set Cache-Control no-transform"))
    for query, wanted in [("header=Content-Encoding:br", ("br", None)),
                          ("header=Cache-Control:public,+No-Transform", (None, None)),
                          ("status=204", (None, None)), ("size=69", (None, "Accept-Encoding")),
                          ("status=206", (None, "Accept-Encoding"))]:
        response = server.request("/m/reply?" + query, headers=GZIP)
        assert coding(response) == wanted and not response.body.strip(b"a"), query
    assert server.request("/echo", "POST", bytes(999), GZIP).body == bytes(999)


def test_other_headers_are_made_to_fit(serve):
    server = serve(DEFLATE + bundled("headers") + ALL + at("/bytes", "Header set Vary Origin"))
    for given, name, wanted in [("Vary:Cookie", "Vary", ["Cookie, Accept-Encoding"]),
                                ("Vary:a,accept-encoding", "Vary", ["a,accept-encoding"]),
                                ("Vary:*", "Vary", ["*"]), ("ETag:W/%22a%22", "ETag", ['W/"a"']),
                                ("Content-Digest:x", "Content-Digest", [])]:
        assert values(server.request("/m/reply?header=" + given, headers=GZIP), name) == wanted
    assert coding(server.request("/bytes?size=99", headers=GZIP))[1] == "Origin, Accept-Encoding"


@pytest.mark.parametrize("size", [100, 40_000, 256 << 10, (256 << 10) + 2, 3_000_000])
def test_a_file_with_its_tags_head_and_ranges(serve, size):
    server, content = serve(DEFLATE + TEXT + "FileCacheSize 0"), prose(size)
    (server.folder / "a.txt").write_bytes(content)
    client = server.connect()

    def get(method="GET", **headers):
        return client.request("/f/a.txt", method, headers={
            **GZIP, **{name.replace("_", "-"): value for name, value in headers.items()}})

    response, head, plain = get(), get("HEAD"), get(Accept_Encoding="identity")
    assert gzip.decompress(response.body) == plain.body == content
    assert ("content-length" in response.headers) == (size <= 256 << 10)
    for name in set(response.headers) | set(head.headers):
        assert name in ("date", "x-request-id") or head.headers[name] == response.headers[name]
    weak, strong = response.headers["etag"], plain.headers["etag"]
    assert weak == "W/" + strong and "accept-ranges" not in response.headers
    for tag in (weak, strong):
        again = get(If_None_Match=tag)
        assert (again.status, again.headers["etag"], coding(again)) == (
            304, tag, (None, "Accept-Encoding"))
    part = get(Range="bytes=1-90")
    assert (part.status, part.body, part.headers["etag"]) == (206, content[1:91], strong)
    assert get(Range="bytes=1-90", If_Range=weak).status == 200


@pytest.mark.parametrize("size", [1000, 1_000_000])
def test_part_of_a_file_from_a_suspended_request(serve, tmp_path, size):
    client, content = serve(DEFLATE + TEXT).connect(), prose(size)
    (tmp_path / "a").write_bytes(content)
    target = f"/m/later?path={tmp_path}/a"
    assert coding(client.request(target, "HEAD", headers=GZIP))[0] == "gzip"
    assert gzip.decompress(client.request(target, headers=GZIP).body) == content[10:]


@HTTP1_ONLY
def test_curl_reads_it_also_over_http_1_0(serve):
    server, content = serve(DEFLATE + TEXT), prose(600_000)
    (server.folder / "a.txt").write_bytes(content)
    url = f"{server.url}/f/a.txt"
    for version in ("--http1.0", "--http1.1"):
        head, _, body = curl("--compressed", "--include", version, url)[2].partition("\n\n")
        assert "content-encoding: gzip" in head.lower() and body == content.decode()


def test_the_level(serve):
    server = serve(DEFLATE + ALL + "DeflateCompressionLevel 1\n"
                   + host("best", "DeflateCompressionLevel 9") + host("test"))
    extra_flags = [server.request("/m/reply", headers={"Host": name, **GZIP}).body[8]
                   for name in ("test", "best")]
    assert extra_flags == [4, 2]  # RFC 1952: the fastest, and the smallest


def test_large_bodies_whole_streamed_and_suspended(serve):
    server = serve(DEFLATE + ALL)
    for target in ("/bytes?size=3000000", "/s/download?size=3000000", "/s/download?size=0"):
        assert gzip.decompress(server.request(target, headers=GZIP).body) == (
            server.request(target).body)
    assert coding(server.request("/s/download?size=9", "HEAD", headers=GZIP))[0] == "gzip"
    client = server.connect().start("/s/park", headers=GZIP)
    server.expect_log("parked")
    server.request("/s/wake?text=" + "a" * 99)
    assert gzip.decompress(client.response().body).startswith(b"a" * 99)


def test_each_write_arrives_without_waiting_for_more(serve):
    server = serve(DEFLATE + ALL)
    stream = Stream(server, "/s/park?type=a/b")
    server.expect_log("parked")
    for word in ("one", "two"):
        server.request(f"/s/wake?stay&write={word}")
        stream.expect(word.encode())
    server.request("/s/wake")
    assert stream.rest() == b""


def test_a_failed_stream_does_not_look_whole(serve):
    server = serve(DEFLATE + ALL)
    server.allow_log("the handler returned 1")
    with pytest.raises(ConnectionError):
        server.request("/s/download?size=999&fail", headers=GZIP)


def test_a_reload_ends_event_streams_cleanly(serve):
    server = serve(DEFLATE + ALL)
    ticks = Stream(server, "/s/tick")
    parked = Stream(server, "/s/park?type=text/event-stream&then=finish")
    Stream(server, "/s/tick").client.reset()
    ticks.expect(b"data: tick\n\n")
    server.ask("reload")
    assert not ticks.rest().replace(b"data: tick\n\n", b"") and parked.rest() == b""
    if server.protocol != "http1":
        ticks.client.close()
        parked.client.close()
    server.settle()


def test_an_idle_event_streams_comments_are_compressed_too(serve):
    server = serve(DEFLATE + ALL + "Timeout 400ms\n")
    stream = Stream(server, "/s/park?type=text/event-stream&then=finish")
    stream.expect(b":\n:\n")
    server.request("/s/wake?write=data:+a%0A%0A")
    assert stream.rest().replace(b":\n", b"") == b"data: a\n\n"


def test_events_that_race_their_timeout(serve):
    client = serve(DEFLATE + ALL).connect()
    for delay_us in range(0, 6000, 100):
        response = client.request(f"/s/race?stream&ms=1&us={delay_us}", headers=GZIP)
        assert response.status == 504 or gzip.decompress(response.body) in (b"", b"data: x\n\n")


def test_slow_downloads_hold_no_worker_and_little_memory(serve):
    server, content = serve(DEFLATE + ALL + pool(MaxThreads=1)), os.urandom(1 << 20) * 24
    big = server.folder / "big"
    big.write_bytes(content)
    at_rest = memory_bytes(server, "VmHWM")
    clients = [server.connect(receive_buffer=65536).start("/f/big", headers=GZIP) for _ in range(4)]
    server.wait_for(completed=4, active=0)
    assert server.request("/").status == 200
    clients[1].reset()
    assert gzip.decompress(clients[0].response().body) == content
    assert SANITIZED or memory_bytes(server, "VmHWM") - at_rest < 12 << 20
    big.write_bytes(b"")
    for client in clients[2:]:
        with pytest.raises(ConnectionError):
            client.response()
    server.expect_log("cannot read the response's file: it has shrunk")
    wait_until(lambda: str(big) not in descriptors(server), "the file being closed")


@ONCE
@pytest.mark.parametrize("line, cause", [
    ("SetOutputFilter INCLUDES;DEFLATE", "only the filter DEFLATE"),
    ("AddOutputFilterByType BROTLI_COMPRESS a/b", "only the filter DEFLATE"),
    ("AddOutputFilterByType DEFLATE", "lacks an argument"),
    ("AddOutputFilterByType DEFLATE a/b text/*", "no wildcard"),
    ("AddOutputFilterByType DEFLATE html", "not a media type"),
    ("DeflateCompressionLevel 0", "from 1 to 9"), ("DeflateCompressionLevel 10", "from 1 to 9"),
    ("DeflateMemLevel 9", "unknown directive")])
def test_what_is_unsupported_is_refused(prepare, line, cause):
    assert cause in complaint(prepare(DEFLATE + line), line)
