"""Runs one server under measurement: on loopback, pinned to a CPU, and always stopped again."""
import contextlib
import http.client
import os
import signal
import socket
import ssl
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from setting import BenchError, Setting, find_program, pinned

PATIENCE_S = 30

# Writes a server's config into a folder, for a port, and returns its foreground command.
Recipe = Callable[[Setting, Path, int], list[str]]


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    folder: Path
    process: subprocess.Popen[bytes]
    certificate: Path | None = None  # if it speaks TLS

    def url(self, path: str) -> str:
        return f"{'https' if self.certificate else 'http'}://127.0.0.1:{self.port}{path}"

    def fault(self, what: str) -> BenchError:
        log = (self.folder / "output").read_text(errors="replace")
        return BenchError(f"{self.name} {what}\n{log}".rstrip())

    def check_running(self) -> None:
        if self.process.poll() is not None:
            raise self.fault(f"has ended with status {self.process.returncode}")

    def wait_for(self, condition: Callable[[], bool], failure: str, pause_s: float = 0.01,
                 patience_s: float = PATIENCE_S) -> None:
        deadline = time.monotonic() + patience_s
        while not condition():
            if time.monotonic() > deadline:
                raise self.fault(failure)
            time.sleep(pause_s)

    def command(self, *words: str) -> str:
        """Runs a program that controls this server, and returns its output."""
        result = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE_S)
        if result.returncode != 0:
            raise self.fault(f"failed `{' '.join(words)}`: {result.stderr}")
        return result.stdout

    @contextlib.contextmanager
    def connections(self, count: int) -> Iterator[list[socket.socket]]:
        address = ("127.0.0.1", self.port)
        with contextlib.ExitStack() as stack:
            yield [stack.enter_context(socket.create_connection(address, PATIENCE_S))
                   for _ in range(count)]

    def check_reply(self, path: str, body: bytes) -> None:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        if self.certificate:
            connection = http.client.HTTPSConnection(
                "127.0.0.1", self.port, timeout=PATIENCE_S,
                context=ssl.create_default_context(cafile=self.certificate))
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            reply = (response.status, response.read())
        except (OSError, http.client.HTTPException) as error:
            raise self.fault(f"did not answer {path}: {error}") from error
        finally:
            connection.close()
        if reply != (200, body):
            raise self.fault(f"answered {path} with {reply}, not {(200, body)}")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_until_listening(server: Server) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        server.check_running()
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", server.port)) == 0:
                return
        time.sleep(0.01)
    raise server.fault(f"did not listen within {PATIENCE_S} s")


def stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(PATIENCE_S)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def running(name: str, recipe: Recipe, setting: Setting, pin: bool = True,
            certificate: Path | None = None) -> Iterator[Server]:
    folder = Path(tempfile.mkdtemp(dir=setting.scratch))
    port = free_port()
    program, *arguments = recipe(setting, folder, port)
    command = [find_program(program) or program, *arguments]
    with open(folder / "output", "wb") as output:
        process = subprocess.Popen(pinned(setting.server_cpu, *command) if pin else command,
                                   stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                   start_new_session=True)
    try:
        server = Server(name, port, folder, process, certificate)
        wait_until_listening(server)
        yield server
    finally:
        stop(process)
