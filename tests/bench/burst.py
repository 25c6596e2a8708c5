"""The load of a burst that fits in the queue."""
import contextlib
import socket
import time

from control import default_executor, status
from figures import ERRORS, Metric, Sample
from load import Load
from pages import sleep
from probes import MOST_THREADS
from server import Server, read_to_end, request_for
from setting import PATIENCE_S

REQUESTS = 1000
PAGE = sleep(40)
LAST_ANSWER = Metric("ms to the last answer")


def is_answered(client: socket.socket, deadline: float) -> bool:
    """Reads to the end, which the request's `Connection: close` puts right after the reply."""
    client.settimeout(max(deadline - time.monotonic(), 0.001))
    try:
        reply = read_to_end(client)
    except OSError:
        return False
    return reply.startswith(b"HTTP/1.1 200 ") and reply.endswith(PAGE.body)


def burst(expected_threads: int) -> Load:
    def measure(server: Server, _seconds: float) -> Sample:
        with contextlib.ExitStack() as stack:
            clients = [stack.enter_context(server.connect()) for _ in range(REQUESTS)]
            server.wait_for(lambda: status(server)["connections"]["open"] >= REQUESTS,
                            f"did not accept {REQUESTS} connections")
            begun = time.monotonic()
            for client in clients:
                client.sendall(request_for(PAGE.path, "Connection: close"))
            answered = sum(is_answered(client, begun + PATIENCE_S) for client in clients)
            took_ms = (time.monotonic() - begun) * 1000
        if (threads := default_executor(server)["largest"]) != expected_threads:
            raise server.fault(f"had {threads} threads, not {expected_threads}")
        return {LAST_ANSWER: took_ms, MOST_THREADS: threads, ERRORS: REQUESTS - answered}
    return measure
