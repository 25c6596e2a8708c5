"""The sample config, as real clients see it."""
import os
import re
import time

import pytest

from harness import BUNDLED_MODULES, SOURCE, curl, program, run


@pytest.fixture
def site(prepare):
    """The URL of a server on conf/eagerd.conf, with only its port changed."""
    server = prepare()
    sample = (SOURCE / "conf" / "eagerd.conf").read_text()
    assert sample.count("127.0.0.1:8080") == 1
    server.config.write_text(sample.replace("127.0.0.1:8080", f"127.0.0.1:{server.port}"))
    server.start(env={"EAGERD_MODULES": str(BUNDLED_MODULES)})
    return f"http://127.0.0.1:{server.port}"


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


@pytest.mark.extra
def test_chromium_renders_the_welcome_page(site, browser):
    browser.visit(site + "/")
    assert browser.text("h1") == "eagerd is running"


@pytest.mark.extra
def test_chromium_uploads_a_file_with_a_chinese_name(site, browser, tmp_path):
    file = tmp_path / '年度报告 "终稿" <b>.txt'
    file.write_bytes(os.urandom(300000))
    browser.visit(site + "/upload")
    browser.type("[name=title]", "<i>标题</i> & 'more'")
    browser.choose("[name=file]", file)
    browser.follow("button")
    assert browser.text("h1") == "<i>标题</i> & 'more'"
    assert browser.text("p") == f"{file.name} has 300000 bytes."
