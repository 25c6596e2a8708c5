"""ErrorDocument: messages, files and redirects, for every kind of error."""
import os
import re
import signal

import pytest

from deploys import allow_crashes, refused
from harness import (BUNDLED_MODULES, EAGERD, EVERY_PROTOCOL, ONCE, SOURCE, api_at, at, bundled,
                     pool, run)
from intercepting import values

pytestmark = EVERY_PROTOCOL

HTML = "text/html; charset=utf-8"
STATIC = f"""LoadModule static "{BUNDLED_MODULES}/mod_static.so"
<Location /pages>
    SetHandler static
    DocumentRoot www
</Location>
"""


def messages(*statuses):
    return "".join(f'ErrorDocument {status} "页 {status}"\n' for status in statuses)


def is_page(response, status):
    return (response.status, response.headers["content-type"], response.text) == (
        status, HTML, f"页 {status}")


def put(folder, name, content):
    path = folder / "www" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def test_errors_that_a_loop_answers(serve):
    server = serve(messages(400, 404, 405, 413, 414) + "LimitRequestBody 10")
    assert is_page(server.request("/%zz"), 400)
    assert is_page(server.request("/" + "a" * 9000), 414)
    assert is_page(server.request("/echo", "POST", b"x" * 11), 413)
    response = server.request("/build", "DELETE")
    assert is_page(response, 405) and "GET" in response.headers["allow"]
    client = server.connect()
    assert client.request("/absent", "HEAD").headers["content-length"] == "7"
    assert is_page(client.request("/absent"), 404)
    assert server.request("/", "UNHEARD").headers["content-type"] == "text/plain; charset=utf-8"


def test_overload_and_run_timeout(serve):
    server = serve(messages(503, 504) + pool(MaxThreads=1, MaxQueueSize=0, RunTimeout="50ms"))
    assert is_page(server.request("/hold"), 504)
    response = server.request("/")
    assert is_page(response, 503) and response.headers["retry-after"] == "1"


def test_a_failed_handler_but_not_one_that_chooses_its_own_body(serve):
    server = serve(messages(500) + api_at("/api"))
    assert is_page(server.request("/api/fail"), 500)
    server.expect_log("the handler returned 7")
    response = server.request("/status?code=500")
    assert response.status == 500 and not is_page(response, 500)


def test_a_crashed_handler(deploy):
    server = deploy(messages(500))
    allow_crashes(server)
    assert is_page(server.request("/faulty/segv"), 500)
    server.expect_log("respawned")
    server.settle()


def test_an_error_reply_keeps_its_headers(serve):
    server = serve(f'LoadModule token "{BUNDLED_MODULES}/mod_token.so"\n' + messages(401)
                   + "<Location />\nFilter token\nToken 0123456789abcdef\n</Location>")
    response = server.request("/")
    assert is_page(response, 401) and response.headers["www-authenticate"].startswith("Bearer")


def test_the_longest_location_wins_for_each_status(serve):
    server = serve("""
        <Location /a/b>
            ErrorDocument 404 Default
        </Location>
        <Location /a>
            ErrorDocument 404 replaced
            errordocument 404 '{"error": 404}' application/json
            ErrorDocument 400 unreachable
        </Location>
        <Location /a/c>
            ErrorDocument 413 other
        </Location>
        <Location /away>
            ErrorDocument 404 https://example.org/找?a=b
        </Location>
        ErrorDocument 404 top
        ErrorDocument 400 "/not a path"
    """)
    assert [server.request(path).text for path in ("/ab", "/a", "/a/c/d", "/a/b/c", "/a/%")] == [
        "top", '{"error": 404}', '{"error": 404}', "404 Not Found\n", "/not a path"]
    assert server.request("/a").headers["content-type"] == "application/json"
    response = server.request("/away")
    assert (response.status, response.headers["location"]) == (
        302, "https://example.org/%E6%89%BE?a=b")


def test_a_file_is_read_at_each_deploy(prepare):
    server = prepare(STATIC + "ErrorDocument 404 /pages/.errors/not%20found.HTML\n"
                     "ErrorDocument 405 /pages/big image/png\nErrorDocument 400 /pages/empty.txt")
    page = put(server.folder, ".errors/not found.HTML", "页 404".encode())
    big = put(server.folder, "big", os.urandom(1 << 20))
    put(server.folder, "empty.txt", b"")
    server.start()
    response = server.request("/build", "DELETE")
    assert (response.headers["content-type"], response.body) == ("image/png", big.read_bytes())
    assert server.request("/%").body == b""

    page.unlink()
    assert "not found.HTML: No such file" in refused(server, "reload")
    assert is_page(server.request("/absent"), 404) and is_page(server.request("/pages/absent"), 404)
    page.write_text("new")
    server.ask("reload")
    assert server.request("/absent").text == "new"
    server.settle()


def test_a_file_that_has_gone_does_not_stop_a_respawn(prepare):
    server = prepare(STATIC + "ErrorDocument 404 /pages/404.html")
    page = put(server.folder, "404.html", b"page")
    allow_crashes(server.start())
    page.unlink()
    os.kill(server.pid, signal.SIGKILL)
    server.expect_log(r"\[core:warn\].*404.html: No such file")
    assert server.request("/absent").text == "404 Not Found\n"


@ONCE
@pytest.mark.parametrize("line, cause", [
    ("404", "lacks an argument"),
    ("200 fine", "from 400 to 599"),
    ("404x text", "from 400 to 599"),
    ("404 Not found", "a message with spaces needs quotes"),
    ("404 default text/plain", "only a message or a path has a type"),
    ("401 https://example.org/", "never sees the 401"),
    ('404 "no %{REQUEST_URI}"', "expressions"),
    ("404 /pages/a.html?b", "can have no ?"),
    ("404 /pages/%2e%2e/outside.html", ".. segment"),
    ("404 /pages/a.php", "add a type"),
    ("404 /elsewhere.html", "SetHandler static and a DocumentRoot"),
    ("404 /pages/absent.html", "www/absent.html: No such file"),
    ("404 /pages text/html", "not a regular file"),
    ("404 /pages/fifo.html", "not a regular file"),
    ("404 /pages/link.html", "leads out of DocumentRoot"),
    ("404 /pages/large.html", "larger than 1M"),
    ("404 /pages/full.html" + "\nErrorDocument 404 /pages/full.html" * 16, "16M in all"),
    ("404 a" + "\nErrorDocument 404 a" * 1000, "may be 1000"),
], ids=lambda text: text[:30])
def test_the_check_says_what_is_wrong(prepare, line, cause):
    server = prepare(STATIC + "ErrorDocument " + line)
    put(server.folder, "full.html", b"x" * (1 << 20))
    put(server.folder, "large.html", b"x" * ((1 << 20) + 1))
    put(server.folder, "../outside.html", b"x")
    os.mkfifo(server.folder / "www/fifo.html")
    (server.folder / "www/link.html").symlink_to("../outside.html")
    result = run(EAGERD, "-t", "-f", server.config)
    last_line = server.config.read_text().rpartition("ErrorDocument")[0].count("\n") + 1
    [error] = result.stderr.splitlines()
    assert result.returncode == 1 and f":{last_line}: ErrorDocument" in error and cause in error


def test_the_example_in_the_manual(prepare):
    page = (SOURCE / "docs/configuring/errors.md").read_text()
    config = re.search(r"```apache\n(.*?)```", page, re.S)[1]
    server = prepare(config, probe=False)
    put(server.folder, "../htdocs/errors/404.html", "页 404".encode())
    server.start(env={"EAGERD_MODULES": str(BUNDLED_MODULES)})
    assert is_page(server.request("/absent"), 404)
    assert server.request("/api/absent").text.startswith("404 Not Found")


def test_a_file_gets_the_headers_of_its_location_and_the_requests_always_lines(prepare):
    server = prepare(STATIC + bundled("headers") + "ErrorDocument 404 /pages/a.html\n"
                     + "Header set Content-Security-Policy sandbox\nHeader always add Mark top\n"
                     + at("/pages", "Header add Mark page")
                     + at("/x", "Header always add Mark x", "Header add Mark never"))
    put(server.folder, "a.html", b"gone")
    server.start()
    for path, marks in ("/x", ["top", "page", "x"]), ("/pages/absent", ["top", "page"]):
        response = server.request(path)
        assert (response.text, values(response, "Mark")) == ("gone", marks)
        assert response.headers["content-security-policy"] == "sandbox"


def test_a_file_is_sent_only_to_clients_that_may_ask_for_it(prepare):
    server = prepare(STATIC + "ErrorDocument 404 /pages/a.html\n"
                     + at("/pages/a.html", "Require ip 127.0.0.2"))
    put(server.folder, "a.html", b"inside")
    server.start()
    assert server.connect(source="127.0.0.2").request("/absent").text == "inside"
    assert server.request("/absent").text == "404 Not Found\n"


def test_a_file_behind_a_filter_is_not_sent_for_a_request_outside_it(prepare):
    server = prepare(STATIC + bundled("token") + "ErrorDocument 404 /pages/a.html\n"
                     + at("/pages", "Filter token", "Token t"))
    put(server.folder, "a.html", b"inside")
    server.start()
    assert server.request("/pages/absent", headers={"Authorization": "Bearer t"}).text == "inside"
    assert server.request("/absent").text == "404 Not Found\n"
