"""A refusal reaches a real client that is still sending, names its limit, and is logged."""
import pytest

import real_clients
from harness import EVERY_PROTOCOL, HTTP1_ONLY, STREAMS, at, bundled, wait_until
from intercepting import FILES
from messages import CHUNKED, chunks

K, M = 1 << 10, 1 << 20
CONFIG = (bundled("auth_basic") + STREAMS + "LimitRequestLine 2000\nLogLevel info\n"
          "CustomLog access.log %s\n" + at("/echo", "LimitRequestBody 1M")
          + at("/s", "LimitRequestBody 1M") + at("/closed", "Require all denied")
          + at("/staff", "AuthType Basic", "AuthName Staff", "AuthUserFile users",
               "Require valid-user"))
REFUSED = {"/echo": 413, "/closed": 403, "/staff": 401, "/absent": 404, "/build": 405,
           "/" + "a" * 3000: 414, "/a%00": 400}
TOO_LARGE = ("413 Content Too Large: the body is larger than LimitRequestBody, "
             "which is 1M (1048576 bytes)")


@pytest.fixture
def server(prepare):
    server = prepare(CONFIG)
    (server.folder / "users").touch()
    return server.start()


def assert_refusals_arrive(server, post, context, rounds):
    targets, statuses = list(REFUSED) * rounds, list(REFUSED.values()) * rounds
    replies = post(context, 4 * M, [server.url + target for target in targets])
    assert [reply[:7] for reply in replies] == [f"{status} {status}" for status in statuses]
    assert replies[0] == "413 " + TOO_LARGE

    def logged():
        return [int(word) for word in (server.folder / "access.log").read_text().split()]
    wait_until(lambda: all(logged().count(status) >= rounds for status in statuses), "the log")
    assert 499 not in logged()
    server.expect_log("refused with 413: the body is larger than LimitRequestBody")


@EVERY_PROTOCOL
def test_curl_gets_each_refusal(server, tmp_path):
    assert_refusals_arrive(server, real_clients.post_with_curl, tmp_path, 3)


@EVERY_PROTOCOL
def test_curl_gets_a_refusal_of_its_headers_or_of_a_body_of_unknown_size(server, tmp_path):
    for target, options, cause in [
        ("/echo", ("-H", "Cookie: " + "a" * 9000), "431 431"),
        ("/echo", ("-H", "Transfer-Encoding: chunked"), TOO_LARGE),
        ("/s/upload", ("-X", "PUT", "-H", "Transfer-Encoding: chunked"), TOO_LARGE),
    ]:
        for reply in real_clients.post_with_curl(tmp_path, 4 * M, [server.url + target] * 3,
                                                 *options):
            assert cause in reply


@EVERY_PROTOCOL
def test_curl_gets_the_whole_of_an_error_document(prepare, tmp_path):
    server = prepare(FILES + "LimitRequestBody 1M\nErrorDocument 413 /f/413.txt")
    (server.folder / "413.txt").write_text("a" * 60 * K)
    urls = [server.start().url + "/echo"] * 5
    for options in ((), ("-H", "Expect: 100-continue"), ("-H", "Expect:")):
        replies = real_clients.post_with_curl(tmp_path, 4 * M, urls, *options)
        assert [len(reply) for reply in replies] == [len("413 ") + 60 * K] * 5


@HTTP1_ONLY
def test_urllib_gets_each_refusal(server):
    assert_refusals_arrive(server, real_clients.post_with_urllib, None, 1)


@pytest.mark.extra
@pytest.mark.over("http1", "h2")
def test_javas_http_client_gets_each_refusal(server, tmp_path):
    assert_refusals_arrive(server, real_clients.post_with_java_http_client, tmp_path, 2)


@pytest.mark.extra
def test_javas_url_connection_gets_each_refusal(server, tmp_path):
    assert_refusals_arrive(server, real_clients.post_with_java_url_connection, tmp_path, 1)


@pytest.mark.extra
@pytest.mark.over("h2")
def test_node_gets_each_refusal(server):
    assert_refusals_arrive(server, real_clients.post_with_node_http2, None, 2)


@pytest.mark.extra
@pytest.mark.over("http1", "h2")
def test_chromium_gets_each_refusal(server, browser):
    browser.visit(server.url)
    # Headless Chromium would wait for somebody to type a password.
    browser.evaluate("{const plain = fetch; "
                     "fetch = (url, options) => plain(url, {...options, credentials: 'omit'})}")
    assert_refusals_arrive(server, real_clients.post_with_chromium, browser, 2)


@EVERY_PROTOCOL
def test_each_413_414_and_431_names_its_limit(serve):
    server = serve("LimitRequestBody 1000\nLimitRequestLine 2000\nLimitRequestFields 30\n"
                   "LimitRequestFieldSize 4096\n")
    for options, status, cause in [
        (dict(target="/echo", method="POST", body=bytes(1001)), 413,
         "the body is larger than LimitRequestBody, which is 1000 bytes"),
        (dict(target="/" + "a" * 2000), 414,
         "the request line is longer than LimitRequestLine, which is 2000 bytes"),
        (dict(target="/", headers={"X": "a" * 4096}), 431,
         "a header line is longer than LimitRequestFieldSize, which is 4K (4096 bytes)"),
        (dict(target="/", headers={f"X{i}": 1 for i in range(30)}), 431,
         "there are more header lines than LimitRequestFields, which is 30"),
        (dict(target="/", headers={f"X{i}": "a" * 4000 for i in range(21)}), 431,
         "the head is longer than its limit, which is 80K (81920 bytes)"),
    ]:
        response = server.request(**options)
        assert response.status == status and response.text.endswith(f": {cause}\n"), response
    client = server.connect().start("/echo", "POST", headers=CHUNKED).send(chunks(bytes(1001), 600))
    assert "LimitRequestBody, which is 1000 bytes" in client.response().text


@pytest.mark.parametrize("body, status", [(b"1;" + b"a" * 17 * K, 413),
                                          (b"0\r\nA: " + b"a" * 17 * K, 431)], ids=["413", "431"])
def test_the_limit_on_chunk_extensions_and_trailers_is_named(server, body, status):
    response = server.connect().start("/echo", "POST", headers=CHUNKED).send(body).response()
    assert response.status == status and "16K" in response.text
