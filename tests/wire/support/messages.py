"""Ways to build and send a request, and to check how its connection ends."""
import random

from client import Client, request_bytes

CHUNKED = {"Transfer-Encoding": "chunked"}
CONTINUE = {"Expect": "100-continue"}


def noise(size):
    return random.Random(size).randbytes(size)


def counting(size):
    """What the probe's /bytes sends."""
    return (bytes(range(251)) * (size // 251 + 1))[:size]


def chunks(body, size=50000):
    pieces = [body[at:at + size] for at in range(0, len(body), size)] + [b""]
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces)


def upload_head(size, target="/echo", headers=None):
    return request_bytes("POST", target, headers={"Content-Length": size, **(headers or {})})


def whole(client, data):
    return client.send(data)


def byte_by_byte(client, data):
    """The server must have one loop, which then reads each byte on its own.

    That loop answers `OPTIONS *` itself. The first answer may come from the poll that reports the
    byte; the second comes from a later one, so the byte has been read."""
    with Client(client.socket.getpeername()[1]) as pacer:
        for byte in data:
            client.send(bytes([byte]))
            pacer.request("*", "OPTIONS")
            pacer.request("*", "OPTIONS")
    return client


def last_response(client, **options):
    """A response that announces the close, and is followed by nothing else. In HTTP/2 each is the
    last of its stream."""
    response = client.response(**options)
    if not client.is_multiplexed:
        assert response.headers.get("connection") == "close", response
        assert client.rest() == b""
    return response
