"""Each limit on a request or a connection, at its value and just past it."""
import pytest

from messages import CHUNKED, byte_by_byte, chunks, last_response, upload_head, whole

M = 1 << 20


def head(line_size=20, fields=()):
    line = "GET /?".ljust(line_size - len(" HTTP/1.1"), "a") + " HTTP/1.1"
    return "\r\n".join([line, "Host: a", *fields, "", ""]).encode()


def field(size):
    return "X: ".ljust(size, "a")


def verdicts(server, at, past, send=whole):
    """The statuses of two requests on one connection, which the second must end."""
    client = server.connect()
    return send(client, at).response().status, last_response(send(client, past)).status


def limit_cases(directive, default, *others):
    return pytest.mark.parametrize("config, limit, send", [
        ("", default, whole),
        (f"{directive} 40\nIOThreads 1", 40, byte_by_byte),
        *[(f"{directive} {limit}", limit, whole) for limit in (40, *others)]])


@limit_cases("LimitRequestLine", 8190, M)
def test_limit_request_line(serve, config, limit, send):
    assert verdicts(serve(config), head(limit), head(limit + 1), send) == (200, 414)


@limit_cases("LimitRequestFieldSize", 8190, M)
def test_limit_request_field_size(serve, config, limit, send):
    at, past = (head(fields=[field(size)]) for size in (limit, limit + 1))
    assert verdicts(serve(config), at, past, send) == (200, 431)


@limit_cases("LimitRequestFields", 100, 1, 5000)
def test_limit_request_fields(serve, config, limit, send):
    at, past = (head(fields=["X:"] * (count - 1)) for count in (limit, limit + 1))
    assert verdicts(serve(config), at, past, send) == (200, 431)


def test_a_line_is_refused_before_it_ends(server):
    assert last_response(server.connect().send(b"GET /".ljust(8191, b"a"))).status == 414
    assert last_response(server.connect().send(head()[:-2] + field(8191).encode())).status == 431


def test_a_whole_head_has_80k_however_many_fields_are_allowed(serve):
    fields = [field(98)] * 800
    room = 81920 - len(head(0, fields)) + len("GET /? HTTP/1.1")
    at, past = head(room, fields), head(room + 1, fields)
    assert (len(at), verdicts(serve("LimitRequestFields 0"), at, past)) == (81920, (200, 431))


def test_the_head_grows_to_fit_raised_limits(serve):
    server = serve("LimitRequestLine 100000\nLimitRequestFieldSize 100000")
    at, past = (head(100000, [field(100000)] * count) for count in (1, 3))
    assert verdicts(server, at, past) == (200, 431)


def test_a_target_over_64k_reaches_the_handler_whole(serve):
    path = "/show/" + "a" * 70000
    assert serve("LimitRequestLine 100000").request(path).text == f"GET\n{path}\n{path}\n"


def test_limit_request_body_is_64m_by_default(server):
    at, past = (upload_head(size, headers={"Expect": "100-continue"})
                for size in (64 * M, 64 * M + 1))
    assert [server.connect().send(text).response().status for text in (at, past)] == [100, 413]


@pytest.mark.parametrize("limit", [1, 1000, 300000])
def test_limit_request_body(serve, limit):
    server = serve(f"LimitRequestBody {limit}")
    assert verdicts(server, upload_head(limit) + bytes(limit), upload_head(limit + 1)) == (200, 413)
    start = b"POST /echo HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n"
    at, past = (start + chunks(bytes(size), 100) for size in (limit, limit + 1))
    assert verdicts(server, at, past) == (200, 413)


def test_a_location_has_a_body_limit_of_its_own(serve):
    own = {"/show/less": 10, "/show/more": 1000, "/show/more/any": 0}
    server = serve("LimitRequestBody 100\n" + "".join(
        f"<Location {path}>\nLimitRequestBody {limit}\n</Location>\n"
        for path, limit in own.items()))
    for path, limit in [("/show/a", 100), ("/show/less", 10), ("/show/more/below", 1000)]:
        statuses = [server.request(path, "POST", bytes(size)).status for size in (limit, limit + 1)]
        assert statuses == [200, 413], path
    assert server.request("/show/more/any", "POST", bytes(M)).status == 200


@pytest.mark.parametrize("status, within, beyond", [
    (413, *[(b"1;" + b"e" * 999 + b"\r\nx\r\n") * count + b"0\r\n\r\n" for count in (16, 17)]),
    (431, *[b"0\r\n" + (b"X: " + b"t" * 997 + b"\r\n") * count + b"\r\n" for count in (16, 17)]),
    (400, *[b"0" * digits + b"\r\n\r\n" for digits in (32, 33)]),
], ids=["extensions", "trailers", "digits"])
def test_the_framing_of_a_chunked_body_is_bounded(server, status, within, beyond):
    client = server.connect()
    assert client.start("/echo", "POST", headers=CHUNKED).send(within).response().status == 200
    client.start("/echo", "POST", headers=CHUNKED).send(beyond)
    assert last_response(client).status == status


@pytest.mark.parametrize("config, count", [
    ("MaxKeepAliveRequests 1", 1), ("MaxKeepAliveRequests 3", 3), ("KeepAlive Off", 1)])
def test_a_connection_ends_after_its_last_allowed_request(serve, config, count):
    server = serve(config)
    for request in [head(), b"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"]:
        client = server.connect().send(request * (count + 1))
        for _ in range(count - 1):
            assert client.response().headers.get("connection") != "close"
        assert last_response(client).status == 200
