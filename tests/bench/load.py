"""Puts a server under wrk's or h2load's load, and reads the result."""
import contextlib
import math
import re
import signal
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

from processes import cpu_seconds
from server import PATIENCE_S, Server
from setting import Setting, pinned

MILLISECONDS_IN = {"us": 0.001, "ms": 1, "s": 1000, "m": 60000}
WRK_PACKAGES = {"wrk": "wrk", "taskset": "util-linux"}
TIMEOUT_S = 10  # wrk counts a slower reply as an error, and leaves it out of the percentiles


@dataclass(frozen=True)
class Load:
    requests: int
    requests_per_s: float
    p50_ms: float
    p99_ms: float
    cpu_us_per_request: float
    socket_errors: int
    non_2xx: int  # as wrk counts them: a status of 400 or more


@dataclass(frozen=True)
class Clients:
    """A wrk that is running."""
    server: Server
    process: subprocess.Popen[str]
    seconds: int
    cpu_before_s: float

    def wait(self) -> Load:
        report, _ = self.process.communicate(timeout=self.seconds + PATIENCE_S)
        self.server.check_running()
        return parse(self.server, report, cpu_seconds(self.server.process.pid) - self.cpu_before_s)

    def interrupt(self) -> Load:
        self.process.send_signal(signal.SIGINT)  # on which wrk reports what it has
        return self.wait()


@contextlib.contextmanager
def clients(server: Server, path: str, connections: int, seconds: int,
            setting: Setting) -> Iterator[Clients]:
    command = pinned(setting.client_cpu, "wrk", "--latency", "-t1", f"-c{connections}",
                     f"-d{seconds}s", f"--timeout={TIMEOUT_S}s", server.url(path))
    server.check_running()
    cpu_before_s = cpu_seconds(server.process.pid)
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield Clients(server, process, seconds, cpu_before_s)
        finally:
            process.kill()


def measure(server: Server, path: str, connections: int, seconds: int, setting: Setting) -> Load:
    with clients(server, path, connections, seconds, setting) as wrk:
        return wrk.wait()


def parse(server: Server, report: str, cpu_used_s: float) -> Load:
    requests = re.search(r"\b([1-9]\d*) requests in", report)
    rate = re.search(r"Requests/sec: +([\d.]+)", report)
    p50 = re.search(r" 50% +([\d.]+)([a-z]+)", report)
    p99 = re.search(r" 99% +([\d.]+)([a-z]+)", report)
    if not (requests and rate and p50 and p99):
        raise server.fault(f"gave wrk no result:\n{report}")
    # wrk prints these two lines only when they are not zero.
    socket_errors = re.search(r"Socket errors:(.*)", report)
    non_2xx = re.search(r"Non-2xx or 3xx responses: (\d+)", report)
    return Load(
        requests=int(requests[1]),
        requests_per_s=float(rate[1]),
        p50_ms=float(p50[1]) * MILLISECONDS_IN[p50[2]],
        p99_ms=float(p99[1]) * MILLISECONDS_IN[p99[2]],
        cpu_us_per_request=cpu_used_s * 1e6 / int(requests[1]),
        socket_errors=sum(map(int, re.findall(r"\d+", socket_errors[1]))) if socket_errors else 0,
        non_2xx=int(non_2xx[1]) if non_2xx else 0)


def measure_http2(server: Server, path: str, connections: int, streams: int,
                  setting: Setting) -> Load:
    """For a second. h2load gives no percentiles."""
    cpu_before_s = cpu_seconds(server.process.pid)
    report = server.command(*pinned(setting.client_cpu, "h2load", f"-c{connections}",
                                    f"-m{streams}", "--duration=1", server.url(path)))
    counts = re.search(r"(?s)protocol: h2.* ([\d.]+) req/s.* ([1-9]\d*) succeeded, (\d+) failed, "
                       r"(\d+) errored", report)
    if not counts:
        raise server.fault(f"gave h2load no result:\n{report}")
    requests = int(counts[2])
    return Load(
        requests=requests, requests_per_s=float(counts[1]), p50_ms=math.nan, p99_ms=math.nan,
        cpu_us_per_request=(cpu_seconds(server.process.pid) - cpu_before_s) * 1e6 / requests,
        socket_errors=int(counts[4]), non_2xx=int(counts[3]) - int(counts[4]))
