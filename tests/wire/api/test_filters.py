"""Filters around handlers, and the id that follows a request."""
import re

import pytest

from harness import (BUNDLED_MODULES, EAGERD, EVERY_PROTOCOL, ONCE, api_at, at, compile_module, run,
                     wait_until)

pytestmark = EVERY_PROTOCOL

MARK = r"""
#include <stdlib.h>
#include <string.h>

struct mark { const char *name; };
static const eg_directive directives[] = {{"Mark", EG_TEXT, EG_FIELD(struct mark, name)}, {0}};

static int is_told(eg_request *req, const char *what) {
    const char *value = eg_query(req, ((struct mark *)eg_state(req))->name);
    return value && strcmp(value, what) == 0;
}
static void leave(void *req) {
    eg_log(NULL, EG_LOG_NOTICE, "cleanup of %s", ((struct mark *)eg_state(req))->name);
}
/* Notes its name on the way in and on the way out, and does what ?NAME= says. */
static int filter(eg_request *req) {
    const char *name = ((struct mark *)eg_state(req))->name, *trail = eg_attribute(req, "trail");
    const void *data;
    size_t size;
    eg_set_attribute(req, "trail", eg_format(req, "%s%s", trail ? trail : "", name));
    eg_body(req, &data, &size);
    eg_add_header(req, "In", eg_format(req, "%s %zu", name, size));
    if (is_told(req, "clean"))
        eg_add_cleanup(req, leave, req);
    if (is_told(req, "answer"))
        return eg_text(req, 403, name);
    if (is_told(req, "forget"))
        return 0;
    int error = eg_next(req);
    if (is_told(req, "again"))
        return eg_next(req);
    int status = eg_response(req, &data, &size);
    if (is_told(req, "replace")) {
        eg_set_header(req, "In", NULL);
        error = eg_textf(req, 202, "%zu of %s", size, eg_response_header(req, "content-type"));
        eg_set_header(req, "Twice", eg_strerror(eg_text(req, 200, "")));
    }
    name = ((struct mark *)eg_state(req))->name;
    return error ? error : eg_add_header(req, "Out", eg_format(req, "%s %d", name, status));
}
static int show(eg_request *req) {
    return eg_textf(req, 200, "%s %s", (char *)eg_attribute(req, eg_query(req, "attribute")),
                    eg_strerror(eg_next(req)));
}
static int init(eg_mount *mount) {
    return eg_route(mount, "GET /", show);
}
EG_MODULE(mark, .init = init, .directives = directives, .state_size = sizeof(struct mark),
          .filter = filter);
"""


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    module = compile_module(tmp_path_factory.mktemp("mark") / "mod_mark.so", MARK)
    return f'LoadModule mark "{module}"\nLoadModule token "{BUNDLED_MODULES}/mod_token.so"\n'


@pytest.fixture
def marked(serve, load):
    inner = "".join(at(path, "Filter mark", "Mark b") for path in ("/echo", "/api", "/trail"))
    return serve(load + inner + at("/trail", "SetHandler mark") + api_at("/api")
                 + at("/", "Filter mark", "Mark a"))


def marks(response):
    return [f"{name} {value}" for name, value in response.lines if name in ("In", "Out")]


def test_outer_locations_come_first_and_attributes_pass_on(marked):
    response = marked.request("/trail?attribute=trail")
    assert response.text == "ab not allowed at this point"
    assert marks(response) == ["In a 0", "In b 0", "Out b 200", "Out a 200"]
    assert marks(marked.request("/")) == ["In a 0", "Out a 200"]


@pytest.mark.parametrize("size", [250000, 600000])
@pytest.mark.parametrize("way", ["length", "chunked", "continue"])
def test_a_body_that_a_filter_has_read_reaches_the_handler_whole(marked, way, size):
    body, client = bytes(range(250)) * (size // 250), marked.connect()
    if way == "chunked":
        client.start("/echo", "POST", None, {"Transfer-Encoding": "chunked"})
        client.send(b"%x\r\n%s\r\n0\r\n\r\n" % (size, body))
    elif way == "continue":
        client.start("/echo", "POST", None, {"Content-Length": size, "Expect": "100-continue"})
        assert client.response().status == 100
        client.send(body)
    else:
        client.start("/echo", "POST", body)
    response = client.response()
    assert (response.body, marks(response)[:2]) == (body, [f"In a {size}", f"In b {size}"])


def test_an_early_answer_skips_what_is_inside(marked):
    response = marked.request("/echo?b=answer")
    assert (response.text, marks(response)) == ("b", ["In a 0", "In b 0", "Out a 403"])


def test_a_filter_can_replace_the_response_once(marked):
    response = marked.request("/echo?b=replace", "POST", b"12345")
    assert (response.status, response.text) == (202, "5 of application/octet-stream")
    assert marks(response) == ["Out b 200", "Out a 202"]
    assert [response.headers[name] for name in ("content-type", "twice")] == [
        "text/plain; charset=utf-8", "not allowed at this point"]


@pytest.mark.parametrize("method, path, status", [
    ("GET", "/api/absent", 404), ("PUT", "/api", 405), ("OPTIONS", "/api", 200),
    ("GET", "/api/fail", 500)])
def test_filters_see_automatic_answers_and_failures(marked, method, path, status):
    marked.allow_log(r"\[api:error\].* the handler returned 7")
    response = marked.request(path, method)
    assert marks(response) == ["In a 0", "In b 0", f"Out b {status}", f"Out a {status}"]
    assert ("allow" in response.headers) == (status in (200, 405))
    assert "x-secret" not in response.headers


@pytest.mark.parametrize("how, cause", [("forget", "a filter answers, or calls eg_next"),
                                        ("again", "eg_next is for a filter, once")])
def test_a_filters_mistake_is_a_logged_500(marked, how, cause):
    assert marks(marked.request(f"/echo?b={how}")) == ["In a 0", "Out a 500"]
    marked.expect_log(rf"\[mark:error\].* the filter returned .*: {cause}")


@pytest.mark.parametrize("path", ["/api", "/api/absent"])
def test_a_filters_cleanup_has_the_filters_state(marked, path):
    marked.request(path + "?a=clean&b=clean")
    marked.expect_log("cleanup of a")
    assert re.findall(r"\[mark:notice\].* cleanup of (.*)", marked.log()) == ["b", "a"]


def test_the_name_of_a_secret_is_not_taken_for_the_token(prepare, load):
    server = prepare(load + at("/in", "Filter token", "Token env:TOKEN"))
    server.allow_log("Token takes the token itself")
    assert "Token takes the token itself" in server.refusal()


def test_the_token_filter_guards_every_spelling_and_goes_in_the_order_written(serve, load):
    server = serve(load + at("/in", "SetHandler mark", "Filter token mark", "Mark m",
                             "Token s3cret", "TokenUser ada"))
    for path in ("/in", "/in/absent", "//in/", "/x/../%69n"):
        for value in ("", "Bearer", "Bearer s3cre", "Bearer s3crets3cret", "Basic s3cret"):
            response = server.request(path, headers={"Authorization": value})
            assert (response.status, response.headers["www-authenticate"], marks(response)) == (
                401, "Bearer", [])
    response = server.request("/in?attribute=user", headers={"Authorization": "bearer  s3cret"})
    assert response.text.startswith("ada ") and "app;dur=" in response.headers["server-timing"]


@ONCE
@pytest.mark.parametrize("line, cause", [
    ("Filter tokne", 'Filter: no LoadModule has the name "tokne"; did you mean "token"?'),
    ("Filter probe", 'module "probe" is not a filter'),
    ("Filter token", 'module "token" at /a needs a line: Token TEXT'),
    ("Filter" + " mark" * 20 + "\nFilter" + " mark" * 20, "/a has more than 32 filters"),
])
def test_a_filter_that_cannot_run_is_an_error_and_no_open_door(prepare, load, line, cause):
    result = run(EAGERD, "-t", "-f", prepare(load + at("/a", line)).config)
    assert result.returncode == 1 and cause in result.stderr


TRACE = "0af7651916cd43dd8448eb211c80319c"


def test_an_adopted_id_follows_the_request(serve):
    server = serve(api_at("/api") + "CustomLog access.log %L")
    parent = {"traceparent": f"00-{TRACE}-b7ad6b7169203331-01"}
    cases = [({"x-request-id": "a.B:1_-" + "x" * 57}, "a.B:1_-" + "x" * 57), (parent, TRACE),
             ({**parent, "X-Request-Id": "mine"}, "mine"),
             ({"X-Request-Id": "a b", **parent}, TRACE)]
    for headers, wanted in cases:
        response = server.request("/api/who", headers=headers)
        assert response.headers["x-request-id"] == response.text.split()[1] == wanted
        server.expect_log(re.escape(f"[id {wanted}]"))
    wait_until(lambda: sorted((server.folder / "access.log").read_text().split()) == sorted(
        wanted for _, wanted in cases))


def test_a_malformed_id_is_replaced(server):
    ids = [server.request("/absent", headers=headers).headers["x-request-id"] for headers in [
        {}, {"X-Request-Id": ""}, {"X-Request-Id": "x" * 65}, {"X-Request-Id": "<b>"},
        *({"traceparent": value} for value in (
            f"00-{TRACE}", f"00-{TRACE.upper()}-b7ad6b7169203331-01", f"00-{TRACE}-{'0' * 16}-01",
            f"00-{'0' * 32}-b7ad6b7169203331-01", f"ff-{TRACE}-b7ad6b7169203331-01",
            f"00-{TRACE}-b7ad6b7169203331-01-more"))]]
    assert all(re.fullmatch(r"[0-9a-f]{10}-\d+", each) for each in ids) and len(set(ids)) == 10
