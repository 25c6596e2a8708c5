"""Scrapes a server's metrics beside a measurement, as Prometheus would."""
import contextlib
import http.client
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from recipes import METRICS_PATH
from server import PATIENCE_S, Server
from setting import Setting

PERIOD_S = 1
EXPECTED = b'eagerd_executor_active{executor="default"}'


class Scraper:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.count = 0
        self.done = threading.Event()

    def scrape(self, connection: http.client.HTTPConnection) -> None:
        try:
            connection.request("GET", METRICS_PATH)
            response = connection.getresponse()
            body = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise self.server.fault(f"did not answer a scrape: {error}") from error
        if response.status != 200 or EXPECTED not in body:
            raise self.server.fault(f"answered a scrape with {response.status}: {body[:200]!r}")
        self.count += 1

    def run(self, cpu: int) -> None:
        os.sched_setaffinity(0, {cpu})  # of this thread alone
        began = time.monotonic()
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.port,
                                                           timeout=PATIENCE_S)) as connection:
            while not self.done.wait(began + self.count * PERIOD_S - time.monotonic()):
                self.scrape(connection)


@contextlib.contextmanager
def scraping(server: Server, setting: Setting) -> Iterator[Scraper]:
    """From the clients' CPU. A scrape that has failed raises its error when the block ends."""
    scraper = Scraper(server)
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(scraper.run, setting.client_cpu)
        try:
            yield scraper
        finally:
            scraper.done.set()
        outcome.result()
