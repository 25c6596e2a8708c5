"""Compressed forms beside a static file."""
import gzip
import os

import pytest

from harness import EVERY_PROTOCOL, at, bundled, curl
from intercepting import MARKS, values

PLAIN = b"plain " * 100
ALL = {"Accept-Encoding": "gzip, br, zstd"}
TIME_NS = 1_700_000_000_500_000_000


def put(path, content, time_ns=TIME_NS):
    path.write_bytes(content)
    os.utime(path, ns=(0, time_ns))


@pytest.fixture
def site(serve, tmp_path):
    """Its `www` has a.txt, a.txt.gz, a.txt.br and a.txt.zst."""
    def start(config="", line="Precompressed br gzip"):
        server = serve(bundled("static") + MARKS
                       + at("/f", "SetHandler static", f"DocumentRoot {www}", line) + config)
        server.www = www
        return server

    www = tmp_path / "www"
    www.mkdir()
    for suffix, content in [("", PLAIN), (".gz", gzip.compress(b"from gz")), (".br", b"from br"),
                            (".zst", b"from zst")]:
        put(www / f"a.txt{suffix}", content)
    return start


def coding(server, target="/f/a.txt", headers=ALL):
    response = server.request(target, headers=headers)
    assert response.status == 200
    name = response.headers.get("content-encoding")
    assert (response.body == PLAIN) == (name is None)
    return name


def test_it_is_off_by_default(site):
    server = site(line="")
    assert coding(server) is None and "vary" not in server.request("/f/a.txt").headers


def test_the_clients_weights_and_then_the_configs_order(site):
    server = site()
    for accepted, wanted in [("gzip, br", "br"), ("*", "br"), ("x-gzip", "gzip"), ("zstd", None),
                             ("gzip, br;q=0.9", "gzip"), ("br;q=0, *", "gzip"), ("", None),
                             ("br;q=0.5, identity", None)]:
        assert coding(server, headers={"Accept-Encoding": accepted}) == wanted, accepted
    assert coding(site(line="Precompressed ZSTD br")) == "zstd"
    assert curl(server.url + "/f/a.txt", "--compressed", "-H", "Accept-Encoding: gzip") == (
        200, "text/plain", "from gz")


@EVERY_PROTOCOL
def test_its_headers_conditions_and_ranges(site):
    server = site(bundled("deflate") + "SetOutputFilter DEFLATE\n")

    def get(method="GET", **headers):
        response = server.request("/f/a.txt", method, headers={
            **ALL, **{name.replace("_", "-"): value for name, value in headers.items()}})
        assert values(response, "Vary") == ["Accept-Encoding"]
        return response

    form, head, plain = get(), get("HEAD"), get(Accept_Encoding="identity")
    assert (form.body, form.headers["content-type"]) == (b"from br", "text/plain")
    for name in ("etag", "content-encoding", "content-length", "last-modified"):
        assert head.headers[name] == form.headers[name]
    weak, strong = form.headers["etag"], plain.headers["etag"]
    assert weak[:2] == "W/" and weak[2:] != strong and "accept-ranges" not in form.headers
    again = get(If_None_Match=weak)
    assert (again.status, again.headers["etag"]) == (304, weak)
    assert get(If_None_Match=weak, Accept_Encoding="identity").body == PLAIN
    part = get(Range="bytes=1-4")
    assert (part.status, part.body, part.headers["etag"]) == (206, PLAIN[1:5], strong)
    assert get(Range="bytes=1-4", If_Range=weak).status == get(If_Match=strong).status == 200


def test_a_stale_form_is_ignored(site):
    server = site(line="Precompressed br")
    for time_ns, wanted in [(TIME_NS - 10**9, None), (TIME_NS - 1, None), (TIME_NS, "br"),
                            (TIME_NS + 1, "br"), (TIME_NS // 10**9 * 10**9, "br")]:
        put(server.www / "a.txt.br", b"from br", time_ns)
        assert coding(server) == wanted, time_ns


def test_a_form_that_cannot_be_served_gives_way(site, tmp_path):
    server = site()
    form = server.www / "a.txt.br"
    put(tmp_path / "secret", b"secret")
    for make in (lambda: form.symlink_to(tmp_path / "secret"), form.touch, lambda: os.mkfifo(form)):
        form.unlink()
        make()
        assert coding(server) == "gzip"
    (server.www / "a.txt").unlink()
    assert server.request("/f/a.txt", headers=ALL).status == 404


@pytest.mark.parametrize("rule", [at("/f/a.txt.br", "Require all denied"),
                                  "Redirect gone /f/a.txt.br\n"], ids=["Require", "Redirect"])
def test_a_form_whose_own_url_has_other_rules_is_ignored(site, rule):
    assert coding(site(rule)) == "gzip"


def test_an_index_file_has_forms_too(site):
    assert coding(site(line="Precompressed br\nDirectoryIndex a.txt"), "/f/") == "br"


def test_a_filters_own_body_does_not_get_the_forms_coding(site):
    server = site(line="Precompressed br\nFilter marks")
    response = server.request("/f/a.txt", headers={"Replace": "1", **ALL})
    assert (response.body, response.headers.get("content-encoding")) == (b"saw 0", None)
