"""The limits of docs/reference/limits.md that no other file tests, and large inputs below them.
The server has little memory and CPU time, so it is ended if it hoards or grinds."""
import base64
import hashlib
import json
import os
import socket

import pytest

from client import PATIENCE
from harness import EAGERD, SANITIZED, at, bundled, compile_module, run
from messages import CHUNKED, last_response

M = 1 << 20
# A sanitizer maps terabytes, and is slower.
CAPS = ["prlimit", "--core=0", *(["--cpu=50"] if SANITIZED else ["--cpu=5", f"--data={256 * M}"])]
LISTEN = "Listen 127.0.0.1:8080\n"

MODULE = r"""
#include <stdlib.h>
#include <string.h>

struct settings {
    int routes, jobs;
    const char *job_name;
};

static const eg_directive directives[] = {
    {"Routes", EG_NUMBER, EG_FIELD(struct settings, routes)},
    {"Jobs", EG_NUMBER, EG_FIELD(struct settings, jobs)},
    {"JobName", EG_TEXT, EG_FIELD(struct settings, job_name)},
    {0}};

/* The header Ask is like "q:a:0 h:b:2": of the query, the headers or the form, a name, an index. */
static int pick(eg_request *req) {
    char *rest = eg_format(req, "%s", eg_header(req, "Ask")), *text = "";
    while (rest) {
        char source = *strsep(&rest, ":");
        const char *name = strsep(&rest, ":"), *value = NULL;
        size_t index = strtoull(strsep(&rest, " "), NULL, 10);
        if (source == 'f' && eg_form_at(req, name, index, &value))
            return EG_EREPLY;
        if (source != 'f')
            value = source == 'q' ? eg_query_at(req, name, index) : eg_header_at(req, name, index);
        text = eg_format(req, "%s %s", text, value ? value : "-");
    }
    return eg_text(req, 200, text);
}

static int count(eg_request *req) {
    size_t lines = 0, pairs = 0;
    while (eg_header_at(req, "A", lines))
        lines++;
    while (eg_query_at(req, "a", pairs) && eg_query_at(req, "b", pairs))
        pairs++;
    return eg_textf(req, 200, "%zu %zu", lines, pairs);
}

static int fill_head(eg_request *req) {
    int error = eg_add_header(req, "A", eg_format(req, "%0*d", atoi(eg_query(req, "size")), 0));
    return eg_send(req, error == EG_ELIMIT ? 507 : 200, NULL, "", 0);
}

static int chore(void *data) {
    return data != NULL;
}

static int init(eg_mount *mount) {
    const struct settings *settings = eg_mount_state(mount);
    char name[64];
    for (int left = settings->routes; left > 0; left--) {
        __builtin_snprintf(name, sizeof name, "GET /%07d", left);
        eg_route(mount, name, count);
    }
    for (int left = settings->jobs; left > 0; left--) {
        __builtin_snprintf(name, sizeof name, "chore%d", left);
        eg_repeat(eg_add_job(mount, name, NULL, chore, NULL), 3600000);
    }
    if (settings->job_name)
        eg_add_job(mount, settings->job_name, NULL, chore, NULL);
    return eg_route(mount, "/pick", pick) || eg_route(mount, "GET /count", count) ||
           eg_route(mount, "GET /fill-head", fill_head);
}

EG_MODULE(many, .init = init, .directives = directives, .state_size = sizeof(struct settings));
"""


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """Config that mounts that module at /m."""
    path = compile_module(tmp_path_factory.mktemp("many") / "mod_many.so", MODULE)
    return f'LoadModule many "{path}"\n' + at("/m", "SetHandler many")


@pytest.fixture
def capped(serve):
    """capped(config) gives a running Server. Threads are few, since their stacks count."""
    return lambda config="": serve("IOThreads 1\n" + config, prefix=CAPS)


@pytest.fixture
def errors(tmp_path):
    """errors(text) gives the lines that -t reports."""
    def check(text):
        (tmp_path / "a.conf").write_text(LISTEN + text)
        result = run(*CAPS, EAGERD, "-t", "-f", "a.conf", cwd=tmp_path)
        passed = result.stderr.endswith("Syntax OK\n")
        assert result.returncode == (0 if passed else 1), result.stderr
        return [] if passed else result.stderr.splitlines()
    return check


def numbered(text, count):
    """That many copies, each with its number for the #."""
    return "".join(text.replace("#", str(number)) + "\n" for number in range(count))


def host(*lines, address="*"):
    return "\n".join([f"<VirtualHost {address}>", *lines, "</VirtualHost>\n"])


def addresses(first, end):
    return " ".join(f"10.0.{number // 256}.{number % 256}" for number in range(first, end))


# ---- The config: the most passes, and one more gives one error ----

CONFIG_LIMITS = {
    "hosts": (10000, lambda n: numbered(host("ServerName h#"), n), "more than 10000 virtual hosts"),
    "names": (100000, lambda n: host(numbered("ServerAlias h#", n - 1)), "more than 100000 names"),
    "addresses": (10000, lambda n: "".join(host(address=addresses(i, min(i + 50, n)))
                                           for i in range(0, n, 50)), "more than 10000 addresses"),
    "addresses of a host": (64, lambda n: host(address=addresses(0, n)), "too many arguments"),
    "aliases on a line": (1000, lambda n: host("ServerAlias" + " a" * n), "too many arguments"),
    "name": (255, lambda n: f"ServerName {'a' * n}\n", "from 1 to 255 bytes"),
    "listens": (1000, lambda n: numbered("Listen unix:/#", n - 1), "more than 1000 addresses to"),
    "path": (1024, lambda n: at("/".ljust(n, "a")), "the path is longer than 1024 bytes"),
    "requires": (10000, lambda n: numbered(at("/#", "Require local"), n), "10000 Require lines"),
    "filters": (10000, lambda n: bundled("token") + "Token a\n"
                + numbered(at("/#", "Filter token"), n), "more than 10000 filters"),
    "redirects": (10000, lambda n: numbered("Redirect /# /a", n), "a host may have 10000"),
    "formats": (1000, lambda n: numbered("LogFormat %h f#", n), "more than 1000 LogFormat lines"),
    "proxies on a line": (1000, lambda n: bundled("remoteip") + "RemoteIPHeader X\n"
                          + f"RemoteIPInternalProxy {addresses(0, n)}\n", "too many arguments"),
    # Each location has 65,536 bytes of lines, but for / with 14 fewer.
    "applied lines": (1024, lambda n: bundled("headers") + f"Header set A {'a' * 65495}\n"
                      + at("/", "Header set B b") + numbered(at("/#", "Header set B b"), n - 1),
                      "the modules' lines come to more than 64M"),
}


@pytest.mark.parametrize("most, text, cause", CONFIG_LIMITS.values(), ids=CONFIG_LIMITS)
def test_a_limit_of_the_config_is_exact(errors, most, text, cause):
    assert errors(text(most)) == []
    [error] = errors(text(most + 1))
    assert error.startswith("a.conf:") and cause in error


@pytest.mark.parametrize("most, line, cause", [
    (1000, "LoadModule m# missing.so", "more than 1000 modules"),
    (4, "SSLCertificateFile missing#", "more than 4 of SSLCertificateFile"),
    (16, "Collect missing#", "more than 16 Collect lines"),
    (16, "ConfigCentre missing# a key", "more than 16 ConfigCentre lines"),
], ids=["modules", "certificates", "collectors", "centres"])
def test_lines_are_counted_before_what_they_name_is_looked_for(errors, most, line, cause):
    assert not any(cause in error for error in errors(numbered(line, most)))
    assert cause in errors(numbered(line, most + 1))[0]


def test_error_documents_have_16m_in_all(errors, tmp_path):
    (tmp_path / "page.html").write_bytes(bytes(M))
    site = bundled("static") + at("/", "SetHandler static", "DocumentRoot .")
    assert errors(site + "ErrorDocument 404 /page.html\n" * 16) == []
    for count in (17, 1000):
        [error] = errors(site + "ErrorDocument 404 /page.html\n" * count)
        assert "the files pass 16M in all" in error


def test_an_include_without_an_end_is_cut_short(errors):
    [error] = errors("Include /dev/zero\n")
    assert "more than 16777216 bytes" in error


# ---- Large configs, whose square would pass the caps ----

LARGE_CONFIGS = {
    "requires": numbered(at("/#", "Require local"), 10000) + numbered(at("/a#"), 170000),
    "filters": "Token a\n" + numbered(at("/#", "Filter token"), 10000)
               + numbered(at("/a#"), 100000),
    "rules": numbered(at("/#", "Header set A #"), 50000),
    "mounts": numbered(at("/#", "SetHandler many", "Routes 1"), 20000) + "Jobs 0\n" * 20000,
    "hosts": numbered(host("ServerName h#", "Routes 1\n" * 10, at("/", "SetHandler many")), 10000),
    "shadowed names": host("ServerAlias *") + host(numbered("ServerAlias h#", 99000)),
}


@pytest.mark.parametrize("name", LARGE_CONFIGS)
def test_a_large_config_is_checked_within_the_caps(errors, many, name):
    assert errors(many + bundled("headers", "token") + LARGE_CONFIGS[name]) == []


def test_many_mistakes_among_many_names_are_reported_within_the_caps(errors):
    found = errors(numbered("LogFormat %h format#", 1000) + numbered(
        "<Executor executor#>\n</Executor>", 990) + numbered(
        host("ServerName h#", "CustomLog a fromat1", at("/", "Executor exceutor1") * 2), 10000))
    assert (len(found), found[-1]) == (201, "only the first 200 errors are shown")


# ---- Modules ----

def test_a_module_over_1g_is_not_copied(capped):
    server = capped()
    with open(server.folder / "huge.so", "wb") as file:
        file.truncate(1024 * M + 1)
    server.configure("LoadModule huge huge.so")
    server.allow_log("larger than 1G|reload")
    result = server.control("reload")
    assert result.returncode == 1 and "it is larger than 1G" in result.stderr
    assert server.request("/").status == 200


@pytest.mark.parametrize("most, line, cause", [
    (1000, lambda n: f"Jobs {n}", "more than 1000 jobs would repeat"),
    (64, lambda n: f"JobName {'a' * n}", "a name is 1 to 64 letters"),
], ids=["repeating", "name"])
def test_a_limit_on_jobs_is_exact(capped, prepare, many, most, line, cause):
    assert capped(many + line(most)).request("/m/count").status == 200
    assert cause in prepare(many + line(most + 1)).refusal(prefix=CAPS)


def test_each_of_many_routes_is_found(capped, many):
    client = capped(many + "Routes 100000").connect()
    numbers = [0, *range(1, 100000, 997), 100000, 100001]
    assert [number for number in numbers if client.request(f"/m/{number:07}").status == 404] == [
        0, 100001]


def test_the_headers_of_a_response_have_64k(capped, many):
    server, most = capped(many), 65536 - len("A: \r\n")
    assert [server.request(f"/m/fill-head?size={size}").status for size in (most, most + 1)] == [
        200, 507]


# ---- Requests ----

@pytest.mark.parametrize("start, piece, status", [
    (b"GET /", b"a", 414),
    (b"GET / HTTP/1.1\r\nA: ", b"a", 431),
    (b"GET / HTTP/1.1\r\n", b"A:\r\n", 431),
    (b"", b"\r\n", 400),
    (None, b"1\r\nx\r\n", 413),
    (None, b"0", 400),
    (None, b"1;e\r\nx\r\n", 413),
], ids=["line", "field", "fields", "blank lines", "chunks", "digits", "extensions"])
def test_a_request_is_refused_before_it_ends(capped, start, piece, status):
    client = capped("LimitRequestFields 0\nLimitRequestBody 100K").connect()
    if start is None:
        client.start("/echo", "POST", headers=CHUNKED)
    client.send((start or b"") + piece * (4 * M // len(piece)))
    assert last_response(client).status == status


def test_every_one_of_very_many_values_is_read_within_the_caps(capped, many):
    client = capped(many + "LimitRequestLine 1M\nLimitRequestFields 0").connect()
    client.send(b"GET /m/count?" + b"a&b&" * 100000 + b" HTTP/1.1\r\nHost: a\r\n"
                + b"A:\r\n" * 100000 + b"\r\n")
    assert client.response().text == "100000 100000"


@pytest.mark.parametrize("count", [3, 10, 11, 30])
def test_values_keep_their_order_in_whatever_order_they_are_asked_for(capped, many, count):
    pairs = [(name, f"{name}{index}") for index in range(count) for name in "dbf"]
    encoded = "&".join(f"{name}={value}" for name, value in pairs)
    asked = [(source, name, index) for source in "qhf" for name in "abcdfgb"
             for index in (1, count, count - 1, 0, 2, 2, 2**64 - 1)]
    head = [f"POST /m/pick?{encoded} HTTP/1.1", "Host: a", f"Content-Length: {len(encoded)}",
            "Content-Type: application/x-www-form-urlencoded",
            "Ask: " + " ".join(f"{source}:{name}:{index}" for source, name, index in asked),
            *(f"{name}: {value}" for name, value in pairs)]
    response = capped(many).connect().send("\r\n".join([*head, "", encoded]).encode()).response()
    assert response.text.split() == [f"{name}{index}" if name in "bdf" and index < count else "-"
                                     for _, name, index in asked]


def test_a_boundary_has_70_characters(capped, many):
    server = capped(many)
    at_most, past = (server.request("/m/pick", "POST", f"--{boundary}--\r\n".encode(), {
        "Ask": "f:a:0", "Content-Type": f"multipart/form-data; boundary={boundary}"})
        for boundary in ("b" * 70, "b" * 71))
    assert (at_most.status, past.status) == (200, 400) and "1 to 70 characters" in past.text


# ---- Passwords ----

def user_line(name):
    return f"{name}:{{SHA}}{base64.b64encode(hashlib.sha1(b'pw').digest()).decode()}\n"


def status_for(server, name):
    credentials = base64.b64encode(f"{name}:pw".encode()).decode()
    return server.request("/", headers={"Authorization": f"Basic {credentials}"}).status


@pytest.fixture
def guarded(prepare):
    server = prepare(bundled("auth_basic") + "IOThreads 1\n" + at(
        "/", "AuthType Basic", "AuthName Staff", "AuthUserFile users", "Require valid-user"))
    server.users = server.folder / "users"
    server.users.write_text(user_line("ann"))
    return server.start(prefix=CAPS)


def test_credentials_have_768_bytes_however_many_users_there_are(guarded):
    names = ["a" * (size - len(":pw")) for size in (768, 769)]
    guarded.users.write_text("".join(map(user_line, names)) + "b:\n" * (5 * M))
    assert [status_for(guarded, name) for name in names * 2] == [200, 401] * 2


def test_a_user_file_has_16m(guarded):
    os.truncate(guarded.users, 16 * M)
    assert status_for(guarded, "ann") == 200
    for size in (16 * M + 1, 1024 * M):
        os.truncate(guarded.users, size)
        assert status_for(guarded, "ann") == 500
    guarded.expect_log("cannot read AuthUserFile .*users: it is larger than 16M")


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to("/dev/zero")],
                         ids=["fifo", "device"])
def test_a_user_file_that_would_never_end_is_not_read(guarded, make):
    guarded.users.unlink()
    make(guarded.users)
    assert status_for(guarded, "ann") == 500
    guarded.expect_log("cannot read AuthUserFile .*users: it is not a regular file")


# ---- The supervisor ----

def command(server, kind):
    client = socket.socket(socket.AF_UNIX)
    server.clients.append(client)
    client.settimeout(PATIENCE)
    folder = os.open(server.folder / "run", os.O_PATH)
    client.connect(f"/proc/self/fd/{folder}/control.sock")
    os.close(folder)
    client.sendall(json.dumps({"type": kind}).encode() + b"\n")
    return client


def test_256_commands_may_wait(capped):
    server = capped()
    [held] = server.hold(1)
    server.gate.wait()
    waiting = [command(server, "stop") for _ in range(256)]
    assert {json.loads(client.recv(4096).splitlines()[0])["type"] for client in waiting} == {
        "waiting"}
    result = server.control("status")
    assert result.returncode == 1 and "256 commands are waiting already" in result.stderr
    server.gate.release()
    assert held.response().status == 200
    held.close()
    assert server.process.wait(PATIENCE) == 0
