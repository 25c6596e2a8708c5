"""Overloads a real server on loopback for a minute, and saves Chromium's picture of its dashboard.
The one argument is the PNG file to write."""
import contextlib
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

from browser import Browser, element
from client import Client
from harness import Server, at, bundled, compile_module, pool, program

WIDTH = 1280
MOST_IN_FLIGHT = 200

# The dashboard shows the machine's name and the RuntimeDir, so the server runs in namespaces that
# give it a name and a /var/opt of its own.
NAMESPACES = ["--user", "--map-root-user", "--uts", "--mount", "sh", "-c",
              'hostname web-1.example.com && mount -t tmpfs tmpfs /var/opt && exec "$@"', "sh"]

MODULE = """
#include <unistd.h>

static int query(eg_request *req) {
    long long ms = 0;
    int error = eg_integer(req, "ms", 0, 60000, &ms);
    usleep(ms * 1000);
    return error ? error : eg_text(req, 200, "done");
}

static int init(eg_mount *mount) {
    return eg_route(mount, "GET /home", query) || eg_route(mount, "GET /api/search", query) ||
           eg_route(mount, "GET /api/export", query);
}

EG_MODULE(shop, .init = init);
"""
CONFIG = ("RuntimeDir /var/opt/eagerd\nLoadModule shop mod_shop.so\n" + bundled("status")
          + pool("db", MaxThreads=16, MaxQueueSize=48, StuckThreshold="10s")
          + at("/", "SetHandler shop") + at("/api", "Executor db")
          + at("/server-status", "SetHandler status"))


class Load:
    """Sends about 200 requests a second, whether or not the earlier ones have been answered."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.random = random.Random(1)
        self.idle: list[Client] = []
        self.waiting: list[Client] = []

    def send(self, path: str, ms: float) -> None:
        for client in [client for client in self.waiting if client.has_news()]:
            client.response()
            self.waiting.remove(client)
            self.idle.append(client)
        if len(self.waiting) < MOST_IN_FLIGHT:
            client = self.idle.pop() if self.idle else self.server.connect()
            self.waiting.append(client.start(f"{path}?ms={ms:.0f}"))

    def run(self, seconds: float, search_ms: float) -> None:
        due = time.monotonic()
        end = due + seconds
        while (due := due + self.random.expovariate(200)) < end:
            time.sleep(max(0, due - time.monotonic()))
            path, ms = self.random.choices([("/home", 2), ("/api/search", search_ms)], [3, 2])[0]
            self.send(path, ms * self.random.lognormvariate(0, 0.5))


def overload(server: Server) -> None:
    """A healthy start and a reload. Then the database slows down, and two exports hang."""
    load = Load(server)
    load.run(20, search_ms=30)
    server.process.send_signal(signal.SIGHUP)
    load.run(10, search_ms=30)
    for _ in range(2):
        load.send("/api/export", 40000)  # ends soon after the picture, so the server can stop
    load.run(32, search_ms=350)


def take_picture(folder: Path, picture: Path) -> None:
    with contextlib.ExitStack() as cleanup:
        server = Server(folder / "server", CONFIG, probe=False)
        cleanup.callback(server.finish)
        compile_module(server.folder / "mod_shop.so", MODULE)
        server.start(prefix=[program("unshare"), *NAMESPACES])
        browser = cleanup.enter_context(contextlib.closing(Browser(folder / "chromium"))).start()
        browser.emulate(WIDTH, 1000)
        browser.call("Emulation.setScrollbarsHidden", hidden=True)
        browser.call("Emulation.setTimezoneOverride", timezoneId="UTC")
        browser.visit(f"{server.url}/server-status")
        overload(server)
        assert "overloaded" in browser.text("#troubles"), "the dashboard shows no overload"
        bottom = browser.evaluate(f"{element('#detail')}.getBoundingClientRect().bottom")
        browser.emulate(WIDTH, round(bottom) + 8)
        browser.screenshot(picture)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server is stopped
    with tempfile.TemporaryDirectory(prefix="eagerd-picture-") as scratch:
        take_picture(Path(scratch), Path(sys.argv[1]))
    print(f"Wrote {sys.argv[1]}")
