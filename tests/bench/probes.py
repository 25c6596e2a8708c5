"""Loads that also look at the server: to prove that it did the work, or for more figures."""
import os
import select
import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from control import default_executor, refused
from figures import ERRORS, RATE, REQUESTS, Metric, Sample
from load import H2load, Load
from pages import HELLO, sleep
from processes import memory_bytes, threads_started, tree
from recipes import ACCESS_LOG, METRICS_PATH
from server import Server

IDLE_S = 1.5  # before an idle connection is weighed
LEAST_BUSY = 0.75  # of the threads that are meant to be

BYTES = Metric("bytes")
PSS, RSS = Metric("MiB PSS", 2), Metric("MiB RSS", 2)
SLEEPERS = Metric("threads in the handler")
MOST_THREADS = Metric("threads at most", combine=max)
STARTED = Metric("started per 1,000 requests")


def meanwhile(load: Load, delay_s: float, look: Callable[[Server], None]) -> Load:
    def look_later(server: Server) -> None:
        time.sleep(delay_s)
        look(server)

    def measure(server: Server, seconds: float) -> Sample:
        with ThreadPoolExecutor(1) as pool:
            looked = pool.submit(look_later, server)
            sample = load(server, seconds)
            looked.result()
        return sample
    return measure


def scrape(server: Server) -> None:
    if b'eagerd_executor_active{executor="default"}' not in server.get(METRICS_PATH):
        raise server.fault("left its executor out of a scrape")


def logged(load: Load) -> Load:
    """Each request must get its line. The log is then emptied, or it would grow by gigabytes."""
    def measure(server: Server, seconds: float) -> Sample:
        log = server.folder / ACCESS_LOG
        sample = load(server, seconds)
        server.wait_for(lambda: log.read_bytes().count(b'" 200 13 "http') >= sample[REQUESTS],
                        f"did not log all of {sample[REQUESTS]:,} requests", pause_s=0.1,
                        patience_s=3)
        os.truncate(log, 0)
        return sample
    return measure


def none_refused(load: Load) -> Load:
    """By eagerd's own count, which has the client's warm-up too."""
    def measure(server: Server, seconds: float) -> Sample:
        before = refused(server)
        sample = load(server, seconds)
        return {**sample, ERRORS: max(sample[ERRORS], refused(server) - before)}
    return measure


def busy_connections(count: int, warm_up_ms: int) -> Load:
    def check_accepted(server: Server) -> None:
        files = sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in tree(server.process.pid))
        if files < count:
            raise server.fault(f"had only {files:,} files open for {count:,} connections")
    load = H2load(connections=count, warm_up_ms=warm_up_ms)
    return meanwhile(load, warm_up_ms / 1000, check_accepted)


def busy_threads(count: int, sleep_ms: int) -> Load:
    """With as many clients again in the queue, no thread waits for a client's next request."""
    def measure(server: Server, seconds: float) -> Sample:
        sample = H2load([sleep(sleep_ms)], 2 * count, warm_up_ms=1500)(server, seconds)
        sleepers = sample[RATE] * sleep_ms / 1000  # Little's law
        if sleepers < LEAST_BUSY * count:
            raise server.fault(f"kept only {sleepers:,.0f} threads busy")
        return {**sample, SLEEPERS: sleepers}
    return none_refused(measure)


def counting_threads(load: Load) -> Load:
    def measure(server: Server, seconds: float) -> Sample:
        before = threads_started()
        sample = load(server, seconds)
        return {**sample, STARTED: (threads_started() - before) * 1000 / sample[REQUESTS],
                MOST_THREADS: default_executor(server)["largest"]}
    return measure


def resident(server: Server, _seconds: float) -> Sample:
    server.settle()
    return {PSS: memory_bytes(server.process.pid, "Pss") / 2**20,
            RSS: memory_bytes(server.process.pid, "Rss") / 2**20}


def has_ended(client: socket.socket) -> bool:
    """Data that waits, such as a frame of HTTP/2, is no end."""
    poller = select.poll()
    poller.register(client, select.POLLRDHUP)
    return bool(poller.poll(0))


def idle_bytes(count: int, http2: bool = False) -> Load:
    """The warm-up has one connection, since more would leave free memory for these to reuse."""
    def measure(server: Server, _seconds: float) -> Sample:
        H2load(connections=1, streams=int(http2)).send(server, 5000)
        server.settle()
        before = memory_bytes(server.process.pid, "Pss")
        with server.idle_connections(count, HELLO, http2) as clients:
            time.sleep(IDLE_S)
            growth = memory_bytes(server.process.pid, "Pss") - before
            return {BYTES: growth / count, ERRORS: sum(map(has_ended, clients))}
    return measure
