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

from pages import Page
from processes import cpu_seconds, tree
from setting import PATIENCE_S, BenchError, Setting, output_of, pinned

if TYPE_CHECKING:
    import ssl

QUIET_S, QUIET_SHARE, MOST_SETTLING_S = 0.01, 0.1, 2
SETTINGS_ACK = b"\0\0\0\4\1\0\0\0\0"

# Writes a server's config into a folder, for a port, and returns its foreground command.
Recipe = Callable[[Setting, Path, int], list[str]]


def program_of(name: str) -> str:
    """A server's name is its program's, and after a comma what sets it apart."""
    return name.partition(",")[0]


def request_for(path: str, *headers: str) -> bytes:
    return Page(path, b"", headers).request()


def http2_request_for(path: str) -> bytes:
    """The preface, SETTINGS, and on stream 1 a GET from HPACK's static table."""
    block = b"\x82\x87\x01\x09127.0.0.1\x04%c%s" % (len(path), path.encode())
    return (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"
            + b"\0\0%c\1\5\0\0\0\1%s" % (len(block), block))


def read_to_end(client: socket.socket) -> bytes:
    return b"".join(iter(lambda: client.recv(65536), b""))


@functools.cache
def trusting(certificate: Path, protocol: str) -> "ssl.SSLContext":
    import ssl  # imported late: sharing OpenSSL with a server lowers its PSS
    context = ssl.create_default_context(cafile=certificate)
    context.set_alpn_protocols([protocol])
    return context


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

    def connect(self, http2: bool = False) -> socket.socket:
        client = socket.create_connection(("127.0.0.1", self.port), PATIENCE_S)
        if not self.certificate:
            return client
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        context = trusting(self.certificate, "h2" if http2 else "http/1.1")
        return context.wrap_socket(client, server_hostname="127.0.0.1")

    @contextlib.contextmanager
    def idle_connections(self, count: int, page: Page,
                         http2: bool = False) -> Iterator[list[socket.socket]]:
        """Each has had its reply before the next is opened, so only one request is ever held."""
        with contextlib.ExitStack() as stack:
            clients = []
            for _ in range(count):
                clients.append(client := stack.enter_context(self.connect(http2)))
                client.sendall(http2_request_for(page.path) if http2 else page.request())
                reply = b""
                while page.body not in reply:
                    if not (more := client.recv(4096)):
                        raise self.fault(f"answered connection {len(clients)} with {reply!r}")
                    reply += more
                if http2:
                    client.sendall(SETTINGS_ACK)
            yield clients

    def get(self, path: str, form: str = "") -> bytes:
        """The body of a reply that must be a 200. With a form, the request is a POST."""
        headers = ["Content-Type: application/x-www-form-urlencoded"] if form else []
        with self.connect() as client:
            client.sendall(
                Page(path, b"", ("Connection: close", *headers), form.encode()).request())
            head, _, body = read_to_end(client).partition(b"\r\n\r\n")
        if not head.startswith(b"HTTP/1.1 200"):
            raise self.fault(f"answered {path} with {head[:200]!r}")
        return body

    def check_reply(self, page: Page) -> None:
        """The loads compare lengths alone. This compares the bytes, over HTTP/2 if there is TLS."""
        (upload := self.folder / "upload").write_bytes(page.upload)
        status = output_of(
            "curl", "-qsS", "--noproxy", "*", "-w%{http_code}", "-o", self.folder / "reply",
            *(f"-H{line}" for line in page.headers), *(["--compressed"] * page.is_gzipped),
            *(["--data-binary", f"@{upload}"] if page.upload else []),
            *(["--cacert", self.certificate] if self.certificate else []), self.url(page.path))
        reply = (self.folder / "reply").read_bytes()
        if (status, reply) != (str(page.status), page.body):
            raise self.fault(f"answered {page.path} with {status} and {reply[:200]!r}, not "
                             f"{page.status} and {page.body[:200]!r}")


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
            server.wait_for(server.is_listening, f"did not listen within {PATIENCE_S} s", 0.001)
            yield server
        finally:
            stop(process)
