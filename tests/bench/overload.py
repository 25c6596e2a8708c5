"""An open-loop client: it sends at a fixed rate, whatever becomes of the replies."""
import contextlib
import re
import select
import socket
import time
from statistics import quantiles

from figures import CPU, ERRORS, P99, Metric, Sample
from pages import sleep
from server import Server, request_for
from setting import PATIENCE_S

THREADS, SLEEP_MS = 40, 10
CAPACITY = THREADS * 1000 // SLEEP_MS
OFFERED_PER_S = 2 * CAPACITY
PAGE = sleep(SLEEP_MS)
REQUEST = request_for(PAGE.path)
WARM_UP_S = 0.5  # for the queue to stand, and the policy to notice
MOST_CONNECTIONS = 4000
TOLERANCE = 0.02  # of the offered rate

ANSWERED = Metric("answers/s", more_is_better=True)
OFFERED, SHED = Metric("offered/s"), Metric("shed/s")


class Client(contextlib.ExitStack):
    """A request takes a connection that is free, or else a new one."""

    def __init__(self, server: Server) -> None:
        super().__init__()
        self.server = server
        self.poller = self.enter_context(select.epoll())
        self.free: list[socket.socket] = []
        self.waiting: dict[int, tuple[socket.socket, float, bytes]] = {}  # since when, what so far
        self.sent: list[float] = []
        self.answered: list[tuple[float, float]] = []  # when, and how long after it was due
        self.shed: list[float] = []
        self.errors = 0

    def send(self, due: float) -> None:
        if len(self.waiting) >= MOST_CONNECTIONS:
            raise self.server.fault(f"left {MOST_CONNECTIONS} requests unanswered")
        connection = self.free.pop() if self.free else self.enter_context(self.server.connect())
        connection.sendall(REQUEST)
        self.poller.register(connection, select.EPOLLIN)
        self.waiting[connection.fileno()] = connection, due, b""
        self.sent.append(time.monotonic())

    def receive(self, descriptor: int) -> None:
        connection, due, reply = self.waiting.pop(descriptor)
        reply += (more := connection.recv(4096))
        head, _, body = reply.partition(b"\r\n\r\n")
        length = re.search(rb"(?i)\ncontent-length: (\d+)", head)
        if more and not (length and len(body) >= int(length[1])):
            self.waiting[descriptor] = connection, due, reply
            return
        now = time.monotonic()
        if head.startswith(b"HTTP/1.1 200 ") and body == PAGE.body:
            self.answered.append((now, now - due))
        elif head.startswith(b"HTTP/1.1 503 "):
            self.shed.append(now)
        else:
            self.errors += 1
        self.poller.unregister(connection)
        if more and b"\nconnection: close" not in head.lower():
            self.free.append(connection)
        else:
            connection.close()

    def offer(self, began: float, count: int) -> None:
        """Returns when all are answered."""
        deadline = began + count / OFFERED_PER_S + PATIENCE_S
        while len(self.sent) < count or self.waiting:
            due = began + len(self.sent) / OFFERED_PER_S
            if len(self.sent) < count and due <= time.monotonic():
                self.send(due)
            # It spins, since epoll would sleep for a whole millisecond.
            for descriptor, _ in self.poller.poll(0):
                self.receive(descriptor)
            if time.monotonic() > deadline:
                raise self.server.fault(f"left {len(self.waiting)} requests unanswered")


def overload(server: Server, seconds: float) -> Sample:
    """A reply's time runs from when its request was due, so a late client hides nothing."""
    with Client(server) as client:
        cpu_used_s, began = server.stopwatch(), time.monotonic()
        client.offer(began, int((WARM_UP_S + seconds) * OFFERED_PER_S))
        cpu_s = cpu_used_s()

    def counts(moment: float) -> bool:
        return 0 <= moment - began - WARM_UP_S < seconds

    offered = sum(map(counts, client.sent)) / seconds
    if abs(offered / OFFERED_PER_S - 1) > TOLERANCE:
        raise server.fault(f"was offered {offered:,.0f} requests/s, not {OFFERED_PER_S:,}: the "
                           "client's CPU is too slow or too busy")
    times_ms = [took_s * 1000 for moment, took_s in client.answered if counts(moment)]
    if len(times_ms) < 2:
        raise server.fault("answered next to nothing with 200")
    return {ANSWERED: len(times_ms) / seconds, P99: quantiles(times_ms, n=100)[-1],
            OFFERED: offered, SHED: sum(map(counts, client.shed)) / seconds,
            CPU: cpu_s * 1e6 / len(client.sent), ERRORS: client.errors}
