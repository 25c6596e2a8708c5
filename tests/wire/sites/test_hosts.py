"""<VirtualHost>: which one answers, what it shares with the others, and where it is logged."""
import re

import pytest

from both_halves import descriptors
from client import Client
from harness import BUNDLED_MODULES, EAGERD, at, compile_module, free_port, run, wait_until
from intercepting import host

SIGN = r"""
struct sign { const char *word; };
static const eg_directive directives[] = {{"Word", EG_TEXT, EG_FIELD(struct sign, word)}, {0}};

static int show(eg_request *req) {
    return eg_text(req, 200, ((struct sign *)eg_state(req))->word);
}
static int filter(eg_request *req) {
    eg_add_header(req, "Sign", ((struct sign *)eg_state(req))->word);
    return eg_next(req);
}
static int init(eg_mount *mount) {
    eg_log(NULL, EG_LOG_NOTICE, "init of %s", ((struct sign *)eg_mount_state(mount))->word);
    return eg_route(mount, "GET /", show) || eg_route(mount, "POST /{id}", show);
}
EG_MODULE(sign, .init = init, .directives = directives, .state_size = sizeof(struct sign),
          .filter = filter);
"""
MOUNT = at("/", "SetHandler sign")


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    module = compile_module(tmp_path_factory.mktemp("sign") / "mod_sign.so", SIGN)
    return f'LoadModule sign "{module}"\nWord main\n'


def signed(name, *lines, **options):
    """A host that answers with its name."""
    return host(name, f"Word {name}", MOUNT, *lines, **options)


def get(server, name, target="/", **options):
    return server.request(target, headers={"Host": name}, **options)


def lines(server, name, count):
    path = server.folder / name
    wait_until(lambda: path.read_text().count("\n") >= count, f"{count} lines in {name}")
    return path.read_text().splitlines()


def test_each_request_of_a_connection_chooses_by_its_name(serve, load):
    client = serve(load + signed("a") + signed("b", "ServerAlias *.b")).connect()
    assert [client.request("/", headers={"Host": name}).text
            for name in ("b", "a", "WWW.B.:1", "unknown")] == ["b", "a", "b", "a"]
    assert client.request("http://b/", headers={"Host": "a"}).text == "b"
    assert client.send(b"GET / HTTP/1.0\r\n\r\n").response().text == "a"


def test_the_address_comes_before_the_name(serve, load):
    port = free_port()
    server = serve(load + MOUNT + f"Listen 127.0.0.2:{port}\nListen 127.0.0.3:{port}\n"
                   + signed("any", address=f"*:{port}") + signed("two", address="127.0.0.2"), False)
    for address, word in ("127.0.0.2", "two"), ("127.0.0.3", "any"):
        with Client(port, address) as client:
            assert client.request("/", headers={"Host": "any"}).text == word
    assert get(server, "any").text == "main"


def test_a_mount_and_a_filter_of_the_top_level_start_once_for_all_hosts(serve, load):
    server = serve(load + at("/s", "SetHandler sign", "Word shared") + at("/", "Filter sign")
                   + host("a", at("/", "Filter sign"), "Word a") + host("b"))
    assert re.findall(r"init of (\w+)", server.expect_log("(?s).*init of shared")[0]) == [
        "main", "a", "shared"]
    for name, signs in ("a", ["main", "a"]), ("b", ["main"]):
        response = get(server, name, "/s")
        assert response.text == "shared"
        assert [value for key, value in response.lines if key == "Sign"] == signs


def test_a_host_inherits_settings_and_may_change_them(serve, load):
    server = serve(load + "LimitRequestBody 2\nErrorDocument 403 no\nErrorDocument 404 none\n"
                   + at("/closed", "Require all denied") + host("a", MOUNT)
                   + signed("b", "LimitRequestBody 3", "ErrorDocument 404 b-none",
                            at("/", "Require all granted"), at("/closed", "Require all denied"))
                   + host("c", at("/closed", "Require all granted")))
    assert get(server, "a").text == "main"
    assert [get(server, name, "/1", method="POST", body=b"123").status
            for name in "ab"] == [413, 200]
    assert [get(server, name, "/closed/x").text for name in "abc"] == ["no", "no", "none"]
    assert [get(server, name, "/x/y").text for name in "ab"] == ["none", "b-none"]


def test_each_host_has_its_own_files_and_error_pages(prepare):
    static = ("ErrorDocument 404 /404.txt", at("/", "SetHandler static"))
    server = prepare(f'LoadModule static "{BUNDLED_MODULES}/mod_static.so"\n'
                     + "".join(host(name, f"DocumentRoot {name}", *static) for name in "ab"))
    for name in "ab":
        (server.folder / name).mkdir()
        (server.folder / name / "index.html").write_text(name)
        (server.folder / name / "404.txt").write_text(f"not in {name}")
    server.start()
    assert [get(server, name, path).text for name in "ab"
            for path in ("/", "/x")] == ["a", "not in a", "b", "not in b"]


@pytest.mark.parametrize("config, cause", [
    (MOUNT + host("a", "Word a"), "Word has no effect here; .* shared by all hosts"),
    (at("/", "Word top") + signed("a"), r"Word has no effect here; the top level's <Location />"),
], ids=["shared", "outranked"])
def test_a_hosts_line_that_would_be_ignored_is_an_error(prepare, load, config, cause):
    result = run(EAGERD, "-t", "-f", prepare(load + config, probe=False).config)
    assert result.returncode == 1 and re.search(cause, result.stderr), result


def test_routes_are_named_with_their_host(serve, load):
    server = serve(load + "LogLevel info\n" + at("/x", "Require all denied") + signed("a")
                   + host("b", at("/m", "SetHandler sign")))
    get(server, "a")
    get(server, "b")
    get(server, "b", "/m/1", method="POST")
    routes = {"GET a/", "GET /", "POST b/m/{id}"}
    wait_until(lambda: set(server.status()["responses"]) == routes, "the routes' counts")
    assert set(server.counters()["routes"]) == routes
    get(server, "b", "/x")
    server.expect_log(r"\[host b\] denied")


def test_a_host_logs_to_its_own_logs_or_else_to_those_of_the_top_level(serve):
    server = serve('CustomLog top.log short\nLogFormat "top %v %U" short\n'
                   + host("a", "CustomLog a.log short", 'LogFormat "own %U" short')
                   + host("b", "CustomLog b.log short", 'CustomLog a.log "b %U"') + host("c"))
    client = server.connect()
    for name in "abc":
        client.request(f"/{name}", headers={"Host": name})
    assert lines(server, "top.log", 1) == ["top c /c"]
    assert lines(server, "a.log", 2) == ["own /a", "b /b"]
    assert lines(server, "b.log", 1) == ["top b /b"]
    assert descriptors(server).count(str(server.folder / "a.log")) == 1


def test_the_codes_that_name_a_host(serve):
    server = serve('ServerName top\nCustomLog log "%v %V %p %{canonical}p %{local}p"\n'
                   "CustomLog all vhost_combined\n<VirtualHost *>\n</VirtualHost>\n"
                   + host("b:443", "ServerAlias *.b"))
    client, port = server.connect(), server.port
    client.request("/", headers={"Host": "X.b.:7"})
    client.request("/")
    client.send(b"GET / HTTP/1.0\r\n\r\n").response()
    assert lines(server, "log", 3) == [f"b x.b 443 443 {port}", f"top test {port} {port} {port}",
                                       f"top top {port} {port} {port}"]
    assert re.fullmatch(r'b:443 127.0.0.1 - - \[.*\] "GET / HTTP/1.1" 200 \d{3} "-" "-"',
                        lines(server, "all", 1)[0])


@pytest.mark.parametrize("sent, name, status", [
    (b"GET /%zz HTTP/1.1\r\nHost: b\r\n\r\n", "b", 400),
    (b"GET / HTTP/1.1\r\nHost: b\"\r\n\r\n", "a", 400),
    (b"nonsense\r\n\r\n", "a", 400),
    (b"GET / HTTP/1.1\r\nHost: b\r\n", "a", 408),
])
def test_a_refusal_is_the_named_hosts_or_else_the_first_ones(serve, sent, name, status):
    server = serve("RequestReadTimeout header=200ms\n" + "".join(
        host(each, f'CustomLog {each}.log "%V %s"', f"ErrorDocument {status} {each}")
        for each in "ab"))
    assert server.connect().send(sent).response().text == name
    assert lines(server, f"{name}.log", 1) == [f"{name} {status}"]


def test_a_connection_finds_its_host_again_after_a_reload(serve, load):
    server = serve(load + MOUNT, probe=False)
    client = server.connect()
    exact = signed("new", address=f"127.0.0.1:{server.port}")
    for hosts, word in (signed("a"), "a"), (signed("a") + exact, "new"), ("", "main"):
        client.request("/")
        server.configure(load + MOUNT + hosts, probe=False)
        server.ask("reload")
        assert client.request("/", headers={"Host": "a"}).text == word


def test_a_warning_is_shown_by_a_check_a_start_and_a_reload(prepare):
    server = prepare(host("a", address="*:1"), probe=False)
    result = run(EAGERD, "-t", "-f", server.config)
    assert result.returncode == 0
    assert re.fullmatch(r"warning: \S+:3: no connection reaches .*\nSyntax OK\n", result.stderr)
    server.start().ask("reload")
    wait_until(lambda: server.log().count(":3: no connection reaches") == 2, "two warnings")


def test_the_list_of_hosts(prepare):
    server = prepare("ServerName top\n" + host("a") + host("b", "ServerAlias c *.d"), probe=False)
    assert run(EAGERD, "-S", "-f", "eagerd.conf", cwd=server.folder).stdout.splitlines() == [
        "VirtualHost configuration:", "*", "    default server a (eagerd.conf:4)",
        "    namevhost b (eagerd.conf:7)", "        alias c", "        wild alias *.d",
        "Main server: top"]


def test_hundreds_of_hosts_have_a_mount_and_a_log_each(serve, load):
    server = serve(load + "".join(signed(f"h{i}", f"CustomLog {i}.log %v") for i in range(200)))
    server.ask("reload")
    assert get(server, "h199").text == "h199"
    assert lines(server, "199.log", 1) == ["h199"]
