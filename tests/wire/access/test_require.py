"""Require: the built-in providers, and those of modules."""
import sys

import pytest

from harness import (BUNDLED_MODULES, EAGERD, EVERY_PROTOCOL, HTTP1_ONLY, ONCE, SUPPORT, at,
                     compile_module, free_port, run)

pytestmark = EVERY_PROTOCOL

DOOR = r"""
#include <eagerd_hooks.h>
#include <string.h>
#include <unistd.h>

static void note_state(void *req) {
    eg_log(NULL, EG_LOG_NOTICE, "the cleanup has %s state", eg_thread_state(req) ? "a" : "no");
}
/* "Require told NAME" does what ?NAME= says. */
static int told(eg_request *req, const char *const *words) {
    const char *order = eg_query(req, words[0]), *asked = eg_attribute(req, "asked");
    eg_set_attribute(req, "asked", eg_format(req, "%s%s", asked ? asked : "", words[0]));
    eg_add_header(req, "From", words[0]);
    if (!order || eg_state(req) || eg_thread_state(req))
        return 0;
    if (strcmp(order, "challenge") == 0)
        return eg_error(req, 401, "%s wants a key", words[0]);
    if (strcmp(order, "down") == 0)
        return eg_error(req, 503, "the database is down");
    if (strcmp(order, "read") == 0)
        return eg_read(req, &(char){0}, 1, &(size_t){0});
    if (strcmp(order, "slow") == 0) {
        while (eg_set_header(req, "A", "b") != EG_ECLOSED)
            usleep(1000);
        return eg_add_cleanup(req, note_state, req) == 0;
    }
    if (strcmp(order, "answer") == 0)
        return eg_text(req, 200, "");
    if (strcmp(order, "stream") == 0)
        return eg_stream(req, 200, "text/plain");
    if (strcmp(order, "suspend") == 0)
        return eg_suspend(req, 0, NULL);
    if (strcmp(order, "next") == 0)
        return eg_next(req);
    if (strcmp(order, "crash") == 0)
        __builtin_trap();
    return strcmp(order, "yes") == 0 ? 1 : strcmp(order, "reply") == 0 ? EG_EREPLY : 200;
}
static const char *check(const char *const *words) {
    return words[0] && !words[1] ? NULL : "it takes one name";
}
static int show(eg_request *req) {
    const char *asked = eg_attribute(req, "asked");
    return eg_textf(req, 200, "%d %s", eg_has_require(req), asked ? asked : "-");
}
static int filter(eg_request *req) {
    eg_set_header(req, "Filtered", "yes");
    eg_log(req, EG_LOG_NOTICE, "the filter runs");
    return eg_next(req);
}
static void *thread_init(eg_mount *mount) {
    return mount;
}
static int init(eg_mount *mount) {
    return eg_route(mount, "GET /{path...}", show) || eg_route_streamed(mount, "PUT /p", show) ||
           eg_route(mount, "POST /a", show);
}
static const eg_provider providers[] = {{NAME, ALLOWS, check}, {0}};
EG_MODULE(MODULE, .init = init, .state_size = 8, .thread_init = thread_init, .filter = filter,
          .providers = providers);
"""


def door(folder, module="door", name="told", allows="told"):
    source = DOOR.replace("(MODULE,", f"({module},")
    built = compile_module(folder / f"mod_{module}.so", source,
                           f'-DNAME="{name}"', f"-DALLOWS={allows}")
    return f'LoadModule {module} "{built}"\n'


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return door(tmp_path_factory.mktemp("door")) + at("/", "SetHandler door", "Filter door")


@pytest.fixture
def guard(serve, site):
    return lambda *config: serve(site + "".join(config), probe=False)


def statuses(server, *targets, **options):
    client = server.connect(**options)
    return [client.request(target).status for target in targets]


def test_any_line_lets_in_and_an_inner_location_replaces_the_outer(guard):
    server = guard(at("/a/same", "LimitRequestBody 9"),
                   at("/a", "Require all denied", "Require ip 10 127.0.0.2", "Require ip 127.0.1"),
                   at("/a/open", "require ALL Granted"),
                   at("/a/", "LimitRequestBody 9"), at("/a/three", "Require ip 127.0.0.3/32"))
    paths = "/", "/ab", "/a", "/a/same/x", "/a/open/x", "/a/three"
    assert statuses(server, *paths) == [200, 200, 403, 403, 200, 403]
    assert statuses(server, *paths, source="127.0.0.2") == [200, 200, 200, 200, 200, 403]
    assert statuses(server, *paths, source="127.0.1.9") == [200, 200, 200, 200, 200, 403]
    assert statuses(server, *paths, source="127.0.0.3") == [200, 200, 403, 403, 200, 200]
    assert [server.request(path).text for path in ("/", "/a/open")] == ["0 -", "1 -"]


@HTTP1_ONLY
def test_no_spelling_of_a_path_and_no_header_gets_round_it(guard):
    server = guard(at("/a/b", "Require ip 10.0.0.1"))
    spellings = ["/a/b", "/a/b/", "/a/b?x", "//a/b", "/a//b", "/a/./b", "/x/../a/b", "/a/b/.",
                 "/a/b/c/..", "/%61/%62", "/a%2fb", "/a%2Fb%2f", "/x/%2e%2e/a/b", "/x%2f..%2fa/b",
                 "/a/.%2f/b", "http://test/a/b", "http://test//a/../a/b"]
    assert dict(zip(spellings, statuses(server, *spellings))) == dict.fromkeys(spellings, 403)
    assert [server.request(path).status for path in ("/../a/b", "/a/b%00", "/a/b#")] == [400] * 3
    claims = {"X-Forwarded-For": "10.0.0.1", "Forwarded": "for=10.0.0.1", "Host": "10.0.0.1"}
    for method in "GET", "HEAD", "POST", "OPTIONS", "PURGE":
        assert server.request("/a/b", method, headers=claims).status == 403


def test_a_denial_takes_no_thread_and_no_body(guard):
    server = guard('LogLevel info\nErrorDocument 403 "keep out"\nMaxBufferedBodies 1K\n',
                   at("/a", "Require all denied"))
    client = server.connect()
    for _ in range(2):
        response = client.request("/a", "POST", b"x" * 500_000)
        assert (response.status, response.text) == (403, "keep out")
        assert "filtered" not in response.headers
    client.start("/a", "POST", headers={"Content-Length": 5, "Expect": "100-continue"})
    assert client.response().status == 403
    assert server.counters()["submitted"] == 0
    server.expect_log(r"denied by the Require lines of <Location /a>, from \S*eagerd.conf:12\n")


@ONCE
def test_each_family_of_a_dual_stack_listener_meets_its_own_ranges(guard):
    port = free_port()
    server = guard(f"Listen {port}\n", at("/four", "Require ip 127"), at("/six", "Require ip ::/0"),
                   at("/local", "Require local"))
    server.port = port
    assert statuses(server, "/four", "/six", "/local", source="127.9.9.9") == [200, 403, 200]
    assert statuses(server, "/four", "/six", "/local", host="::1") == [403, 200, 200]


IN_A_NETWORK_OF_ITS_OWN = """
import sys
from pathlib import Path
from harness import Server
from own_network import add_address
add_address("192.0.2.1")
server = Server(Path(sys.argv[1]), sys.argv[2], probe=False)
server.port = 1234
try:
    server.start()
    for source in "192.0.2.1", "192.0.2.2":
        print(server.connect(host="192.0.2.1", source=source).request("/").status)
finally:
    server.finish()
"""


@ONCE
def test_local_is_also_the_address_that_was_connected_to(site, tmp_path):
    """Both addresses are on the loopback interface of a new network namespace."""
    if run("unshare", "-rn", "true").returncode != 0:
        pytest.skip("this user may not make a network namespace")
    result = run("unshare", "-rn", sys.executable, "-B", "-c", IN_A_NETWORK_OF_ITS_OWN, tmp_path,
                 f"Listen 192.0.2.1:1234\n{site}{at('/', 'Require local')}",
                 cwd=SUPPORT)
    assert (result.returncode, result.stdout) == (0, "200\n403\n"), result.stderr


@ONCE
def test_a_reload_closes_the_door_on_open_connections_too(guard, site):
    server = guard()
    client = server.connect()
    assert client.request("/a").status == 200
    server.configure(site + at("/a", "<IfModule mod_authz_core.c>", "Require all denied",
                               "</IfModule>"), probe=False)
    server.ask("reload")
    assert client.request("/a").status == 403
    server.configure(site + at("/a", "Require tlod x"), probe=False)
    server.allow_log("tlod|reload")
    assert server.control("reload").returncode == 1
    assert client.request("/a").status == 403


@pytest.mark.parametrize("query, status, text, sender", [
    ("", 403, "403 Forbidden\n", []),
    ("a=yes", 200, "1 a", ["a"]),
    ("a=challenge&b=yes", 200, "1 b", ["b"]),
    ("b=challenge", 401, "401 Unauthorized: b wants a key\n", ["b"]),
    ("a=challenge&b=challenge", 401, "401 Unauthorized: a wants a key\n", ["a"]),
    ("a=challenge", 401, "401 Unauthorized: a wants a key\n", ["a"]),
])
def test_providers_are_asked_in_order_before_the_filters(guard, query, status, text, sender):
    server = guard(at("/p", "Require told a", "Require ip 127.0.0.2", "Require TOLD b"))
    response = server.request(f"/p?{query}")
    assert (response.status, response.text) == (status, text)
    assert [value for name, value in response.lines if name == "From"] == sender
    assert ("filtered" in response.headers) == (status == 200)
    assert server.connect(source="127.0.0.2").request(f"/p?{query}").text == "1 -"


@pytest.mark.parametrize("order, cause", [
    ("status", "200: a provider returns 1"), ("reply", "error reply is ready"),
    ("answer", "only through eg_error"), ("read", "must not use the body up"),
    ("stream", "only through eg_error"), ("suspend", "cannot suspend"), ("next", "for a filter"),
])
def test_a_provider_that_fails_lets_nobody_in(guard, order, cause):
    server = guard(at("/p", "Require told a", "Require told b"))
    response = server.request(f"/p?a={order}&b=yes")
    assert response.status == 500 and "filtered" not in response.headers
    server.expect_log(rf'\[door:error\].*"Require told" at \S+ returned .*{cause}.*; sending 500')


def test_a_provider_that_cannot_tell_is_logged_and_outranks_one_that_says_no(guard):
    server = guard(at("/p", "Require told a", "Require told b"))
    assert statuses(server, "/p?a=down&b=yes") == [200]
    server.expect_log(r'door:error.*"Require told" at \S+:9 gave error 503: the database is down')
    server.allow_log("the database is down")
    assert statuses(server, "/p?a=challenge&b=down", "/p?a=down&b=challenge") == [503, 503]


def test_a_streamed_route_is_refused_before_its_body(guard):
    server = guard(at("/p", "Require told a"))
    for query, status in ("", 403), ("a=yes", 200):
        client = server.connect().start(f"/p?{query}", "PUT", headers={"Content-Length": 5})
        assert client.response().status == status


def test_nothing_starts_after_a_provider_has_outlasted_the_run_timeout(guard):
    server = guard("<Executor default>\nRunTimeout 50ms\n</Executor>\n", at("/p", "Require told a"))
    assert server.request("/p?a=slow").status == 504
    server.expect_log("the cleanup has no state")
    assert "the filter runs" not in server.log()


def test_a_crash_in_a_provider_is_a_500_and_names_its_line(guard):
    server = guard(at("/p", "Require told a"))
    server.allow_log(".")
    assert server.request("/p?a=crash").status == 500
    server.expect_log(r"told .*mod_door\.c:\d+")
    server.settle()
    assert server.request("/p?a=yes").status == 200


def test_a_provider_hides_what_is_there_without_any_filter(serve, tmp_path):
    server = serve(door(tmp_path) + f'LoadModule example "{BUNDLED_MODULES}/mod_example.so"\n'
                   + at("/", "Require told a") + at("/e", "SetHandler example"), probe=False)
    asked = [("/e/hello", "GET"), ("/e/hello", "DELETE"), ("/e/none", "GET"), ("/none", "GET")]
    assert [server.request(path, method).status for path, method in asked] == [403] * 4
    assert [server.request(f"{path}?a=yes", method).status
            for path, method in asked] == [200, 405, 404, 404]


def errors(folder, config):
    (folder / "test.conf").write_text(f"{config}Listen 127.0.0.1:1\n")
    result = run(EAGERD, "-t", "-f", "test.conf", cwd=folder)
    assert result.returncode == 1
    return result.stderr


@ONCE
@pytest.mark.parametrize("line, cause", [
    ("Require", "lacks an argument"),
    ("Require all", 'write "Require all granted"'),
    ("Require all granted now", 'write "Require all granted"'),
    ("Require local 10.0.0.1", "takes no argument"),
    ("Require ip", "lacks an address"),
    ("Require ip " + "10 " * 1001, "too many arguments"),
    ("Require not ip 10", "does not support it"),
    ("Require 10.0.0.1", 'after "Require ip"'),
    ("Deny from all", 'has "Require" in its place'),
    ("Require locl", 'did you mean "local"'),
    ("Require valid-user", "neither built in nor a loaded module's provider"),
    ("<RequireAll>\nRequire local\n</RequireAll>", 'unknown section "RequireAll"'),
], ids=lambda text: text[:30])
def test_a_line_that_is_not_understood_is_an_error(tmp_path, line, cause):
    message = errors(tmp_path, at("/", line))
    assert "test.conf:2: " in message and cause in message


@ONCE
def test_a_modules_provider_is_checked_too(tmp_path):
    load = door(tmp_path)
    message = errors(tmp_path, load + at("/", "Require told a b", "Require tolld a"))
    assert "test.conf:3: Require told: it takes one name" in message
    assert 'test.conf:4: Require: "tolld"' in message and 'did you mean "told"' in message
    for name, allows, cause in [("Told", "told", "taken by module door"),
                                ("IP", "told", "the server's"), ("x", "NULL", "no allows")]:
        message = errors(tmp_path, load + door(tmp_path, "other", name, allows))
        assert f'test.conf:2: the provider "{name}"' in message and cause in message


@ONCE
def test_a_second_section_cannot_add_to_the_lines_of_a_path(tmp_path):
    message = errors(tmp_path, at("/a", "Require all granted") + at("/a/", "Require all denied"))
    assert "test.conf:5: /a already has a Require at test.conf:2" in message


@pytest.mark.parametrize("line", ["Require local", "Require ip 127.0.0.1 ::1", "Require ip 127"])
def test_a_client_that_a_local_proxy_has_brought_is_not_local(guard, line):
    server = guard("LogLevel info\n", at("/a", line), at("/any", "Require ip 0.0.0.0/0"))
    assert server.request("/a").status == 200
    for name, value in [("X-Forwarded-For", "203.0.113.7"), ("x-real-ip", "127.0.0.1"),
                        ("Forwarded", "for=203.0.113.7"), ("Via", "1.1 proxy")]:
        assert [server.request(path, headers={name: value}).status
                for path in ("/a", "/any")] == [403, 200]
    server.expect_log("denied by .* not local, since a proxy has added Via")


def test_a_section_with_a_slash_does_not_open_the_path_itself(guard):
    server = guard(at("/", "Require told a"), at("/open/", "Require all granted"),
                   at("/both/", "Require told b"))
    assert statuses(server, "/open/", "/open/x", "/open", "/open?a=yes") == [200, 200, 403, 200]
    assert statuses(server, "/both/?b=yes", "/both?b=yes", "/both?a=yes",
                    "/both?a=yes&b=yes") == [200, 403, 403, 200]


@ONCE
def test_an_order_that_httpd_would_read_otherwise_is_refused(tmp_path):
    message = errors(tmp_path, at("/a/b", "Require local") + at("/a", "Require all denied")
                     + at("/a/b/c", "LimitRequestBody 1"))
    assert message == ("test.conf:2: /a/b: eagerd would apply this Require, and httpd the one at "
                       "test.conf:5; if this one is meant, move <Location /a/b> below "
                       "<Location /a>, and otherwise remove it\n")


@ONCE
def test_only_a_provider_that_has_promised_is_asked_before_the_body(prepare):
    server = prepare("LoadModule early mod_early.so\n" + at("/echo", "Require early")
                     + at("/echo/both", "Require early", "Require late"))
    compile_module(server.folder / "mod_early.so", """
        #include <eagerd_hooks.h>
        static void note(void *req) {
            eg_log(req, EG_LOG_NOTICE, "cleaned up");
        }
        static int allows(eg_request *req, const char *const *words) {
            const void *data;
            size_t size;
            int error = eg_body(req, &data, &size);
            eg_set_header(req, "Seen", eg_format(req, "%d %zu", error, size));
            eg_add_cleanup(req, note, req);
            return eg_query(req, "yes") ? 1 : eg_error(req, size ? 402 : 403, "%zu", size);
        }
        static int start(eg_module *module) {
            return eg_ask_before_body(module, "early");
        }
        static const eg_provider providers[] = {{"early", allows}, {"late", allows}, {0}};
        EG_MODULE(early, .start = start, .providers = providers);""")
    server.start()
    body = bytes(300_000)
    server.connect().start("/echo?yes", "POST", headers={"Content-Length": len(body)}).close()
    server.expect_log("cleaned up")
    response = server.request("/echo?yes", "POST", body)
    assert (response.body, response.headers["seen"]) == (body, "-1003 0")
    client = server.connect().start("/echo/both", "POST", headers={
        "Content-Length": len(body), "Expect": "100-continue"})
    assert client.response().status == 100
    assert client.send(body).response().status == 403
