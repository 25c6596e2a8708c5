"""Times a reload, with and without connections to move."""
import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from control import eagerctl
from figures import Metric, Sample
from load import Load
from recipes import HELLO
from server import Server, read_to_end, request_for
from setting import SOURCE, Setting, output_of

RELOAD = Metric("ms", 1, combine=median)


def sample_config(setting: Setting, folder: Path, port: int) -> list[str]:
    config = folder / "eagerd.conf"
    config.write_text(f'Define EAGERD_MODULES "{setting.build}/modules/.libs"\n'
                      + (SOURCE / "conf/eagerd.conf").read_text().replace(":8080", f":{port}"))
    return [str(setting.build / "eagerd"), "-f", str(config)]


def wait_for(server: Server, condition: Callable[[], bool]) -> None:
    server.wait_for(condition, "did not finish its reload", pause_s=0.0005)


def has_one_child(server: Server) -> bool:
    pid = server.process.pid
    return len(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()) == 1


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


def reload(idle: int) -> Load:
    """With idle connections, the time runs until the old process has ended."""
    def measure(server: Server, _seconds: int) -> Sample:
        is_ours = server.name == "eagerd"
        if is_ours:  # it listens before it takes commands
            server.wait_for(lambda: b"is serving on" in (server.folder / "output").read_bytes(),
                            "did not finish its start")
        with server.idle_connections(idle, ("/example" if is_ours else "") + HELLO.path,
                                     HELLO.body):
            begun = time.monotonic()
            if is_ours:
                eagerctl(server, "reload")
            else:
                reload_nginx(server)
            took = time.monotonic() - begun
            wait_for(server, lambda: has_one_child(server))
            return {RELOAD: (time.monotonic() - begun if idle else took) * 1000}
    return measure
