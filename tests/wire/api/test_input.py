"""Checked input, JSON, error replies, and state per thread."""
import gzip
import json
import re

import pytest

from harness import EVERY_PROTOCOL, compile_module, pool, wait_until

pytestmark = EVERY_PROTOCOL

KIT = r"""
#include <eagerd_json.h>
#include <stdlib.h>
#include <unistd.h>

static int page(eg_request *req) {
    long long size = 20, offset = -100;
    int error = eg_integer(req, "size", 1, 50, &size);
    if (!error)
        error = eg_integer(req, "offset", -9, 9, &offset);
    return error ? error : eg_textf(req, 200, "%lld %lld", size, offset);
}
static int lenient(eg_request *req) {
    long long size = 20;
    eg_integer(req, "size", 1, 50, &size);
    return eg_textf(req, 200, "%lld", size);
}
static int refuse(eg_request *req) {
    eg_set_header(req, "Retry-After", "60");
    eg_add_header(req, "Set-Cookie", "a=1");
    eg_add_header(req, "Set-Cookie", "b=2");
    eg_set_header(req, "Content-Encoding", "gzip");
    eg_send(req, 200, "text/html", "half", 4);
    return eg_error(req, atoi(eg_query(req, "status")), "no %s", "<way>");
}
static int echo(eg_request *req) {
    json_t *value;
    int error = eg_json_body(req, &value);
    return error ? error : eg_send_json(req, 200, value);
}
static int greet(eg_request *req) {
    const char *name;
    int error = eg_json_fields(req, "{s:s}", "name", &name);
    return error ? error : eg_send_json(req, 200, eg_json_own(req, json_pack("[s]", name)));
}
static int numbers(eg_request *req) {
    int small;
    json_int_t large;
    const char *name;
    int error = eg_json_fields(req, "{s:[i],s:I,s:s}", "small", &small, "large", &large,
                               "name", &name);
    return error ? error : eg_textf(req, 200, "%d %lld %s", small, large, name);
}
static int visit(eg_request *req) {
    int *visits = eg_thread_state(req);
    return visits ? eg_textf(req, 200, "%d", ++*visits) : eg_error(req, 409, "no state");
}
static void *make(eg_mount *mount) {
    if (access(getenv("KIT_SWITCH"), F_OK) == 0)
        return NULL;
    eg_log(NULL, EG_LOG_NOTICE, "life: make %s", eg_mount_path(mount));
    return calloc(1, sizeof(int));
}
static void unmake(void *visits) {
    eg_log(NULL, EG_LOG_NOTICE, "life: unmake %d", *(int *)visits);
    free(visits);
}
static int init(eg_mount *mount) {
    eg_route(mount, "GET /page", page);
    eg_route(mount, "GET /page/{size}", page);
    eg_route(mount, "GET /lenient", lenient);
    eg_route(mount, "GET /refuse", refuse);
    eg_route(mount, "POST /echo", echo);
    eg_route(mount, "POST /greet", greet);
    eg_route(mount, "POST /numbers", numbers);
    return eg_route(mount, "GET /visit", visit);
}
static void fini(eg_mount *mount) {
    eg_log(NULL, EG_LOG_NOTICE, "life: fini %s", eg_mount_path(mount));
}
EG_MODULE(kit, .init = init, .fini = fini, .thread_init = make, .thread_fini = unmake);
"""
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    return compile_module(tmp_path_factory.mktemp("kit") / "mod_kit.so", KIT, "-ljansson")


@pytest.fixture
def kit(serve, module, tmp_path):
    mounts = "".join(f"<Location {path}>\nSetHandler kit\n</Location>\n" for path in ("/", "/two"))
    return serve(f'LoadModule kit "{module}"\n{mounts}' + pool(MaxThreads=1), probe=False,
                 env={"KIT_SWITCH": str(tmp_path / "switch")})


def test_integers_come_from_the_path_the_query_or_the_default(kit):
    assert [kit.request(target).text for target in (
        "/page?offset=-9", "/page?size=050&offset=9", "/page/7?size=8&offset=0", "/lenient?size=x",
    )] == ["20 -9", "50 9", "7 0", "20"]
    assert kit.request("/page").text == "400 Bad Request: offset is missing\n"


def test_a_bad_integer_is_a_400_that_names_it(kit):
    for text in ("", "0", "51", "5x", "1.0", "%2B5", "+5", "0x5", "-", "9" * 30):
        response = kit.request(f"/page?offset=0&size={text}")
        assert (response.status, response.text) == (
            400, "400 Bad Request: size must be a whole number from 1 to 50\n")


def test_an_error_reply_replaces_the_body_and_keeps_the_other_headers(kit):
    response = kit.request("/refuse?status=429")
    assert response.text == "429 Too Many Requests: no <way>\n"
    assert response.lines[:-4] == [
        ("Content-Type", "text/plain; charset=utf-8"), ("X-Content-Type-Options", "nosniff"),
        ("Retry-After", "60"), ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")]


def test_the_cause_of_a_5xx_goes_to_the_log_alone(kit):
    response = kit.request("/refuse?status=503")
    assert response.text == "503 Service Unavailable\n"
    assert [value for name, value in response.lines if name == "Retry-After"] == ["60"]
    kit.expect_log(r"\[route GET /refuse\] error 503: no <way>")
    assert kit.request("/refuse?status=200").status == 500
    kit.expect_log("eg_error needs a status from 400 to 599")


@pytest.mark.parametrize("body, kind", [
    (rb'{"name": "\u00e9\n\ud83d\ude00"}', "application/json"),
    ('\ufeff{\r\n"name": "é\\n😀", "more": 1}\r\n'.encode(), "Application/JSON ; charset=utf-8"),
    ('{"name":"é\\n😀"}'.encode(), "application/merge-patch+json"),
])
def test_json_is_delivered_intact(kit, body, kind):
    response = kit.request("/greet", "POST", body, {"Content-Type": kind})
    assert (json.loads(response.body), response.headers["content-type"]) == (
        ["é\n😀"], "application/json")


def test_a_large_json_reply_is_whole(kit):
    document = [{"id": number, "text": "é" * number} for number in range(300)]
    assert json.loads(kit.request("/echo", "POST", json.dumps(document).encode(), JSON).body) == (
        document)


def test_bad_json_names_its_cause(kit):
    for body, headers, status, cause in [
        (b'{"name": "a"}', {}, 415, "must have Content-Type: application/json"),
        (b'{"name": "a"}', {"Content-Type": "text/plain"}, 415, "application/json"),
        (b"", JSON, 400, "malformed at line 1"),
        (b'{\n"name": a}', JSON, 400, "malformed at line 2, column 9"),
        (b'{"name": "\xff"}', JSON, 400, "unable to decode byte 0xff"),
        ('{"name": "ü"}'.encode("latin-1"), JSON, 400, "it must be UTF-8"),
        ('{"name": "a"}'.encode("utf-16-le"), JSON, 400, "it must be UTF-8"),
        (gzip.compress(b"{}"), JSON | {"Content-Encoding": "gzip"}, 415, "Content-Encoding: gzip;"),
        (b'{"name": "a", "name": "b"}', JSON, 400, "duplicate object key"),
        (rb'{"name": "a\u0000b"}', JSON, 400, "u0000 is not allowed"),
        (b"[" * 100000, JSON, 400, "maximum parsing depth"),
        (b'{"nmae": "a"}', JSON, 400, "wrong shape: Object item not found: name"),
        (b'{"name": 7}', JSON, 400, "wrong shape: Expected string, got integer"),
        (b" " * (1 << 20) + b"1", JSON, 413, "may have 1048576 bytes"),
    ]:
        response = kit.request("/greet", "POST", body, headers)
        assert response.status == status and cause in response.text, response
    assert kit.request("/echo", "POST", b" " * ((1 << 20) - 1) + b"1", JSON).text == "1"


def test_a_content_encoding_that_is_no_coding_is_ignored(kit):
    for none in ("Identity", "UTF-8", ""):
        assert kit.request("/echo", "POST", b"1", JSON | {"Content-Encoding": none}).text == "1"


def test_a_number_is_never_cut_to_fit_an_int(kit):
    def post(small, large=1 << 40):
        body = json.dumps({"small": [small], "large": large, "name": "n", "other": 1 << 50})
        return kit.request("/numbers", "POST", body.encode(), JSON).text

    for small in (7, 2**31 - 1, -2**31):
        assert post(small) == f"{small} {1 << 40} n"
    for small in (2**32 + 1, 2**31, -2**31 - 1):
        assert "400 Bad Request: the JSON has a number that is not from -2147483648" in post(small)
    assert "Expected integer, got real" in post(7, 1.5)


def life(server):
    return re.findall(r"life: (.*)", server.log())


def test_thread_state_is_per_mount_made_on_first_use_and_destroyed_before_fini(kit):
    kit.request("/lenient")
    assert [kit.request(path).text for path in ("/visit", "/two/visit", "/visit")] == list("112")
    kit.stop()
    assert life(kit) == ["make /", "make /two", "unmake 1", "unmake 2", "fini /two", "fini /"]


def test_thread_state_ends_with_its_thread_and_a_failure_is_tried_again(kit, tmp_path):
    (tmp_path / "switch").touch()
    assert kit.request("/visit").status == 409
    (tmp_path / "switch").unlink()
    assert kit.request("/visit").text == "1"
    kit.ask("set", "default", "MinSpareThreads=0", "MaxIdleTime=0")
    wait_until(lambda: life(kit) == ["make /", "unmake 1"])
    assert kit.request("/visit").text == "1"
