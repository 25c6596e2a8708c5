"""The functions of eagerd.h, as a module uses them."""
import re
from urllib.parse import quote

import pytest

from harness import EVERY_PROTOCOL, api_at, wait_until

pytestmark = EVERY_PROTOCOL


@pytest.fixture
def api(serve):
    return serve(api_at("/api", "/other/place"))


def test_a_module_mounted_twice_has_two_states(api):
    paths = ["/api", "/api/", "/other/place", "/api"]
    assert [api.request(path).text for path in paths] == [
        "/api 1", "/api 2", "/other/place 1", "/api 3"]


@pytest.mark.parametrize("path", ["/apix", "/api/below", "/api/query/", "/other", "/API"])
def test_a_mount_ends_at_a_segment_and_a_route_at_its_end(api, path):
    assert api.request(path).status == 404


def test_set_handler_none_unmounts_a_subtree(serve):
    server = serve("<Location /show/private>\nSetHandler None\n</Location>")
    assert server.request("/show/public").status == 200
    assert server.request("/show/private/x").status == 404


def test_path_parameters_are_decoded_once(api):
    assert api.request("/api/items/a%20b+%2541/x/y%C3%A9/").text == "a b+%41|x/yé/|(null)"
    assert api.request("/api/items/7").text == "7||(null)"


@pytest.mark.parametrize("query, seen", [
    ("q=a%2Bb+c&q=2&Q=3", "a+b c|2|(null)|3"),
    ("q=one%0Atwo&&%71==%26", "one\ntwo|=&|(null)|(null)"),
    ("q&q=", "||(null)|(null)"),
    ("", "(null)|(null)|(null)|(null)"),
])
def test_query_values(api, query, seen):
    assert api.request(f"/api/query?{query}").text == seen


def test_repeated_headers_keep_their_order(server):
    head = b"GET /show?header=x-a HTTP/1.1\r\nX-A: 1, 2\r\nHost: a\r\nx-a:\r\nX-a: \t3 \r\n\r\n"
    assert server.connect().send(head).response().text.split("\n")[3:-1] == ["1, 2", "", "3"]


def test_a_log_line_has_the_request_and_stays_one_line(api):
    name = quote("a\n[core:crit] \x1b[0m")
    peer, request_id, header = api.request(f"/api/who?name={name}",
                                           headers={"X-Name": "Ada"}).text.split()
    assert (peer, header) == ("127.0.0.1", "Ada")
    api.expect_log(rf"\[api:warn\] .*\[client 127.0.0.1:\d+\] \[id {request_id}\] "
                   r"\[route GET /api/who\] asked by a\\n\[core:crit\] \\x1b\[0m\n?")
    api.stop()
    assert "a detail" not in api.log()


def test_log_level_lets_details_through(serve):
    server = serve(api_at("/api") + "LogLevel info")
    server.request("/api/who")
    server.expect_log(r"\[api:info\].* a detail")


def test_request_ids_differ_across_loops(serve):
    server = serve(api_at("/api") + "IOThreads 3")
    clients = [server.connect() for _ in range(6)]
    assert len({client.request("/api/who").text for client in clients * 5}) == 30


@pytest.mark.parametrize("size", [0, 5, 256 << 10, 1 << 20])
def test_the_body_is_repeatable_and_ends_with_a_nul(api, size):
    assert api.request("/api/body", "POST", b"x" * size).text == f"{size} {size} {size} 1"


def test_set_replaces_and_add_appends(api):
    response = api.request("/api/headers")
    assert (response.status, response.text) == (201, "made")
    assert response.reason == "Created" * (api.protocol != "h2")
    lines = [(name.title(), value) for name, value in response.lines]
    assert [line for line in lines if line[0] not in ("Date", "X-Request-Id")] == [
        ("Set-Cookie", "a=1"), ("Content-Type", "text/csv"), ("Set-Cookie", "b=2"),
        ("Server", "mine"), ("X-One", "c"), ("Content-Length", "4")]
    assert b"X-ONE" in response.head or api.protocol == "h2"


@pytest.mark.parametrize("name, value", [
    ("X", "a\r\nEvil: 1"), ("X", "a\nb"), ("X", "a\tb"), ("X", "\x7f"), ("X Y", "a"), ("", "a"),
    ("X:", "a"), ("content-length", "1"), ("Transfer-Encoding", "chunked"), ("Connection", "close"),
])
def test_a_header_cannot_split_or_reframe_the_response(api, name, value):
    response = api.request(f"/api/reflect?name={quote(name)}&value={quote(value)}")
    assert response.text == "an argument is not valid"
    assert set(response.headers) == {"content-type", "date", "server", "x-request-id",
                                     "content-length"}


def test_misuse_is_an_error_and_changes_nothing(api):
    response = api.request("/api/misuse")
    invalid, too_late = "an argument is not valid", "not allowed at this point"
    assert response.text == "first"
    assert response.lines[:-4] == [
        ("Late-Route", too_late), ("Late-State", too_late), ("Bad-Status", invalid),
        ("Null-Data", invalid), ("Bad-Type", invalid), ("Huge", "a limit would be passed"),
        ("Vast", "refused"), ("Second", too_late)]


def test_a_formatted_reply_has_any_length(api):
    assert api.request("/api/long").text == "7".rjust(100000)


def test_a_failed_handler_gives_a_bare_500_after_its_cleanups(api):
    client = api.connect()
    response = client.request("/api/fail")
    assert (response.status, response.text) == (500, "500 Internal Server Error\n")
    assert "x-secret" not in response.headers
    api.expect_log(r"\[route GET /api/fail\] the handler returned 7")
    api.expect_log("cleanup one")  # the log has a thread of its own, so the response can be first
    assert re.findall(r"\[api:notice\].* cleanup (\w+)", api.log()) == ["two", "one"]
    assert client.request("/api").status == 200


def test_a_500_from_misuse_names_the_mistake(server):
    assert server.request("/status?code=0").status == 500
    server.expect_log(r"returned -1001 \(an argument is not valid\): a status must be from 200")


def test_no_response_is_a_logged_500(api):
    assert api.request("/api/forget").status == 500
    api.expect_log(r"\[route GET /api/forget\] the handler returned 0 without a response")


def test_a_handler_learns_that_its_client_has_gone(serve):
    server = serve("IOThreads 1")
    watching, holding = server.connect().start("/until-asked"), server.connect().start("/hold")
    server.expect_log("working")
    server.gate.wait()
    holding.reset()
    watching.reset()
    server.expect_log("asked to give up")
    assert server.request("/").status == 200  # so the loop has dealt with both resets
    server.gate.release()
    wait_until(lambda: "late write: the client has gone" in server.log())
