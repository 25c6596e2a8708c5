"""The headers module."""
import pytest

from harness import EVERY_PROTOCOL, ONCE, STREAMS, at, bundled, pool
from intercepting import FILES, MARKS, complaint, host, values

pytestmark = EVERY_PROTOCOL

HEADERS = bundled("headers") + MARKS
BOTH = "Header always set Always yes\nHeader set Success yes\n"


def marks(response):
    return response.status, values(response, "Always"), values(response, "Success")


def test_each_action(serve):
    server = serve(HEADERS + at(
        "/m", "Header set Set: 'new value'", "header ONSUCCESS Append Append c",
        "Header append Fresh 100%%", "Header add Add b", "Header unset gone",
        "Header merge Merge b", "Header merge Merge c", "Header merge Merge d",
        "Header setifempty Kept new", "Header setifempty Empty ''"))
    given = ["set:a", "Set:b", "Append:a", "Append:b", "Add:a", "Gone:a", "Gone:b",
             'Merge:a, b,"x,c,y"', "Kept:old"]
    response = server.request("/m/reply?" + "&".join(
        "header=" + line.replace(" ", "+").replace('"', "%22") for line in given))
    wanted = {"Set": ["new value"], "Append": ["a", "b, c"], "Fresh": ["100%"], "Add": ["a", "b"],
              "Gone": [], "Merge": ['a, b,"x,c,y", c, d'], "Kept": ["old"], "Empty": [""]}
    assert {name: values(response, name) for name in wanted} == wanted


def test_lines_add_up_from_outer_to_inner(serve):
    server = serve(HEADERS + at("/m/in", "Header unset Outer") + "Header set Outer top\n"
                   + host("test", at("/m", "Header append Outer location"),
                          "Header append Outer host") + host("other"))
    assert [values(server.request(path), "Outer") for path in ("/", "/m", "/m/in")] == [
        ["top, host"], ["top, host, location"], []]
    assert values(server.request("/m", headers={"Host": "other"}), "Outer") == ["top"]


def test_every_kind_of_response_of_a_handler_is_changed_once(serve):
    server = serve(HEADERS + STREAMS + FILES + BOTH.replace(" set ", " add "))
    (server.folder / "large").write_bytes(bytes(100_000))
    for target in ("/", "/s/download?size=9", "/s/event?data=a", "/s/race", "/s/race?stream",
                   "/s/delegate", "/f/large", "/f/eagerd.conf"):
        for method in ("GET", "HEAD"):
            assert marks(server.request(target, method)) == (200, ["yes"], ["yes"]), target
    assert marks(server.request("/f/large", headers={"If-None-Match": "*"})) == (
        304, ["yes"], ["yes"])
    assert marks(server.request("/status?code=404")) == (404, ["yes"], ["yes"])


def test_only_always_reaches_error_pages_and_redirects(serve):
    server = serve(HEADERS + STREAMS + FILES + BOTH + at("/closed", "Require all denied")
                   + at("/echo", "LimitRequestBody 1") + "Redirect /old /new\n")
    (server.folder / "folder").mkdir()
    for target, status in [("/closed", 403), ("/absent", 404), ("/s/absent", 404),
                           ("/f/absent", 404), ("/f/folder", 301), ("/old", 302),
                           ("/s/park?ms=1&then=finish", 504)]:
        assert marks(server.request(target)) == (status, ["yes"], []), target
    assert marks(server.request("/", "DELETE")) == (405, ["yes"], [])
    assert marks(server.request("/echo", "POST", b"ab")) == (413, ["yes"], [])


def test_a_hosts_redirect_has_its_headers(serve):
    server = serve(HEADERS + host("other") + host("test", BOTH, "Redirect permanent / /new/"))
    assert marks(server.request("/a")) == (301, ["yes"], [])
    assert marks(server.request("/", headers={"Host": "other"})) == (200, [], [])


def test_always_reaches_an_executors_refusals(serve):
    server = serve(HEADERS + BOTH + pool(MaxThreads=1, MaxQueueSize=0, RunTimeout="100ms"))
    assert marks(server.request("/hold")) == (504, ["yes"], [])
    assert marks(server.request("/")) == (503, ["yes"], [])
    server.gate.release(1)


def test_the_servers_own_headers_can_be_changed(serve):
    server = serve(HEADERS + STREAMS + "Header always unset Server\nHeader unset X-Request-Id\n"
                   + at("/m", "Header set Server mine", "Header set X-Request-Id fixed"))
    for target in ("/", "/s/download?size=9"):
        headers = server.request(target).headers
        assert "date" in headers and not {"server", "x-request-id"} & set(headers)
    response = server.request("/absent", headers={"X-Request-Id": "given"})
    assert (values(response, "Server"), values(response, "X-Request-Id")) == ([], ["given"])
    response = server.request("/m")
    assert (values(response, "Server"), values(response, "X-Request-Id")) == (["mine"], ["fixed"])


@ONCE
@pytest.mark.parametrize("words, cause", [
    ("edit A b c", 'not support "edit"'), ("always echo A", 'not support "echo"'),
    ("always set", "lacks an argument"), ("set A", "lacks an argument"),
    ("unset A b", "too many arguments"), ("set A b c", "needs quotes"),
    ("set A b env=HTTPS", "not support early, env="), ("unset A early", "not support early"),
    ("set A expr=b", "not support expr="), ("set A %{B}e", "not support formats"),
    ("set 'A B' c", "not a header's name"), ("set A 'b\tc'", "control character"),
    ("set content-length 1", "Content-Length is the server's")])
def test_what_is_unsupported_is_refused(prepare, words, cause):
    line = "Header " + words
    assert cause in complaint(prepare(HEADERS + line), line)


def test_a_hosts_lines_add_to_those_of_the_top_levels_root(serve):
    server = serve(HEADERS + at("/", "Header set A 1") + host("test", "Header set B 2"))
    assert {"a": "1", "b": "2"}.items() <= server.request("/").headers.items()
