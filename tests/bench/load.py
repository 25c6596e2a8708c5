"""Puts a server under the load of client.c or of h2load, and reads the result."""
import contextlib
import json
import re
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO

import programs
from figures import BUSY, CLIENT_BUSY, CPU, ERRORS, P50, P99, RATE, REQUESTS, Sample
from pages import HELLO, Page
from server import Server
from setting import PATIENCE_S, pinned

TLS_VERSION, CIPHER = "TLSv1.3", "TLS_AES_128_GCM_SHA256"

# Measures a server for about that many seconds.
Load = Callable[[Server, float], Sample]


@contextlib.contextmanager
def client(server: Server, seconds: float, *command: str,
           stdin: IO[bytes] | int = subprocess.DEVNULL) -> Iterator[subprocess.Popen[str]]:
    """It is killed if it takes much longer than that."""
    with subprocess.Popen(pinned(server.setting.client_cpus, *command), stdin=stdin,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        watchdog = threading.Timer(seconds + PATIENCE_S, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def throughput(requests: int, rate: float, cpu_s: float, errors: int) -> Sample:
    return {REQUESTS: requests, RATE: rate, CPU: cpu_s * 1e6 / requests,
            BUSY: 100 * cpu_s * rate / requests, ERRORS: errors}


@dataclass(frozen=True)
class Client:
    """For plain HTTP/1.1. It connects anew for each measurement, which costs little."""
    pages: Sequence[Page] = (HELLO,)  # taken in turn
    connections: int = 64
    depth: int = 1  # of the pipeline
    closes: bool = False  # each request has a connection of its own
    sleeps: bool = False  # when it has nothing to do, since something else needs its CPU

    def __call__(self, server: Server, seconds: float) -> Sample:
        with self.running(server, seconds) as finish:
            return finish(False)

    def batch(self, page: Page) -> bytes:
        requests = page.with_headers(*["Connection: close"] * self.closes).request() * self.depth
        return b"%d %d %d %d %d\n%s" % (len(requests), self.depth, page.status, *page.sizes(),
                                        requests)

    @contextlib.contextmanager
    def running(self, server: Server, seconds: float) -> Iterator[Callable[[bool], Sample]]:
        """Gives a function that waits for the result, or with True takes what there is."""
        command = [programs.client(server.setting), server.port, self.connections, seconds,
                   "close" if self.closes else "keep", "sleep" if self.sleeps else "spin"]
        with tempfile.TemporaryFile() as plan:
            plan.writelines(map(self.batch, self.pages))
            plan.seek(0)
            cpu_used_s = server.stopwatch()
            with client(server, seconds, *map(str, command), stdin=plan) as process:
                def finish(at_once: bool) -> Sample:
                    if at_once:
                        process.send_signal(signal.SIGINT)
                    report, _ = process.communicate()
                    server.check_running()
                    return self.parse(server, report, cpu_used_s())
                yield finish

    def parse(self, server: Server, report: str, cpu_s: float) -> Sample:
        complaint, brace, rest = report.partition("{")
        if not brace or not (result := json.loads(brace + rest))["replies"]:
            raise server.fault(f"gave the client no result: {report}")
        print(complaint and f"{server.name}: {complaint}", end="", flush=True)
        replies, seconds = result["replies"], result["seconds"]
        busy = {} if self.sleeps else {CLIENT_BUSY: 100 - 100 * result["idle_seconds"] / seconds}
        return {**throughput(replies, replies / seconds, cpu_s, result["errors"]), **busy,
                P50: result["p50_us"], P99: result["p99_us"] / 1000}


@dataclass(frozen=True)
class H2load:
    """Counts only after a warm-up on the same connections, which leaves out their opening."""
    pages: Sequence[Page] = (HELLO,)  # taken in turn, all with the first one's headers and upload
    connections: int = 64
    streams: int = 0  # of each HTTP/2 connection; with none it speaks HTTP/1.1
    warm_up_ms: int = 200

    def __call__(self, server: Server, seconds: float) -> Sample:
        with self.running(server, seconds, f"--duration={seconds * 1000:.0f}ms",
                          f"--warm-up-time={self.warm_up_ms}ms") as process:
            report = read_until(server, process, "Main benchmark duration is started")
            cpu_used_s, began = server.stopwatch(), time.monotonic()
            report += read_until(server, process, "Main benchmark duration is over")
            cpu_s = cpu_used_s() * seconds / (time.monotonic() - began)
            report += read_until(server, process, "status codes:")
        requests, errors = self.parse(server, report)
        return throughput(requests, requests / seconds, cpu_s, errors)

    def send(self, server: Server, requests: int) -> None:
        """Exactly that many, which must all succeed."""
        with self.running(server, 0, f"-n{requests}") as process:
            report = read_until(server, process, "status codes:")
        if self.parse(server, report) != (requests, 0):
            raise server.fault(f"did not answer all of {requests} requests:\n{report}")

    def running(self, server: Server, seconds: float,
                *options: str) -> contextlib.AbstractContextManager[subprocess.Popen[str]]:
        first, upload = self.pages[0], server.folder / "upload"
        upload.write_bytes(first.upload)
        return client(server, seconds, "h2load", f"-c{self.connections}",
                      f"-m{self.streams}" if self.streams else "--h1", f"--tls13-ciphers={CIPHER}",
                      *(f"-H{line.replace('Host:', ':authority:')}" for line in first.headers),
                      *([f"--data={upload}"] if first.upload else []), *options,
                      *(server.url(page.path) for page in self.pages))

    def parse(self, server: Server, report: str) -> tuple[int, int]:
        """The requests that succeeded, and those that failed."""
        expected = [f"Application protocol: {'h2' if self.streams else 'http/1.1'}"]
        if server.certificate:
            expected += [f"TLS Protocol: {TLS_VERSION}", f"Cipher: {CIPHER}"]
        counts = re.search(r" ([1-9]\d*) succeeded, (\d+) failed", report)
        if not counts or not set(expected) <= set(report.splitlines()):
            raise server.fault(f"gave h2load no result with {expected}:\n{report}")
        return int(counts[1]), int(counts[2])


def read_until(server: Server, process: subprocess.Popen[str], start: str) -> str:
    text = ""
    for line in process.stdout or []:
        text += line
        if line.startswith(start):
            return text
    raise server.fault(f"made h2load end before \"{start}\":\n{text[-1000:]}")
