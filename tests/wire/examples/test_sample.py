"""The sample config, as real clients see it."""
import contextlib
import json
import os
import re
import signal
import time

import pytest

from harness import BUNDLED_MODULES, SOURCE, at, bundled, curl, pool, program, run, wait_until

UNREACHABLE = "The server cannot be reached. Try again in a moment."


def start(server):
    return server.start(env={"EAGERD_MODULES": str(BUNDLED_MODULES)})


@pytest.fixture
def sample(prepare):
    """A server on conf/eagerd.conf, with only its port changed."""
    server = prepare()
    config = (SOURCE / "conf" / "eagerd.conf").read_text()
    assert config.count("127.0.0.1:8080") == 1
    server.config.write_text(config.replace("127.0.0.1:8080", f"127.0.0.1:{server.port}"))
    return start(server)


@pytest.fixture
def site(sample):
    return sample.url


NO_NUMBER = "400 Bad Request: ms must be a whole number from 0 to 60000\n"


@pytest.mark.parametrize("path, status, body", [
    ("/example/hello", 200, "Hello, World!"),
    ("/example/hello/Ada%20L", 200, "Hello, Ada L!"),
    ("/example/sleep?ms=soon", 400, NO_NUMBER),
    ("/example/sleep?ms=60001", 400, NO_NUMBER),
])
def test_text_routes(site, path, status, body):
    assert curl(site + path) == (status, "text/plain; charset=utf-8", body)


def test_the_welcome_page_and_its_links(site):
    status, content_type, page = curl(site + "/")
    assert (status, content_type) == (200, "text/html; charset=utf-8")
    links = re.findall(r'<a href="(/[^"]*)"', page)
    assert "/example/hello" in links
    assert {link: curl(site + link)[0] for link in links} == dict.fromkeys(links, 200)


def test_sleep_takes_as_long_as_asked(site):
    began = time.monotonic()
    assert curl(site + "/example/sleep?ms=250")[2] == "Slept 250 ms\n"
    assert time.monotonic() - began >= 0.25


@pytest.mark.parametrize("options", [(), ("-H", "Transfer-Encoding: chunked"), ("--http2",)],
                         ids=["length", "chunked", "declined-upgrade"])
def test_echo(site, tmp_path, options):
    sent, received = tmp_path / "sent", tmp_path / "received"
    sent.write_bytes(os.urandom(3 << 20))  # past 1 MiB, curl asks for a 100 Continue
    reply = curl(site + "/example/echo", "--data-binary", f"@{sent}", "-o", received, *options)
    assert reply == (200, "application/octet-stream", "")
    assert received.read_bytes() == sent.read_bytes()


def test_the_upload_example(site, tmp_path):
    (tmp_path / "报告<b>.txt").write_text("12345")
    status, content_type, page = curl(site + "/upload", "-F", f"file=@{tmp_path}/报告<b>.txt",
                                      "--form-string", "title=<i>")
    assert (status, content_type) == (200, "text/html; charset=utf-8")
    assert "<h1>&lt;i&gt;</h1>\n<p>报告&lt;b&gt;.txt has 5 bytes." in page
    assert curl(site + "/upload", "-F", "title=a")[2] == "400 Bad Request: choose a file\n"


@pytest.mark.parametrize("path, status", [("/absent", 404), ("/example/echo", 405)])
def test_what_is_not_served(site, path, status):
    assert curl(site + path)[0] == status


@pytest.mark.extra
def test_wrk_sees_no_errors(site):
    result = run(program("wrk"), "-t1", "-c64", "-d2s", site + "/example/hello")
    assert result.returncode == 0, result
    assert int(re.search(r"(\d+) requests in", result.stdout)[1]) > 64, result.stdout
    assert "Socket errors" not in result.stdout and "Non-2xx" not in result.stdout, result.stdout


@pytest.mark.parametrize("limit, hint", [
    ("8M", "8 MiB"), ("1536K", "1536 KiB"), ("1000", "1000 bytes"), ("0", None)])
def test_the_upload_form_states_the_limit_of_its_location(serve, limit, hint):
    server = serve(bundled("upload") + at("/up", "SetHandler upload", f"LimitRequestBody {limit}"))
    assert re.findall("The limit is (.*?) for", server.request("/up").text) == [hint] * bool(hint)


# ---- In a browser ----

@contextlib.contextmanager
def frozen(server):
    """The server takes requests, and answers them only afterwards."""
    pid = server.pid
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def settle(browser):
    browser.wait_for("!document.querySelector('[aria-busy]')")


def error_in(browser, box):
    """Waits for the error of a form or a row, which the user must be able to see."""
    text = wait_until(lambda: browser.text(f"{box} [role=alert]"), "an error")
    assert browser.is_on_screen(f"{box} [role=alert]")
    return text


def posts(browser):
    return [request for request in browser.requests() if request["method"] == "POST"]


def stored(server):
    return [note["text"] for note in json.loads(server.request("/notes").text)]


def open_notes(browser, server, *texts):
    for text in texts:
        server.request("/notes", "POST", json.dumps({"text": text}).encode(),
                       {"Content-Type": "application/json"})
    browser.visit(server.url + "/notes/page")
    wait_until(lambda: len(browser.texts("li")) == len(texts))


@pytest.mark.extra
def test_the_pages_share_one_look_fit_a_phone_and_lead_back(site, browser):
    browser.watch().emulate(360, 640, "dark")
    looks = set()
    for path in ("/", "/notes/page", "/upload", "/events"):
        browser.visit(site + path)
        looks.add(browser.evaluate("""(style => [style.color, style.font, style.padding].join())(
            getComputedStyle(document.body))"""))
        assert browser.evaluate("document.documentElement.scrollWidth") == 360, path
        if path != "/":
            browser.follow("nav a")
        assert browser.text("h1") == "eagerd is running"
    assert len(looks) == 1 and looks.pop().startswith("rgb(255, 255, 255)")
    assert browser.complaints() == []


@pytest.mark.extra
def test_a_double_click_deletes_one_note_and_undo_brings_it_back(sample, browser):
    open_notes(browser, sample, "a", "b", "<b>c</b>")
    browser.double_click("[name=delete]", between=lambda: settle(browser))
    settle(browser)
    assert stored(sample) == ["a", "b"]
    browser.double_click("[name=undo]", between=lambda: settle(browser))
    assert stored(sample) == ["a", "b", "<b>c</b>"]
    assert browser.texts(".saved span") == ["<b>c</b>", "b", "a"]

    # The row now stands for the new note, and one that has gone already is no error.
    assert sample.request("/notes/2", "DELETE").status == 204
    for row in ("li:nth-child(1)", "li:nth-child(2)"):
        browser.click(f"{row} [name=delete]")
    settle(browser)
    assert (stored(sample), browser.texts(".saved span")) == (["a"], ["a"])


@pytest.mark.extra
@pytest.mark.parametrize("path", ["/notes/page", "/events"])
def test_text_is_sent_once_and_is_never_lost(sample, browser, path):
    browser.watch().visit(sample.url + path)
    browser.wait_for("document.querySelector('output')?.value != 'Connecting'")
    browser.type("input", "one")
    with frozen(sample):
        browser.double_click("form button")
        browser.evaluate("document.querySelector('form').requestSubmit()")  # as Enter does
        browser.type("input", "two")
    wait_until(lambda: browser.texts("li") and browser.value("input") != "onetwo")
    assert (len(posts(browser)), browser.value("input")) == (1, "two")

    sample.stop()
    browser.click("form button")
    assert (error_in(browser, "form"), browser.value("input")) == (UNREACHABLE, "two")
    start(sample)
    browser.double_click("form button", between=lambda: settle(browser))
    assert (len(posts(browser)), browser.value("input")) == (3, "")
    assert browser.text("form [role=alert]") == ""

    browser.type("input", "x" * 70000)
    browser.click("form button")
    assert error_in(browser, "form").startswith("413 ") and len(browser.value("input")) == 70000


@pytest.mark.extra
def test_an_edit_outlasts_a_server_that_is_down(sample, browser):
    browser.emulate(360, 640)
    open_notes(browser, sample, "two\nlines", *map(str, range(40)))
    last = "li:last-child"
    sample.stop()
    browser.double_click(f"{last} [name=delete]")
    assert error_in(browser, last) == UNREACHABLE
    browser.double_click(f"{last} [name=edit]")
    browser.evaluate("document.querySelector('.editing textarea').setSelectionRange(9, 9)")
    browser.type(f"{last} textarea", " and more")
    browser.double_click(f"{last} [name=save]")
    assert error_in(browser, last) == UNREACHABLE and browser.is_on_screen(f"{last} textarea")
    assert not browser.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")

    start(sample)
    browser.double_click(f"{last} [name=save]", between=lambda: settle(browser))
    assert stored(sample) == ["two\nlines and more", *map(str, range(40))]
    assert browser.texts(f"{last}.saved span") == ["two\nlines and more"]
    assert browser.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")


@pytest.mark.extra
def test_the_events_page_connects_again_after_a_refusal(serve, browser):
    server = serve(bundled("events") + at("/events", "SetHandler events")
                   + at("/events/stream", "Executor one") + at("/hold", "Executor one")
                   + pool("one", MaxThreads=1, MaxQueueSize=0))
    server.hold(1)
    server.gate.wait()
    browser.visit(server.url + "/events")
    wait_until(lambda: server.counters("one")["rejected"])
    server.gate.release()
    wait_until(lambda: browser.text("output") == "Connected")


@pytest.mark.extra
def test_the_upload_form_stays_until_its_file_has_arrived(sample, browser, tmp_path):
    file, title = tmp_path / '年度报告 "终稿" <b>.txt', "<i>标题</i> & 'more'"
    browser.watch().visit(sample.url + "/upload")
    browser.type("[name=title]", title)

    def send(size):
        file.write_bytes(os.urandom(size))
        browser.choose("[name=file]")
        browser.choose("[name=file]", file)
        browser.double_click("button")

    # The first is never sent. The second is too large only with the rest of the form.
    too_large = f"{file.name} is too large. The limit is 8 MiB for the whole form."
    send((8 << 20) + 1)
    assert (error_in(browser, "form"), len(posts(browser))) == (too_large, 0)
    send(8 << 20)
    assert (error_in(browser, "form"), len(posts(browser))) == (too_large, 1)

    sample.stop()
    send(300000)
    assert error_in(browser, "form") == UNREACHABLE
    start(sample)
    browser.double_click("button")
    wait_until(lambda: browser.text("h1") == title)
    assert (browser.text("p"), len(posts(browser))) == (f"{file.name} has 300000 bytes.", 3)
    browser.follow("main a")
    assert browser.text("h1") == "Upload"
