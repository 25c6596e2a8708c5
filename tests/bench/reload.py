"""Times a reload, with and without idle connections."""
import contextlib
import multiprocessing
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median

from control import eagerctl
from figures import Metric, Sample
from load import Load
from pages import HELLO
from recipes import eagerd
from server import Server, read_to_end, request_for
from setting import SOURCE, Setting, output_of

RELOAD = Metric("ms", 1, combine=median)
RELOADS = 45
# So many handshakes can take longer than a connection may idle by default.
PATIENT = partial(eagerd, tls=True, more="KeepAliveTimeout 10m")


def sample_config(setting: Setting, folder: Path, port: int) -> list[str]:
    config = folder / "eagerd.conf"
    config.write_text(f'Define EAGERD_MODULES "{setting.build}/modules/.libs"\n'
                      + (SOURCE / "conf/eagerd.conf").read_text().replace(":8080", f":{port}"))
    return [str(setting.build / "eagerd"), "-f", str(config)]


def wait_for(server: Server, condition: Callable[[], bool]) -> None:
    server.wait_for(condition, "did not finish its reload", pause_s=0.0005)


def children(server: Server) -> int:
    pid = server.process.pid
    return len(Path(f"/proc/{pid}/task/{pid}/children").read_text().split())


def reload_nginx(server: Server) -> None:
    config, mark = server.folder / "nginx.conf", str(time.monotonic_ns())
    head, _, tail = config.read_text().partition("location = /hello")
    head = head.partition("location = /mark")[0]
    config.write_text(f"{head}location = /mark {{ return 200 {mark}; }} location = /hello{tail}")
    output_of("nginx", "-p", server.folder, "-c", config, "-e", "stderr", "-s", "reload")

    def has_changed() -> bool:
        # The old worker closes what it has taken.
        with server.connect() as client, contextlib.suppress(ConnectionError):
            client.sendall(request_for("/mark", "Connection: close"))
            return read_to_end(client).endswith(mark.encode())
        return False
    wait_for(server, has_changed)


def timed(server: Server) -> tuple[float, float]:
    """The milliseconds until the reload has taken effect, and until the old process has ended."""
    is_ours = server.name.startswith("eagerd")
    if is_ours:  # it listens before it takes commands
        server.wait_for(lambda: b"is serving on" in (server.folder / "output").read_bytes(),
                        "did not finish its start")
    at_rest, begun = children(server), time.monotonic()
    if is_ours:
        eagerctl(server, "reload")
    else:
        reload_nginx(server)
    took = time.monotonic() - begun
    wait_for(server, lambda: children(server) == at_rest)
    return took * 1000, (time.monotonic() - begun) * 1000


def alone(server: Server, _seconds: float) -> Sample:
    return {RELOAD: timed(server)[0]}


def hold(server: Server, count: int, parent: Connection) -> None:
    """Says when the connections are open, and when asked, how many of them still answer."""
    with server.idle_connections(count, HELLO) as clients:
        parent.send(None)
        parent.recv()
        answered = 0
        for client in clients:
            with contextlib.suppress(OSError):
                client.sendall(request_for(HELLO.path))
                answered += bool(client.recv(4096))
        parent.send(answered)


def beside_idle(count: int) -> Load:
    """Another process holds the connections, since they would slow the start of eagerctl here."""
    def measure(server: Server, _seconds: float) -> Sample:
        child, parent = multiprocessing.Pipe()
        holder = multiprocessing.get_context("fork").Process(
            target=hold, args=(server, count, parent), daemon=True)
        with parent:
            holder.start()
        try:
            child.recv()
            sample = {RELOAD: median(timed(server)[1] for _ in range(RELOADS))}
            child.send(None)
            if child.recv() != count:
                raise server.fault("has closed an idle connection in a reload")
            return sample
        except EOFError:
            raise server.fault(f"did not take {count} connections") from None
        finally:
            holder.kill()
            holder.join()

    return measure
