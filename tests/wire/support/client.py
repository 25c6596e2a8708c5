"""A client that sends exactly the bytes it is given, and reads responses strictly."""
import select
import socket
import struct

PATIENCE = 20  # seconds for anything that should happen; reached only when a test fails


class Response:
    def __init__(self, head):
        self.head = head
        first, *lines = head.decode("latin-1").split("\r\n")
        version, status, self.reason = first.split(" ", 2)
        assert version == "HTTP/1.1", head
        self.status = int(status)
        self.lines = [tuple(line.split(": ", 1)) for line in lines]
        self.headers = {name.lower(): value for name, value in self.lines}
        self.body = b""

    @property
    def text(self):
        return self.body.decode()

    def __repr__(self):
        return f"<{self.status} {self.headers} {self.body[:200]!r}>"


def request_bytes(method, target, body=None, headers=None):
    fields = {"Host": "test", **(headers or {})}
    if body is not None:
        fields["Content-Length"] = len(body)
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"{method} {target} HTTP/1.1\r\n{lines}\r\n".encode() + (body or b"")


class Client:
    """One connection. It never reconnects and never retries."""
    is_multiplexed = False

    def __init__(self, port, host="127.0.0.1", receive_buffer=None, source=None):
        self.socket = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        self.socket.settimeout(PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if receive_buffer:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        self.unread = bytearray()
        try:
            if source:
                self.socket.bind((source, 0))
            self.socket.connect((host, port))
        except OSError:
            self.socket.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.socket.close()

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def half_close(self):
        self.socket.shutdown(socket.SHUT_WR)

    def send(self, data):
        self.socket.sendall(data)
        return self

    def start(self, target, method="GET", body=None, headers=None):
        return self.send(request_bytes(method, target, body, headers))

    def request(self, target, method="GET", body=None, headers=None):
        return self.start(target, method, body, headers).response(to_head=method == "HEAD")

    def _read_more(self):
        data = self.socket.recv(1 << 20)
        if not data:
            raise ConnectionError(f"closed before a whole response: {bytes(self.unread[:200])}")
        self.unread += data

    def _take(self, size):
        while len(self.unread) < size:
            self._read_more()
        taken = bytes(self.unread[:size])
        del self.unread[:size]
        return taken

    def response(self, to_head=False):
        while (end := self.unread.find(b"\r\n\r\n")) < 0:
            self._read_more()
        response = Response(self._take(end + 4)[:-4])
        if not to_head and response.status not in (100, 204, 304):
            chunked = response.headers.get("transfer-encoding") == "chunked"
            response.body = (b"".join(iter(self.chunk, b"")) if chunked
                             else self._take(int(response.headers["content-length"])))
        return response

    def chunk(self):
        """The next chunk of a body; empty at its end."""
        while (end := self.unread.find(b"\r\n")) < 0:
            self._read_more()
        data = self._take(int(self._take(end + 2), 16))
        assert self._take(2) == b"\r\n"
        return data

    def has_news(self):
        """Whether bytes or a close have arrived, without waiting."""
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        return bool(self.unread or poller.poll(0))

    def rest(self):
        """All that comes until the server closes."""
        while data := self.socket.recv(1 << 20):
            self.unread += data
        return self._take(len(self.unread))

    def is_cut(self):
        """Whether the response ends here, unfinished."""
        return self.rest() == b""


class UnixClient(Client):
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        self.unread = bytearray()
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
