"""The requests that are sent, each with the reply that it must get."""
import base64
import random
from typing import NamedTuple

from setting import SOURCE

MIB = 2**20
USER, PASSWORD = "ann", "correct horse"


class Page(NamedTuple):
    path: str
    body: bytes  # of the reply, decompressed
    headers: tuple[str, ...] = ()
    upload: bytes = b""  # makes it a POST
    status: int = 200
    is_gzipped: bool = False

    def with_headers(self, *headers: str) -> "Page":
        return self._replace(headers=self.headers + headers)

    def request(self) -> bytes:
        """To the host 127.0.0.1, unless a header names another."""
        host = [] if any(line.startswith("Host:") for line in self.headers) else ["Host: 127.0.0.1"]
        length = [f"Content-Length: {len(self.upload)}"] if self.upload else []
        return "\r\n".join([f"{'POST' if self.upload else 'GET'} {self.path} HTTP/1.1", *host,
                            *self.headers, *length, "", ""]).encode() + self.upload

    def sizes(self) -> tuple[int, int]:
        """The least and the most bytes of the reply's body, as it is sent."""
        return (1, len(self.body) * 3 // 4) if self.is_gzipped else (len(self.body),) * 2


def sleep(ms: int) -> Page:
    return Page(f"/sleep?ms={ms}", f"Slept {ms} ms\n".encode())


def route(number: int) -> Page:
    return Page(f"/api/route{number}/World", HELLO.body)


def file(size: int) -> Page:
    return Page(f"/{size}.bin", random.Random(size).randbytes(size))


def download(size: int) -> Page:
    return Page(f"/bytes?size={size}", b"x" * size)


def upload(size: int, path: str = "/find") -> Page:
    """The handler must read all of the body to find the mark."""
    return Page(path, str(size - 1).encode(), ("Content-Type: application/octet-stream",),
                b"x" * (size - 1) + b"!")


def gzipped(page: Page) -> Page:
    return page.with_headers("Accept-Encoding: gzip")._replace(is_gzipped=True)


def with_password(page: Page) -> Page:
    pair = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
    return page.with_headers(f"Authorization: Basic {pair}")


HELLO = Page("/hello", b"Hello, World!")
# From 1K to 32K, with as many in each doubling, and in no order.
SMALL_FILES = random.Random(0).sample([file(round(1024 * 32**(step / 199))) for step in range(200)],
                                      200)
TEXT = Page("/text.html", (SOURCE / "include/eagerd.h").read_bytes()[:32768])
