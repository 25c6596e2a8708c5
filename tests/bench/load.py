"""Puts a server under wrk's or h2load's load, and reads the result."""
import contextlib
import re
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from figures import BUSY, CPU, ERRORS, P50, P99, RATE, REQUESTS, Sample
from recipes import HELLO
from server import Server
from setting import HERE, PATIENCE_S, pinned

MICROSECONDS_IN = {"us": 1, "ms": 1e3, "s": 1e6, "m": 6e7}
TIMEOUT_S = 10  # wrk counts a slower reply as an error, and leaves it out of the percentiles
TLS_VERSION, CIPHER = "TLSv1.3", "TLS_AES_128_GCM_SHA256"

# Measures a server for about that many seconds.
Load = Callable[[Server, int], Sample]


@contextlib.contextmanager
def client(server: Server, seconds: float, *command: str) -> Iterator[subprocess.Popen[str]]:
    """It is killed if it takes much longer than that."""
    with subprocess.Popen(pinned(server.setting.client_cpus, *command), stdin=subprocess.DEVNULL,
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
class Wrk:
    """Connects anew for each measurement, which costs little with few plaintext connections."""
    path: str = HELLO.path
    connections: int = 64
    headers: tuple[str, ...] = ()
    depth: int = 1  # of the pipeline
    routes: int = 1  # to take in turn, by the number in the path

    def __call__(self, server: Server, seconds: int) -> Sample:
        with self.running(server, seconds) as finish:
            return finish(False)

    @contextlib.contextmanager
    def running(self, server: Server, seconds: int) -> Iterator[Callable[[bool], Sample]]:
        """Gives a function that waits for the result, or with True takes what there is."""
        script = ["-s", f"{HERE}/requests.lua", "--", str(self.depth), str(self.routes)]
        cpu_used_s = server.stopwatch()
        with client(server, seconds, "wrk", "--latency", "-t1", f"-c{self.connections}",
                    f"-d{seconds}s", f"--timeout={TIMEOUT_S}s",
                    *(f"-H{header}" for header in self.headers), server.url(self.path),
                    *(script if self.depth * self.routes > 1 else [])) as process:
            def finish(at_once: bool) -> Sample:
                if at_once:
                    process.send_signal(signal.SIGINT)
                report, _ = process.communicate()
                server.check_running()
                return parse_wrk(server, report, cpu_used_s())
            yield finish


def parse_wrk(server: Server, report: str, cpu_s: float) -> Sample:
    found = re.search(r"(?s) 50% +([\d.]+)([a-z]+).* 99% +([\d.]+)([a-z]+).*"
                      r"\s([1-9]\d*) requests in.*Requests/sec: +([\d.]+)", report)
    if not found:
        raise server.fault(f"gave wrk no result:\n{report}")
    # wrk prints these two lines only when they are not zero. To it, 3xx is no error.
    counts = " ".join(re.findall(r"(?:Socket errors|Non-2xx or 3xx responses):(.*)", report))
    errors = sum(map(int, re.findall(r"\d+", counts)))
    return {**throughput(int(found[5]), float(found[6]), cpu_s, errors),
            P50: float(found[1]) * MICROSECONDS_IN[found[2]],
            P99: float(found[3]) * MICROSECONDS_IN[found[4]] / 1000}


@dataclass(frozen=True)
class H2load:
    """Counts only after a warm-up on the same connections, which leaves out their opening."""
    path: str = HELLO.path
    connections: int = 64
    streams: int = 0  # of each HTTP/2 connection; with none it speaks HTTP/1.1
    warm_up_ms: int = 200

    def __call__(self, server: Server, seconds: int) -> Sample:
        with self.running(server, seconds, f"--duration={seconds}",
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

    def running(self, server: Server, seconds: int,
                *options: str) -> contextlib.AbstractContextManager[subprocess.Popen[str]]:
        return client(server, seconds, "h2load", f"-c{self.connections}",
                      f"-m{self.streams}" if self.streams else "--h1", f"--tls13-ciphers={CIPHER}",
                      *options, server.url(self.path))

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
