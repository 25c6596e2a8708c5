"""The soak's clients. Each is a thread with one connection at a time, and never retries."""
import contextlib
import itertools
import random
import subprocess
import threading
import time
from collections.abc import Iterator

from accounts import Outcome, Request
from certificates import root
from client import PATIENCE, Client, Response, request_bytes
from harness import program
from secure_clients import FIRST_WINDOW, Http2Client, Stream, TlsClient

SPOOLED_ABOVE, LARGEST = 256 << 10, 1500000
PATTERN = random.Random(0).randbytes(2 * LARGEST)
ROUTES = {"whole": 50, "file": 10, "stream": 10, "suspend": 10, "slow/blocking": 10,
          "slow/upload": 10}
# Anything that a broken connection or a malformed response raises in the wire tests' clients.
BREAKS = (OSError, AssertionError, ValueError, KeyError)


# ---- A request's bytes, which follow from its id ----

def offset(number: int) -> int:
    return number * 7919 % LARGEST


def target_of(request: Request) -> str:
    return (f"/{request.route}?id={request.id}&sent_from={offset(-request.id)}&sent={request.sent}"
            f"&from={offset(request.id)}&size={request.size}&ms={request.id % 50}")


def method_of(request: Request) -> str:
    return "POST" if request.sent else "GET"


def body_of(request: Request) -> bytes:
    start = offset(-request.id)
    return PATTERN[start:start + request.sent]


def as_http1(request: Request) -> bytes:
    body = body_of(request)
    if not request.is_chunked:
        return request_bytes(method_of(request), target_of(request), body or None)
    step = len(body) // 5 + 1
    chunks = [body[at:at + step] for at in range(0, len(body), step)] + [b""]
    return (request_bytes("POST", target_of(request), None, {"Transfer-Encoding": "chunked"})
            + b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks))


def end(request: Request, outcome: Outcome, detail: str = "") -> None:
    request.outcome, request.detail, request.ended = outcome, detail, time.monotonic()


def end_with(request: Request, status: int, mark: str, body: bytes) -> None:
    number, _, request.deploy = mark.partition(" ")
    start = offset(request.id)
    if (status, number, body) == (200, str(request.id), PATTERN[start:start + request.size]):
        end(request, Outcome.ANSWERED)
    elif status == 500:
        end(request, Outcome.CRASHED, repr(body[:200]))
    else:
        end(request, Outcome.FAILED, f"{status} for id {number}, {len(body)} bytes: {body[:80]!r}")


def end_with_response(request: Request, response: Response) -> None:
    request.closes = response.headers.get("connection") == "close"
    end_with(request, response.status, response.headers.get("x-soak", ""), response.body)


# ---- Senders ----

class Sender:
    """`batch` is the most requests that it has under way. A `brief` sender connects for each batch,
    and the others reconnect only after a failure."""

    def __init__(self, load: "Load", protocol: str, batch: int = 1, brief: bool = False):
        self.load, self.protocol, self.batch, self.brief = load, protocol, batch, brief
        self.port = load.ports[protocol]
        self.random = random.Random(load.random.random())
        self.name = f"{type(self).__name__}, batch {batch}{', brief' * brief}"
        self.client = None
        self.connected = 0.0

    def pick_size(self, may_be_large: bool) -> int:
        luck = self.random.random() if may_be_large else 1
        if luck < 0.01:
            return self.random.choice([16384, 65535, 65536, SPOOLED_ABOVE]) + self.random.randint(
                -1, 1)
        return self.random.randint(1, LARGEST if luck < 0.04 else 100000 if luck < 0.2 else 2000)

    def new_request(self, route: str = "", may_send_much: bool = True) -> Request:
        route = route or self.random.choices(list(ROUTES), list(ROUTES.values()))[0]
        has_body = route == "slow/upload" or self.random.random() < 0.4
        request = Request(next(self.load.ids), route, self.protocol, self.name,
                          sent=has_body * self.pick_size(may_send_much), size=self.pick_size(True),
                          is_chunked=has_body and self.random.random() < 0.3)
        self.load.requests.append(request)
        return request

    def new_batch(self) -> list[Request]:
        return [self.new_request() for _ in range(self.random.randint(1, self.batch))]

    def begin(self, request: Request) -> None:
        request.connected, request.began = self.connected, time.monotonic()

    def may_abandon(self, request: Request) -> bool:
        return request.route in ROUTES and self.random.random() < 0.03

    def close(self) -> None:
        if self.client:
            self.client.close()
        self.client = None

    def carry(self, requests: list[Request]) -> None:
        raise NotImplementedError

    def run(self, requests: list[Request]) -> None:
        try:
            self.carry(requests)
        except BREAKS as error:
            for request in requests:
                if not request.ended:
                    end(request, Outcome.FAILED, repr(error))
            self.close()
        if self.brief:
            self.close()


class Http1Sender(Sender):
    def new_batch(self) -> list[Request]:
        """Only the first request may be large, or client and server could both block in a write."""
        return [self.new_request(may_send_much=index == 0)
                for index in range(self.random.randint(1, self.batch))]

    def send(self, data: bytes) -> None:
        """Now and then with a pause, so that changes meet half a head or half a body."""
        if self.random.random() < 0.1:
            cut = self.random.randrange(self.random.choice([60, len(data)]))
            self.client.send(data[:cut])
            time.sleep(0.02)
            data = data[cut:]
        self.client.send(data)

    def carry(self, requests: list[Request]) -> None:
        if not self.client:
            self.connected = time.monotonic()
            self.client = (TlsClient if self.protocol == "tls" else Client)(self.port)
        for request in requests:
            self.begin(request)
        with contextlib.suppress(ConnectionError):  # the read that follows finds the cause
            self.send(b"".join(map(as_http1, requests)))
        if self.brief and self.may_abandon(requests[0]):
            time.sleep(self.random.random() / 200)
            self.client.reset()
            return end(requests[0], Outcome.ABANDONED)
        for request in requests:
            end_with_response(request, self.client.response())


class EagerHttp2Client(Http2Client):
    """Gives window as data comes, so that no response waits for another to be read."""

    def __init__(self, port: int, window: int):
        self.credited: dict[Stream, int] = {}  # how many pieces of each stream under way
        super().__init__(port, window)

    def take_frame(self) -> None:
        super().take_frame()
        for stream, count in self.credited.items():
            if size := sum(map(len, stream.pieces[count:])):
                self.credited[stream] = len(stream.pieces)
                if not stream.has_ended:
                    self.give_window(stream.number, size)

    def await_response(self, stream: Stream) -> Response:
        stream.wait(lambda: stream.has_ended)
        del self.credited[stream]
        response = stream.response()
        if response.body:
            self.give_window(0, len(response.body))
        return response


class Http2Sender(Sender):
    def connect(self) -> None:
        self.connected = time.monotonic()
        self.client = EagerHttp2Client(self.port, self.random.choice([FIRST_WINDOW, 1 << 22]))

    def open(self, request: Request) -> Stream:
        self.begin(request)
        length = {"content-length": request.sent} if not request.is_chunked else None
        stream, frames = self.client.head(
            self.client.fields(target_of(request), method_of(request), length), not request.sent)
        self.client.credited[stream] = 0
        with contextlib.suppress(ConnectionError):  # the read that follows finds the cause
            self.client.write(frames)
            stream.send(body_of(request), ends=request.sent > 0)
        return stream

    def carry(self, requests: list[Request]) -> None:
        if not self.client:
            self.connect()
        for request, stream in [(request, self.open(request)) for request in requests]:
            self.collect(request, stream)

    def collect(self, request: Request, stream: Stream) -> None:
        if self.may_abandon(request):
            with contextlib.suppress(ConnectionError):
                stream.reset()
            del self.client.credited[stream]
            return end(request, Outcome.ABANDONED)
        end_with_response(request, self.client.await_response(stream))
        request.closes = bool(self.client.goaways)


class CurlSender(Sender):
    """A client that shares no code with the tests."""

    def carry(self, requests: list[Request]) -> None:
        [request] = requests
        self.connected = time.monotonic()
        self.begin(request)
        scheme = "http" if self.protocol == "http1" else "https"
        result = subprocess.run(
            [program("curl"), "-q", "-sSv", "--noproxy", "*", "--cacert", root().path,
             "--max-time", str(PATIENCE), "--http2" if self.protocol == "h2" else "--http1.1",
             *["--data-binary", "@-"] * (request.sent > 0),
             *["-H", "Transfer-Encoding: chunked"] * request.is_chunked,
             "-w", "%{stderr}\n%{http_code} %header{x-soak}",
             f"{scheme}://127.0.0.1:{self.port}{target_of(request)}"],
            input=body_of(request), capture_output=True)
        trace, _, last = result.stderr.decode(errors="replace").rpartition("\n")
        if result.returncode != 0:
            return end(request, Outcome.FAILED, trace[-500:])
        status, _, mark = last.partition(" ")
        end_with(request, int(status), mark, result.stdout)


class Load:
    def __init__(self, ports: dict[str, int], rate: float, seed: int):
        self.ports, self.rate, self.random = ports, rate, random.Random(seed)
        self.ids = itertools.count(1)
        self.requests: list[Request] = []
        self.news = threading.Condition()  # guards the next two
        self.is_running, self.lead_s = False, 0.0
        self.shares = {
            **{Http1Sender(self, protocol, batch, brief): share for protocol in ("http1", "tls")
               for batch, brief, share in ((1, False, 7), (1, False, 7), (1, False, 7),
                                           (5, False, 8), (1, True, 4))},
            **{Http2Sender(self, "h2", batch, brief): share
               for batch, brief, share in ((1, False, 7), (8, False, 11), (8, False, 11),
                                           (3, True, 4))},
            **{CurlSender(self, protocol): 1 / 3 for protocol in ports}}

    def send_one(self, route: str, protocol: str = "http1") -> Request:
        sender = (Http2Sender if protocol == "h2" else Http1Sender)(self, protocol, brief=True)
        request = sender.new_request(route, may_send_much=False)
        sender.run([request])
        return request

    def drive(self, sender: Sender) -> None:
        rate = self.rate * self.shares[sender] / sum(self.shares.values())
        due = time.monotonic() + sender.random.expovariate(rate)
        while True:
            with self.news:
                while self.is_running and (left := due - self.lead_s - time.monotonic()) > 0:
                    self.news.wait(left)
                if not self.is_running:
                    return
            requests = sender.new_batch()
            sender.run(requests)
            due = max(due, time.monotonic() - 1) + sender.random.expovariate(rate) * len(requests)

    def tell(self, is_running: bool, lead_s: float = 0) -> None:
        with self.news:
            self.is_running, self.lead_s = is_running, lead_s
            self.news.notify_all()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """The connections are still open afterwards."""
        threads = [threading.Thread(target=self.drive, args=(sender,)) for sender in self.shares]
        self.tell(True)
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self.tell(False)
            for thread in threads:
                thread.join()

    @contextlib.contextmanager
    def surging(self) -> Iterator[None]:
        """Sends the next second's requests now, so that a change meets many at the same rate."""
        self.tell(True, lead_s=1)
        try:
            yield
        finally:
            self.tell(True)

    def close(self) -> None:
        for sender in self.shares:
            sender.close()
