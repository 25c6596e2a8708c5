"""Requests that http-parser alone would judge wrongly, and those it judges well. The verdict must
not depend on how the bytes are split."""
import pytest

from client import Client
from harness import Server, compile_module
from messages import byte_by_byte, last_response, whole

# Takes every path, so that no request that slips through can miss the count.
WITNESS = r"""
static _Atomic int calls;

static int describe(eg_request *req) {
    const void *body;
    size_t size;
    const char *host = eg_header(req, "Host"), *x = eg_header(req, "X");
    eg_body(req, &body, &size);
    eg_set_header(req, "Calls", eg_format(req, "%d", ++calls));
    return eg_textf(req, 200, "%s %s host=%s x=%s body=%.*s", eg_method(req), eg_path(req),
                    host ? host : "-", x ? x : "-", (int)size, (const char *)body);
}

static int init(eg_mount *mount) {
    eg_route(mount, "QUERY /{rest...}", describe);
    return eg_route(mount, "/{rest...}", describe);
}

EG_MODULE(witness, .init = init);
"""


def line(text):
    return f"{text}\r\nHost: a\r\n\r\n"


def get(target):
    return line(f"GET {target} HTTP/1.1")


def host(value):
    return f"GET / HTTP/1.1\r\nHost: {value}\r\n\r\n"


def post(fields, body=""):
    return f"POST / HTTP/1.1\r\nHost: a\r\n{fields}\r\n\r\n{body}"


def coded(codings):
    return post(f"Transfer-Encoding: {codings}", HI)


def chunked(body):
    return post("Transfer-Encoding: chunked", body)


HI = "2\r\nhi\r\n0\r\n\r\n"
UPGRADE = "Connection: Upgrade\r\nUpgrade: h2c"

LET_THROUGH_BY_THE_PARSER = {
    "no host": (400, "GET / HTTP/1.1\r\n\r\n"),
    "no host, absolute form": (400, "GET http://a/ HTTP/1.1\r\n\r\n"),
    "two hosts": (400, post("Host: a")),
    "two hosts in 1.0": (400, "GET / HTTP/1.0\r\nHost: a\r\nHost: b\r\n\r\n"),
    "empty host": (400, host("")),
    "host with a space": (400, host("a b")),
    "host list": (400, host("a,b")),
    "host with a path": (400, host("a/b")),
    "host with a user": (400, host("u@a")),
    "host with a word for a port": (400, host("a:http")),
    "host with port 65536": (400, host("a:65536")),
    "host with an open bracket": (400, host("[::1")),
    "host with a name in brackets": (400, host("[name]")),
    "space before a colon": (400, "GET / HTTP/1.1\r\nHost : a\r\n\r\n"),
    "space in a name": (400, post("A B: c")),
    "space before the first field": (400, "GET / HTTP/1.1\r\n X: y\r\nHost: a\r\n\r\n"),
    "space after Content-Length": (400, post("Content-Length : 2", "hi")),
    "space after Transfer-Encoding": (400, post("Transfer-Encoding : chunked", HI)),
    "NUL first in a value": (400, post("X: \0y")),
    "control first in a value": (400, post("X: \x01y")),
    "fold": (400, post("X: y\r\n z")),
    "fold with a tab": (400, post("X: y\r\n\tz")),
    "fold after an empty value": (400, post("X:\r\n z")),
    "LF after the request line": (400, "GET / HTTP/1.1\nHost: a\r\n\r\n"),
    "LF after a field": (400, post("X: y\nZ: y")),
    "LF as the blank line": (400, "GET / HTTP/1.1\r\nHost: a\r\n\n"),
    "LF ending a chunked body": (400, chunked("2\r\nhi\r\n0\r\n\n")),
    "CR and a byte after an empty value": (400, post("X:\rZY: z")),
    "CR and a byte as the blank line": (400, "GET / HTTP/1.1\r\nHost: a\r\n\rZ"),
    "CR before the request": (400, "\r" + get("/")),
    "LF before the request": (400, "\n" + get("/")),
    "five blank lines before the request": (400, "\r\n" * 5 + get("/")),
    "Hxxxx1.1": (400, line("GET / Hxxxx1.1")),
    "ICE/1.0": (400, line("SOURCE / ICE/1.0")),
    "HTTP/0.9": (505, line("GET / HTTP/0.9")),
    "HTTP/2.0": (505, line("GET / HTTP/2.0")),
    "HTTP/9.9": (505, line("GET / HTTP/9.9")),
    "no version": (400, "GET /\r\n"),
    "no version, with a body": (400, "POST /\r\nContent-Length: 2\r\n\r\nhi"),
    "two spaces before the target": (400, line("GET  / HTTP/1.1")),
    "two spaces before the version": (400, line("GET /  HTTP/1.1")),
    "chunked in 1.0": (400, chunked(HI).replace("1.1", "1.0")),
    "gzip, chunked": (501, coded("gzip, chunked")),
    "foo,chunked": (501, coded("foo,chunked")),
    "chunked twice in a line": (400, coded("chunked, chunked")),
    "chunked with a parameter, then chunked": (400, coded("chunked;a=b, chunked")),
    "chunked on two lines": (400, coded("chunked\r\nTransfer-Encoding: chunked")),
    "gzip with an upgrade": (400, post(f"Transfer-Encoding: gzip\r\n{UPGRADE}")),
    "empty coding": (400, post("Transfer-Encoding:")),
    "two bytes after chunk data": (400, chunked("2\r\nhiXX0\r\n\r\n")),
    "CR and a byte after chunk data": (400, chunked("2\r\nhi\rX0\r\n\r\n")),
    "CR and a byte after a size": (400, chunked("2\rXhi\r\n0\r\n\r\n")),
    "CR and a byte ending the body": (400, chunked("2\r\nhi\r\n0\r\n\rX")),
    "LF in an extension": (400, chunked("2;a\nb\r\nhi\r\n0\r\n\r\n")),
    "LF in a quoted extension": (400, chunked('2;a="\n"\r\nhi\r\n0\r\n\r\n')),
    "NUL in an extension": (400, chunked("2;a\0\r\nhi\r\n0\r\n\r\n")),
    "open quote in an extension": (400, chunked('2;a="b\r\nhi\r\n0\r\n\r\n')),
    "extension without a name": (400, chunked("2;\r\nhi\r\n0\r\n\r\n")),
    "word after a size": (400, chunked("2 zz\r\nhi\r\n0\r\n\r\n")),
    "space after a size": (400, chunked("2 \r\nhi\r\n0\r\n\r\n")),
    "space after an extension's name": (400, chunked("2;a \r\nhi\r\n0\r\n\r\n")),
    "space after an extension's value": (400, chunked("2;a=b \r\nhi\r\n0\r\n\r\n")),
    "length of 2^63": (413, post(f"Content-Length: {2**63}")),
    "chunk of 2^63": (413, chunked(f"{2**63:x}\r\n")),
    "space in a trailer's name": (400, chunked("0\r\nX : y\r\n\r\n")),
    "folded trailer": (400, chunked("0\r\nX: y\r\n z\r\n\r\n")),
    "NUL in a trailer": (400, chunked("0\r\nX: \0\r\n\r\n")),
    "tab in the target": (400, get("/a\tb")),
    "form feed in the target": (400, get("/a\fb")),
    "fragment": (400, get("/a#b")),
    "fragment after a query": (400, get("/a?b#c")),
    "%zz": (400, get("/%zz")),
    "half an escape": (400, get("/%2")),
    "half an escape before the query": (400, get("/%2?a")),
    "%00": (400, get("/a%00")),
    "%00 in the query": (400, get("/?a=%00")),
    "climbing": (400, get("/..")),
    "climbing later": (400, get("/a/../../b")),
    "climbing by escapes": (400, get("/%2e%2E%2fb")),
    "GET *": (400, get("*")),
    "GET *abc": (400, get("*abc")),
    "OPTIONS *abc": (400, line("OPTIONS *abc HTTP/1.1")),
    "CONNECT /": (400, line("CONNECT / HTTP/1.1")),
    "CONNECT a:443": (501, line("CONNECT a:443 HTTP/1.1")),
    "ftp": (400, get("ftp://a/")),
    "user in the target": (400, get("http://u:p@a/")),
    "no host in the target": (400, get("http:///x")),
    "unknown expectation": (417, post("Expect: 200-ok")),
}

REFUSED_THOUGH_VALID = {
    "tab after a length": (400, post("Content-Length: 2\t", "hi")),
    "tab after chunked": (400, coded("chunked\t")),
    ",chunked": (400, coded(",chunked")),
    "tab before an extension": (400, chunked("2\t;a\r\nhi\r\n0\r\n\r\n")),
    "HTTP/2 preface": (505, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"),
}

REFUSED_BY_THE_PARSER_TOO = {
    "method that is no token": (400, line("G(T / HTTP/1.1")),
    "TLS": (400, "\x16\x03\x01\x02\x00\x01"),
    "positive length": (400, post("Content-Length: +2", "hi")),
    "negative length": (400, post("Content-Length: -2", "hi")),
    "hexadecimal length": (400, post("Content-Length: 0x2", "hi")),
    "empty length": (400, post("Content-Length:")),
    "listed length": (400, post("Content-Length: 2, 2", "hi")),
    "length with a space": (400, post("Content-Length: 0 2", "hi")),
    "equal lengths": (400, post("Content-Length: 2\r\nContent-Length: 2", "hi")),
    "different lengths": (400, post("Content-Length: 0\r\nContent-Length: 2", "hi")),
    "length of 2^64 - 1": (400, post(f"Content-Length: {2**64 - 1}")),
    "length of 2^64 + 2": (400, post(f"Content-Length: {2**64 + 2}", "hi")),
    "length, then chunked": (400, post("Content-Length: 2\r\nTransfer-Encoding: chunked", HI)),
    "chunked, then length": (400, coded("chunked\r\nContent-Length: 2")),
    "length and identity": (400, post("Content-Length: 2\r\nTransfer-Encoding: identity", "hi")),
    "chunked not last": (400, coded("chunked, gzip")),
    "chunked not on the last line": (400, coded("chunked\r\nTransfer-Encoding: gzip")),
    "size that is no number": (400, chunked("zz\r\nhi\r\n0\r\n\r\n")),
    "size with 0x": (400, chunked("0x2\r\nhi\r\n0\r\n\r\n")),
    "negative size": (400, chunked("-2\r\nhi\r\n0\r\n\r\n")),
    "empty size": (400, chunked("\r\nhi\r\n0\r\n\r\n")),
    "size of 2^64 + 2": (400, chunked(f"{2**64 + 2:x}\r\nhi\r\n0\r\n\r\n")),
    "LF after a size": (400, chunked("2\nhi\r\n0\r\n\r\n")),
    "CR in a value": (400, post("X: y\rz")),
    "control later in a value": (400, post("X: y\x01")),
    "NUL in the target": (400, get("/\0")),
    "ESC in the target": (400, get("/\x1b")),
    "DEL in the target": (400, get("/\x7f")),
    "target without a slash": (400, get("a")),
    "tab before a colon": (400, post("X\t: y")),
    "field without a name": (400, post(": y")),
    "field without a colon": (400, post("X")),
    "HTTP/1.10": (400, line("GET / HTTP/1.10")),
    "http/1.1": (400, line("GET / http/1.1")),
}

REFUSED = LET_THROUGH_BY_THE_PARSER | REFUSED_THOUGH_VALID | REFUSED_BY_THE_PARSER_TOO

PLAIN_GET = "GET / host=a x=- body="
PLAIN_POST = "POST / host=a x=- body="

# What the handler sees. The connection stays open after each.
ACCEPTED = {
    "blanks around a value": ("POST / host=a x=y z body=", post("X: \t y z \t ")),
    "empty value": ("POST / host=a x= body=", post("X:")),
    "blank value": ("POST / host=a x= body=", post("X: \t ")),
    "high bytes in a value": ("POST / host=a x=\xff\x80 body=", post("X: \xff\x80")),
    "four blank lines first": (PLAIN_GET, "\r\n" * 4 + get("/")),
    "HTTP/1.2": (PLAIN_GET, line("GET / HTTP/1.2")),
    "IPv6 host": ("GET / host=[::1]:65535 x=- body=", host("[::1]:65535")),
    "UTF-8 in the target": ("GET /\xc3\xa9 host=a x=- body=", get("/\xc3\xa9")),
    "0xFF in the target": ("GET /\xff host=a x=- body=", get("/\xff")),
    "backslash and quotes": ("GET /..\\\"' host=a x=- body=", get("/..\\\"'")),
    "absolute form": ("GET /x host=b:81 x=- body=", get("http://b:81/x?y")),
    "absolute form in capitals": ("GET /x host=B x=- body=", get("HTTPS://B/x")),
    "absolute form without a path": ("GET / host=b x=- body=", get("http://b")),
    "absolute form with only a query": ("GET / host=b x=- body=", get("http://b?y=/z")),
    "absolute form with an empty port": ("GET /x host=b: x=- body=", get("http://b:/x")),
    "absolute form with IPv6": ("GET /x host=[::1] x=- body=", get("http://[::1]/x")),
    "QUERY": ("QUERY / host=a x=- body=hi", chunked(HI).replace("POST", "QUERY")),
    "length with zeros and a space": (PLAIN_POST + "hi", post("Content-Length: 002 ", "hi")),
    "Content-Length-X": (PLAIN_POST, post("Content-Length-X: 2")),
    "Transfer-Encoding-X": (PLAIN_POST, post("Transfer-Encoding-X: y")),
    "Transfer-Encoding-X: chunked": (PLAIN_POST, post("Transfer-Encoding-X: chunked")),
    "chunked in capitals": (PLAIN_POST + "hi", coded("CHUNKED ")),
    "sizes in both cases": (PLAIN_POST + "x" * 21,
                            chunked(f"00a\r\n{'x' * 10}\r\nB\r\n{'x' * 11}\r\n000\r\n\r\n")),
    "extensions": (PLAIN_POST + "hi", chunked('2 ; a ;b = c ;d="\\";"\r\nhi\r\n0;e\r\n\r\n')),
    "trailers": (PLAIN_POST, chunked("0\r\nX: y\r\nHost: b\r\nEmpty:\r\n\r\n")),
    "Content-Length trailer": (PLAIN_POST, chunked("0\r\nContent-Length: 5\r\n\r\n")),
    "Transfer-Encoding trailer": (PLAIN_POST, chunked("0\r\nTransfer-Encoding: chunked\r\n\r\n")),
    "Connection trailer": (PLAIN_POST, chunked("0\r\nConnection: close\r\n\r\n")),
    "Proxy-Connection": (PLAIN_POST, post("Proxy-Connection: close")),
    "Connection: closed": (PLAIN_POST, post("Connection: closed")),
    "upgrade": (PLAIN_POST, post(UPGRADE)),
    "upgrade with a length": (PLAIN_POST + "hi", post(f"{UPGRADE}\r\nContent-Length: 2", "hi")),
    "upgrade with chunks": (PLAIN_POST + "hi", coded(f"chunked\r\n{UPGRADE}")),
}

# No handler runs, and the connection stays open.
ANSWERED_BY_THE_SERVER = {
    "OPTIONS *": (200, line("OPTIONS * HTTP/1.1")),
    "VERSION-CONTROL": (501, line("VERSION-CONTROL / HTTP/1.1")),
    "method in lower case": (501, line("get / HTTP/1.1")),
    "start of a known method": (501, line("GE / HTTP/1.1")),
    "unknown method with a body": (501, chunked(HI).replace("POST", "POSTS")),
}

LAST_ON_THE_CONNECTION = {
    "close": post("Connection: close"),
    "close and a tab": post("Connection: close\t"),
    "close in a list": post("Connection: keep-alive, CLOSE"),
    "close on a second line": post("Connection: keep-alive\r\nConnection: close"),
    "1.0": "GET / HTTP/1.0\r\n\r\n",
    "1.0 with Proxy-Connection": "GET / HTTP/1.0\r\nProxy-Connection: keep-alive\r\n\r\n",
}


@pytest.fixture(scope="module")
def witness(tmp_path_factory):
    folder = tmp_path_factory.mktemp("witness")
    module = compile_module(folder / "mod_witness.so", WITNESS)
    server = Server(folder, f"IOThreads 1\nLimitRequestBody 0\nLoadModule witness {module}\n"
                    "<Location />\nSetHandler witness\n</Location>", probe=False)
    try:
        yield server.start()
    finally:
        server.finish()


class Trial(Client):
    """A connection that knows how many handlers have run since it was made."""

    def __init__(self, server, manner):
        self.server, self.manner = server, manner
        self.earlier_calls = self._calls()
        super().__init__(server.port)

    def _calls(self):
        return int(self.server.request("/").headers["calls"])

    def handlers_run(self):
        return self._calls() - self.earlier_calls - 1

    def offer(self, text):
        return self.manner(self, text.encode("latin-1"))


@pytest.fixture(params=[whole, byte_by_byte])
def trial(witness, request):
    with Trial(witness, request.param) as connection:
        yield connection


@pytest.mark.parametrize("name", REFUSED)
def test_refused(trial, name):
    status, text = REFUSED[name]
    response = last_response(trial.offer(text))
    assert (response.status, trial.handlers_run()) == (status, 0)
    assert response.text.startswith(f"{status} {response.reason}: "), "it names the cause"


@pytest.mark.parametrize("name", ACCEPTED)
def test_accepted(trial, name):
    seen, text = ACCEPTED[name]
    assert trial.offer(text).response().body.decode("latin-1") == seen
    assert trial.request("/next").text == "GET /next host=test x=- body="
    assert trial.handlers_run() == 2


@pytest.mark.parametrize("name", ANSWERED_BY_THE_SERVER)
def test_answered_by_the_server(trial, name):
    status, text = ANSWERED_BY_THE_SERVER[name]
    assert trial.offer(text).response().status == status
    assert (trial.request("/next").status, trial.handlers_run()) == (200, 1)


@pytest.mark.parametrize("name", LAST_ON_THE_CONNECTION)
def test_nothing_is_served_after_the_last_request(trial, name):
    response = last_response(trial.offer(LAST_ON_THE_CONNECTION[name] + get("/")))
    assert (response.status, trial.handlers_run()) == (200, 1)


@pytest.mark.parametrize("name", ["two hosts", "gzip, chunked", "two bytes after chunk data"])
def test_a_refusal_ends_a_pipeline_after_what_came_before_it(trial, name):
    status, text = REFUSED[name]
    assert trial.offer(get("/") + text + get("/")).response().text == PLAIN_GET
    assert (last_response(trial).status, trial.handlers_run()) == (status, 1)


@pytest.mark.parametrize("text", ["HEAD / HTTP/1.1\r\n\r\n", "HEAD / HTTP/1.1\r\nA B: c\r\n"])
def test_the_refusal_of_a_head_request_has_no_body(trial, text):
    assert last_response(trial.offer(text), to_head=True).status == 400


@pytest.mark.parametrize("text", ["GE", get("/")[:-1], post("Content-Length: 3", "hi"),
                                  chunked(HI[:-2])], ids=["method", "head", "body", "chunks"])
def test_a_request_cut_short_is_refused(trial, text):
    trial.offer(text).half_close()
    assert (last_response(trial).status, trial.handlers_run()) == (400, 0)
