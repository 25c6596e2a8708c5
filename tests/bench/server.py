"""Runs one server under measurement: on loopback, pinned to its CPUs, and always stopped again."""
import contextlib
import functools
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from processes import cpu_seconds, tree
from setting import PATIENCE_S, BenchError, Setting, pinned

if TYPE_CHECKING:
    import ssl

QUIET_S, QUIET_SHARE, MOST_SETTLING_S = 0.01, 0.1, 2

# Writes a server's config into a folder, for a port, and returns its foreground command.
Recipe = Callable[[Setting, Path, int], list[str]]


def request_for(path: str, *headers: str) -> bytes:
    return "\r\n".join([f"GET {path} HTTP/1.1", "Host: 127.0.0.1", *headers, "", ""]).encode()


def read_to_end(client: socket.socket) -> bytes:
    return b"".join(iter(lambda: client.recv(65536), b""))


@functools.cache
def trusting(certificate: Path) -> "ssl.SSLContext":
    import ssl  # imported late: sharing OpenSSL with a server lowers its PSS
    return ssl.create_default_context(cafile=certificate)


@dataclass(frozen=True)
class Server:
    name: str
    recipe: Recipe
    setting: Setting
    port: int
    folder: Path
    process: subprocess.Popen[bytes]

    @property
    def certificate(self) -> Path | None:
        """A recipe leaves it in the folder if the server speaks TLS."""
        return next(self.folder.glob("certificate.pem"), None)

    def url(self, path: str) -> str:
        return f"{'https' if self.certificate else 'http'}://127.0.0.1:{self.port}{path}"

    def fault(self, what: str) -> BenchError:
        log = (self.folder / "output").read_text(errors="replace").splitlines()
        return BenchError("\n".join([f"{self.name} {what}", *log[-10:]]))

    def check_running(self) -> None:
        if self.process.poll() is not None:
            raise self.fault(f"has ended with status {self.process.returncode}")

    def wait_for(self, condition: Callable[[], bool], failure: str, pause_s: float = 0.01,
                 patience_s: float = PATIENCE_S) -> None:
        deadline = time.monotonic() + patience_s
        while not condition():
            self.check_running()
            if time.monotonic() > deadline:
                raise self.fault(failure)
            time.sleep(pause_s)

    def stopwatch(self) -> Callable[[], float]:
        """Gives the seconds of CPU time that the server has used since this call."""
        self.check_running()
        pids = tree(self.process.pid)
        before_s = cpu_seconds(pids)
        return lambda: cpu_seconds(pids) - before_s

    def settle(self) -> None:
        """Waits while the server closes connections or compiles, which would slow the next one."""
        deadline = time.monotonic() + MOST_SETTLING_S
        while time.monotonic() < deadline:
            used_s = self.stopwatch()
            time.sleep(QUIET_S)
            if used_s() < QUIET_SHARE * QUIET_S:
                return

    def is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def connect(self) -> socket.socket:
        client = socket.create_connection(("127.0.0.1", self.port), PATIENCE_S)
        if not self.certificate:
            return client
        return trusting(self.certificate).wrap_socket(client, server_hostname="127.0.0.1")

    @contextlib.contextmanager
    def idle_connections(self, count: int, path: str, body: bytes) -> Iterator[list[socket.socket]]:
        """Each has had its reply before the next is opened, so only one request is ever held."""
        with contextlib.ExitStack() as stack:
            clients = []
            for _ in range(count):
                clients.append(client := stack.enter_context(self.connect()))
                client.sendall(request_for(path))
                reply = b""
                while not reply.endswith(body):
                    if not (more := client.recv(4096)):
                        raise self.fault(f"answered connection {len(clients)} with {reply!r}")
                    reply += more
            yield clients

    def get(self, path: str) -> bytes:
        """The body of a reply that must be a 200."""
        with self.connect() as client:
            client.sendall(request_for(path, "Connection: close"))
            head, _, body = read_to_end(client).partition(b"\r\n\r\n")
        if not head.startswith(b"HTTP/1.1 200"):
            raise self.fault(f"answered {path} with {head[:200]!r}")
        return body

    def check_reply(self, path: str, body: bytes) -> None:
        if (reply := self.get(path)) != body:
            raise self.fault(f"answered {path} with {reply[:200]!r}, not {body[:200]!r}")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(PATIENCE_S)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def running(name: str, recipe: Recipe, setting: Setting) -> Iterator[Server]:
    with tempfile.TemporaryDirectory(dir=setting.scratch) as path:
        folder, port = Path(path), free_port()
        command = pinned(setting.server_cpus, *recipe(setting, folder, port))
        with open(folder / "output", "wb") as output:
            process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output,
                                       stderr=output, start_new_session=True)
        try:
            server = Server(name, recipe, setting, port, folder, process)
            server.wait_for(server.is_listening, f"did not listen within {PATIENCE_S} s")
            yield server
        finally:
            stop(process)
