"""Clients for TLS and HTTP/2. They never reconnect and never retry."""
import contextlib
import functools
import re
import socket
import ssl
import struct

import hpack

import certificates
from client import PATIENCE, Client, Response

usual_context = functools.cache(certificates.context)


@contextlib.contextmanager
def as_a_reset():
    """That is what an end without close_notify is to TLS."""
    try:
        yield
    except ssl.SSLError as error:
        if "EOF" not in str(error).upper():
            raise
        raise ConnectionResetError() from error


class TlsClient(Client):
    offers = ("http/1.1",)

    def __init__(self, port, name=None, context=None, session=None, **options):
        super().__init__(port, **options)
        if self.offers:
            self.socket = (context or usual_context(*self.offers)).wrap_socket(
                self.socket, server_hostname=name or "127.0.0.1", session=session,
                suppress_ragged_eofs=False)

    def send(self, data):
        with as_a_reset():
            return super().send(data)

    def _read_more(self):
        with as_a_reset():
            super()._read_more()

    def rest(self):
        with as_a_reset():
            return super().rest()

    def is_cut(self):
        try:
            return super().is_cut()
        except ConnectionResetError:
            return not self.unread

    def half_close(self):
        socket.socket.shutdown(self.socket, socket.SHUT_WR)

    def has_news(self):
        """A session ticket is none."""
        self.socket.setblocking(False)
        try:
            data = self.socket.recv(1 << 16)
            self.unread += data
        except (ssl.SSLWantReadError, BlockingIOError):
            return bool(self.unread)
        except OSError:
            pass
        finally:
            self.socket.settimeout(PATIENCE)
        return True


PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, PRIORITY, RST_STREAM, SETTINGS, _, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = range(
    10)
END_STREAM = ACK = 1
END_HEADERS = 4
NO_ERROR, PROTOCOL_ERROR, INTERNAL_ERROR, FLOW_CONTROL_ERROR = range(4)
REFUSED_STREAM, CANCEL, ENHANCE_YOUR_CALM = 7, 8, 11
MAX_CONCURRENT_STREAMS, INITIAL_WINDOW_SIZE = 3, 4
FRAME_BYTES, FIRST_WINDOW = 16384, 65535


def frame(kind, flags=0, stream=0, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


class StreamReset(ConnectionResetError):
    pass


class Unprocessed(ConnectionError):
    """The stream is above a GOAWAY's last, so it may be sent again."""


class Stream:
    """The server gets more window only as the body is read."""

    def __init__(self, session, number):
        self.session, self.number = session, number
        self.window = session.settings.get(INITIAL_WINDOW_SIZE, FIRST_WINDOW)
        self.heads, self.pieces = [], []
        self.has_ended, self.error = False, None

    def room(self):
        return min(self.window, self.session.window, FRAME_BYTES)

    def send(self, data, ends=False):
        """Waits for window. Once the server has reset the stream, the rest is dropped."""
        data = memoryview(data)
        while (data or ends) and self.error is None:
            while data and self.room() <= 0 and self.error is None:
                self.session.take_frame()
            piece, data = data[:self.room()], data[self.room():]
            self.window -= len(piece)
            self.session.window -= len(piece)
            self.session.write(frame(DATA, ends and not data, self.number, piece))
            ends &= bool(data)
        return self

    def reset(self, code=CANCEL):
        self.session.write(frame(RST_STREAM, 0, self.number, struct.pack(">I", code)))

    def wait(self, condition):
        while not condition():
            if self.error is not None:
                raise StreamReset(self.error)
            if self.session.goaways and self.session.goaways[-1][0] < self.number:
                raise Unprocessed()
            self.session.take_frame()

    def wait_for_reset(self):
        self.wait(lambda: self.error is not None)
        return self.error

    def chunk(self):
        """The next piece of the body; empty at its end."""
        self.wait(lambda: self.pieces or self.has_ended)
        piece = self.pieces.pop(0) if self.pieces else b""
        if piece and not self.has_ended:
            self.session.give_window(self.number, len(piece))
        return piece

    def response(self, to_head=False):
        self.wait(lambda: self.heads)
        (name, status), *fields = self.heads.pop(0)
        assert name == b":status" and all(
            name == name.lower() and value == value.strip() for name, value in fields), fields
        response = Response(b"\r\n".join([b"HTTP/1.1 %s " % status,
                                          *(b"%s: %s" % (name.title(), value)
                                            for name, value in fields)]))
        assert not {"connection", "transfer-encoding"} & set(response.headers)
        if not to_head and response.status != 100:
            response.body = b"".join(iter(self.chunk, b""))
            assert int(response.headers.get("content-length", len(response.body))) == len(
                response.body)
        return response


class Http2Client(TlsClient):
    """`open` starts a Stream. For the tests that run on every protocol it also acts as a Client:
    the HTTP/1.1 that it is given to send becomes a stream for each request."""
    offers, is_multiplexed = ("h2",), True

    def __init__(self, port, window=FIRST_WINDOW, **options):
        super().__init__(port, **options)
        self.encoder, self.decoder = hpack.Encoder(), hpack.Decoder(1 << 20)
        self.streams, self.settings, self.goaways, self.pings = {}, {}, [], []
        self.window, self.block, self.answers_pings = FIRST_WINDOW, b"", True
        self.unsent, self.body_left, self.awaited, self.reading = b"", 0, [], None
        self.write(PREFACE + frame(SETTINGS, 0, 0, struct.pack(">HI", INITIAL_WINDOW_SIZE, window))
                   + frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", 1 << 30)))
        while not self.settings:
            self.take_frame()

    def write(self, data):
        super().send(data)

    def write_if_open(self, data):
        with contextlib.suppress(ConnectionError):
            self.write(data)

    def give_window(self, number, size):
        self.write_if_open(frame(WINDOW_UPDATE, 0, number, struct.pack(">I", size)))

    def head(self, fields, ends=True):
        """A new Stream, and the frames that begin it."""
        stream = Stream(self, 2 * len(self.streams) + 1)
        self.streams[stream.number] = stream
        block = self.encoder.encode(fields, huffman=False)
        starts = range(0, len(block), FRAME_BYTES)
        return stream, b"".join(
            frame(CONTINUATION if at else HEADERS,
                  (ends and not at) | END_HEADERS * (at == starts[-1]), stream.number,
                  block[at:at + FRAME_BYTES]) for at in starts)

    def fields(self, target, method="GET", headers=None):
        lines = list(headers.items() if isinstance(headers, dict) else headers or [])
        host = next((value for name, value in lines if name.lower() == "host"), "test")
        return [(":method", method), (":scheme", "https"), (":authority", host), (":path", target),
                *((name.lower(), str(value)) for name, value in lines if name.lower() != "host")]

    def open(self, target, method="GET", body=None, headers=None, ends=True):
        stream, frames = self.head(self.fields(target, method, headers), ends and body is None)
        self.write(frames)
        return stream if body is None else stream.send(body, ends)

    def take_frame(self):
        size = int.from_bytes(self._take(3), "big")
        kind, flags, number = struct.unpack(">BBI", self._take(6))
        payload, stream = self._take(size), self.streams.get(number)
        if kind == DATA and payload:
            stream.pieces.append(payload)
        elif kind in (HEADERS, CONTINUATION):
            self.block += payload
            if flags & END_HEADERS:
                stream.heads.append(self.decoder.decode(self.block, raw=True))
                self.block = b""
        elif kind == RST_STREAM:
            stream.error = int.from_bytes(payload, "big")
        elif kind == SETTINGS and not flags & ACK:
            self.settings |= dict(struct.iter_unpack(">HI", payload))
            self.write_if_open(frame(SETTINGS, ACK))
        elif kind == PING:
            self.pings.append(payload)
            if self.answers_pings and not flags & ACK:
                self.write_if_open(frame(PING, ACK, 0, payload))
        elif kind == GOAWAY:
            self.goaways.append(struct.unpack(">II", payload[:8]))
        elif kind == WINDOW_UPDATE:
            (stream or self).window += int.from_bytes(payload, "big")
        if kind in (DATA, HEADERS) and flags & END_STREAM:
            stream.has_ended = True

    def sync(self):
        """Waits until the server has taken all that was sent so far."""
        mark = struct.pack(">Q", len(self.pings))
        self.write(frame(PING, 0, 0, mark))
        while mark not in self.pings:
            self.take_frame()

    def wait_for_close(self):
        """Returns the last GOAWAY's error code, or None."""
        with contextlib.suppress(ConnectionError):
            while True:
                self.take_frame()
        return self.goaways[-1][1] if self.goaways else None

    # ---- As a Client ----

    def send(self, data):
        self.unsent += data
        while self._send_some():
            pass
        return self

    def _send_some(self):
        """`body_left` is -1 between chunks."""
        if self.body_left == 0:
            head, found, rest = self.unsent.partition(b"\r\n\r\n")
            if found:
                self.unsent = rest
                self._send_head(*head.decode().split("\r\n"))
            return found
        if self.body_left > 0:
            piece, self.unsent = self.unsent[:self.body_left], self.unsent[self.body_left:]
            self.body_left -= len(piece)
            self.sending.send(piece, ends=not self.body_left and not self.is_chunked)
            self.body_left = self.body_left or -self.is_chunked
            return piece
        line = re.match(rb"(?:\r\n)?(?:0\r\n(?:.+\r\n)*\r\n|0*([1-9a-fA-F]\w*).*\r\n)", self.unsent)
        if line:
            self.unsent = self.unsent[line.end():]
            self.body_left = int(line[1] or b"0", 16)
            self.sending.send(b"", ends=not self.body_left)
        return line

    def _send_head(self, first, *lines):
        method, target, version = first.split(" ")
        assert version == "HTTP/1.1"
        fields = [(name.lower(), value.strip(" \t"))
                  for name, value in (line.split(":", 1) for line in lines)]
        self.is_chunked = "transfer-encoding" in dict(fields)
        self.body_left = -1 if self.is_chunked else int(dict(fields).get("content-length", 0))
        self.sending = self.open(target, method, ends=not self.body_left, headers=[
            field for field in fields if field[0] not in ("transfer-encoding", "connection")])
        self.awaited.append(self.sending)

    def response(self, to_head=False):
        self.reading = self.awaited[0]
        response = self.reading.response(to_head)
        if response.status != 100:
            self.awaited.pop(0)
        return response

    def chunk(self):
        return self.reading.chunk()

    def has_news(self):
        stream = self.awaited[0] if self.awaited else self.reading
        try:
            while super().has_news():
                self.take_frame()
        except OSError:
            return True
        return bool(stream and (stream.heads or stream.pieces or stream.error is not None))

    def is_cut(self):
        stream = self.awaited[0] if self.awaited else self.reading
        return stream.wait_for_reset() == INTERNAL_ERROR and not stream.heads + stream.pieces


class ClearHttp2Client(Http2Client):
    offers = ()


CLIENTS = {"http1": Client, "tls": TlsClient, "h2": Http2Client, "h2c": ClearHttp2Client}
