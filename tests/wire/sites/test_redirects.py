"""Redirect: which line applies, and the Location that it gives."""
import re

from harness import BUNDLED_MODULES, SOURCE, at, compile_module

KEY = r"""
#include <eagerd_hooks.h>

static int allows(eg_request *req, const char *const *words) {
    (void)words;
    return eg_header(req, "Key") != NULL;
}
static const eg_provider providers[] = {{"key", allows, NULL}, {0}};
EG_MODULE(key, .providers = providers);
"""


def answers(server, targets, **options):
    """For each target, the status and any Location."""
    client = server.connect()
    responses = {target: client.request(target, **options) for target in targets}
    return {target: f"{response.status} {response.headers.get('location', '')}".strip()
            for target, response in responses.items()}


def check(server, expected, **options):
    assert answers(server, expected, **options) == expected


def test_each_status_is_sent_without_a_thread(serve):
    server = serve("Redirect /a http://x/\nRedirect Permanent /b http://x/\n"
                   "Redirect seeother /c http://x/\nRedirect 308 /d http://x/\n"
                   "RedirectPermanent /e http://x/\nRedirectTemp /f http://x/\nRedirect gone /g\n"
                   "Redirect 404 /echo\nRedirect 204 /h\nErrorDocument 410 away\n")
    expected = {"/a": "302 http://x/", "/b": "301 http://x/", "/c": "303 http://x/",
                "/d": "308 http://x/", "/e": "301 http://x/", "/f": "302 http://x/", "/g/1": "410",
                "/echo": "404", "/h": "204"}
    check(server, expected)
    check(server, expected, method="POST", body=b"dropped")
    assert server.request("/g").text == "away"
    assert server.counters()["submitted"] == 0


def test_the_rest_of_the_path_and_the_query_are_kept(serve):
    server = serve('Redirect /a http://x/b\nRedirect /c/ http://x/d/\nRedirect "/é f" "/ü v"\n'
                   "Redirect /q/ http://x/?page=\n")
    check(server, {"/a/1/?k=%20&l": "302 http://x/b/1/?k=%20&l", "/ab": "404", "/A": "404",
                   "/z/..//%61/": "302 http://x/b/", "/c": "404", "/c/1": "302 http://x/d/1",
                   "/%C3%A9%20f/%C3%A9": "302 http://test/%C3%BC%20v/%C3%A9",
                   "/q/a&b=c?dropped": "302 http://x/?page=a%26b%3Dc"})


def test_a_client_cannot_split_the_header_or_change_the_host(serve):
    server = serve("Redirect /a http://x/b\nRedirect /bare/ https://x\nRedirect /root /\n")
    check(server, {"/a/%0d%0aSet-Cookie:%20a": "302 http://x/b/%0D%0ASet-Cookie:%20a",
                   "/a/%3F%23%25%5C": "302 http://x/b/%3F%23%25%5C",
                   "/a/" + "%01" * 2700: "302 http://x/b/" + "%01" * 2700,
                   "/bare/.y": "302 https://x/.y", "/bare/@y": "302 https://x/@y",
                   "/bare/": "302 https://x", "/root/y": "302 http://test//y"})


def test_a_path_becomes_a_url_of_this_host(serve):
    server = serve("Redirect /a /b\n<VirtualHost *>\nServerName one\n</VirtualHost>\n"
                   "<VirtualHost *>\nServerName https://two\n</VirtualHost>\n")
    check(server, {"/a": "302 http://one:81/b"}, headers={"Host": "one:81"})
    check(server, {"/a": "302 https://two/b"}, headers={"Host": "two"})
    response = server.connect().send(b"GET /a HTTP/1.0\r\n\r\n").response()
    assert response.headers["location"] == f"http://one:{server.port}/b"


def test_a_line_without_a_path_stands_for_its_location(serve):
    server = serve(at("/a", "Redirect 301 http://x/b") + at("/a/gone", "Redirect gone")
                   + at("/v", "Redirect https://%{SERVER_NAME}%{REQUEST_URI}")
                   + at("/w", "Redirect http://%{HTTP_HOST}/?from=%{REQUEST_URI}"))
    check(server, {"/a/1?k": "301 http://x/b?k", "/a/gone/1": "410",
                   "/v/%0A%25%7B?k": "302 https://h/v/%0A%25%7B?k",
                   "/w/a&b?k": "302 http://H:81/?from=/w/a%26b"}, headers={"Host": "H:81"})


def test_the_order_is_a_locations_then_the_hosts_then_the_top_levels(serve):
    server = serve("Redirect /a http://top\nRedirect /b http://top\n"
                   "<VirtualHost *>\nRedirect /a/1 http://first\nRedirect /a http://host\n"
                   "Redirect /a/2 http://late\n" + at("/a/3", "Redirect http://whole")
                   + at("/", "Redirect /b http://listed", "Redirect /c http://outer")
                   + at("/c", "Redirect /c/1 http://inner") + "</VirtualHost>\n")
    check(server, {"/a/1": "302 http://first", "/a/2": "302 http://host/2",
                   "/a/3": "302 http://whole", "/b": "302 http://top",
                   "/c/1": "302 http://inner", "/c/2": "302 http://outer/2"})


def test_only_a_line_with_a_path_in_a_location_waits_for_require(serve, tmp_path):
    server = serve(f'LoadModule key "{compile_module(tmp_path / "mod_key.so", KEY)}"\n'
                   "Redirect /a/top http://x\n" + at("/a/whole", "Redirect http://x")
                   + at("/a", "Require all denied", "Redirect /a/listed http://x")
                   + at("/echo", "Require key", "Redirect /echo http://x"))
    check(server, {"/a/top": "302 http://x", "/a/whole": "302 http://x", "/a/listed": "403",
                   "/echo": "403"})
    check(server, {"/echo": "302 http://x"}, headers={"Key": "1"})


def test_none_exempts_a_location_from_the_lines_around_it(serve):
    server = serve("Redirect /show http://top\n" + at("/echo", "Redirect http://whole")
                   + at("/", "Redirect / http://listed/") + at("/echo/1", "Redirect None")
                   + at("/show/1", "Redirect None", "Redirect /show/1/a http://own"))
    check(server, {"/show/2": "302 http://top/2", "/show/1/b": "200", "/echo/1": "404",
                   "/show/1/a": "302 http://own"})


def test_the_manuals_host_redirects_all_but_acme_challenges(prepare):
    page = (SOURCE / "docs/configuring/hosts.md").read_text()
    blocks = re.findall(r"```apache\n(.*?)```", page, re.S)
    [block] = [block for block in blocks if "acme" in block]
    server = prepare(f'LoadModule static "{BUNDLED_MODULES}/mod_static.so"\n'
                     + block.replace("*:80", "*").replace("/var/lib/", ""))
    folder = server.folder / "acme/.well-known/acme-challenge"
    folder.mkdir(parents=True)
    (folder / "token").write_text("proof")
    server.start()
    assert server.request("/.well-known/acme-challenge/token").text == "proof"
    check(server, {"/echo?a": "301 https://example.com/echo?a"})
