"""Stand-ins on loopback for the chat services, and a real mail server. Each stand-in refuses what
its service is documented to refuse, with the same code, and shares nothing with mod_notify."""
import asyncio
import base64
import email
import email.policy
import hmac
import json
import logging
import os
import socket
import ssl
import threading
import time
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from aiosmtpd.smtp import SMTP, AuthResult

from certificates import AUTHORITY, Signed
from client import PATIENCE
from harness import BUNDLED_MODULES, wait_until

MODULE = BUNDLED_MODULES / "mod_notify.so"
LOAD = f'LoadModule notify "{MODULE}"\n'
NEEDS_MODULE = pytest.mark.skipif(
    not MODULE.exists(), reason="mod_notify was not built: it needs libcurl and OpenSSL")
# libcurl takes an empty variable for one that is not set.
NO_PROXIES = {name: "" for name in os.environ if name.lower().endswith("_proxy")}
# This leads to loopback too (RFC 6761), but mod_notify treats it as another machine.
ELSEWHERE = "elsewhere.localhost"


def trial(server, *names):
    """What `eagerctl alarm-test` says of each line."""
    result = server.control("alarm-test", "--json", *names)
    outcomes = json.loads(result.stdout)["notifiers"]
    assert result.returncode == (0 if all(line["ok"] for line in outcomes.values()) else 1)
    return outcomes


class Certificate(Signed):
    """Signed by itself, so its file is also the authority to trust."""

    def __init__(self, folder, names=f"IP:127.0.0.1,DNS:{ELSEWHERE}"):
        super().__init__("receiver", None, f"{AUTHORITY}\nsubjectAltName={names}", folder=folder)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(self.path, self.key)


# ---- HTTP ----

def dingtalk_signature(secret, milliseconds):
    return base64.b64encode(
        hmac.digest(secret.encode(), f"{milliseconds}\n{secret}".encode(), "sha256")).decode()


def lark_signature(secret, seconds):
    return base64.b64encode(hmac.digest(f"{seconds}\n{secret}".encode(), b"", "sha256")).decode()


def is_recent(seconds):
    return abs(time.time() - seconds) < 3600


@dataclass
class Post:
    target: str
    headers: dict
    body: bytes
    time: float = field(default_factory=time.monotonic)

    @property
    def json(self):
        return json.loads(self.body.decode("utf-8"))

    @property
    def query(self):
        pairs = parse_qsl(urlsplit(self.target).query)
        assert len(pairs) == len(dict(pairs)), "a parameter is repeated"
        return dict(pairs)


class Handler(BaseHTTPRequestHandler):
    timeout = PATIENCE

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply, *headers = self.server.receiver.take(Post(self.path, self.headers, body))
        reply = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        for name, value in [("Content-Length", len(reply)), *headers]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_CONNECT = do_POST

    def log_message(self, *arguments):
        pass


class Listener(ThreadingHTTPServer):
    def server_bind(self):  # the inherited one looks its own name up
        self.socket.bind(self.server_address)

    def handle_error(self, request, address):  # a sender that has given up, or has refused TLS
        pass


class Receiver:
    """`posts` is all that has come, and `accepted` what was in order. The `replies`, each a status,
    a body and any headers, are given first. While `is_open` is clear, no post is answered.
    A post that holds the bytes `banned` gets the reply `objection`."""
    banned = None

    def __init__(self, certificate=None, signed=True):
        self.token = uuid.uuid4().hex
        self.secret = f"SEC{uuid.uuid4().hex}" if signed and self.signs else None
        self.posts, self.accepted, self.replies = [], [], []
        self.is_open = threading.Event()
        self.is_open.set()
        self.listener = Listener(("127.0.0.1", 0), Handler)
        self.listener.receiver = self
        if certificate:
            self.listener.socket = certificate.context.wrap_socket(
                self.listener.socket, server_side=True, do_handshake_on_connect=False)
        port = self.listener.socket.getsockname()[1]
        self.origin = f"{'https' if certificate else 'http'}://127.0.0.1:{port}"
        self.url = self.origin + self.path.format(self.token)
        self.thread = threading.Thread(target=self.listener.serve_forever, args=[0.01])
        self.thread.start()

    def close(self):
        self.is_open.set()
        self.listener.shutdown()
        self.listener.server_close()
        self.thread.join()

    def line(self, name, folder, options=""):
        """Writes the secrets into that ServerRoot, and returns a Notify line that reads them."""
        for option, value in (("url", self.url), ("secret", self.secret)):
            if value:
                (folder / f"{name}.{option}").write_text(value + "\n")
                options += f" {option}=file:{name}.{option}"
        return f"Notify {name} {self.type} {options}\n"

    def take(self, post):
        self.posts.append(post)
        self.is_open.wait()
        if self.replies:
            return self.replies.pop(0)
        try:
            assert post.headers["Content-Type"] == "application/json"
            assert self.text(post).strip()
            is_banned = self.banned and self.banned in post.body
            refusal = self.objection if is_banned else self.refusal(post)
        except (AssertionError, LookupError, TypeError, ValueError) as error:
            return 400, {"error": f"malformed: {error!r}"}
        if not refusal:
            self.accepted.append(post)
        return refusal or (200, self.success)

    def wait(self, words=""):
        """Waits for an accepted post with those words in its text, and returns it."""
        return wait_until(lambda: next((post for post in self.accepted if words in self.text(post)),
                                       None), f"a message with {words!r}")


class DingTalk(Receiver):
    type, path, signs, limit = "dingtalk", "/robot/send?access_token={}", True, 20000
    per_minute = 20
    success = {"errcode": 0, "errmsg": "ok"}
    throttled = {"errcode": 410100, "errmsg": "send too fast"}
    objection = 200, {"errcode": 430102, "errmsg": "含有不合适的文本"}

    def text(self, post):
        assert post.json["msgtype"] == "text"
        return post.json["text"]["content"]

    def size(self, post):
        return len(post.body)

    def refusal(self, post):
        query = post.query
        if query["access_token"] != self.token:
            return 200, {"errcode": 300001, "errmsg": "token is not exist"}
        if self.secret and not (is_recent(int(query.get("timestamp", 0)) / 1000) and
                                query["sign"] == dingtalk_signature(self.secret,
                                                                    query["timestamp"])):
            return 200, {"errcode": 310000, "errmsg": "sign not match"}
        if self.size(post) > self.limit:
            return 200, {"errcode": 460101, "errmsg": "message too long"}


class WeCom(Receiver):
    type, path, signs, limit = "wecom", "/cgi-bin/webhook/send?key={}", False, 2048
    per_minute = 20
    success = DingTalk.success
    throttled = {"errcode": 45009, "errmsg": "api freq out of limit"}
    objection = 200, {"errcode": 40058, "errmsg": "invalid request parameter"}
    text = DingTalk.text

    def size(self, post):
        return len(self.text(post).encode())

    def refusal(self, post):
        if post.query != {"key": self.token}:
            return 200, {"errcode": 93000, "errmsg": "invalid webhook url"}
        if self.size(post) > self.limit:
            return 200, {"errcode": 40058, "errmsg": "text.content exceed max length 2048"}


class Lark(Receiver):
    type, path, signs, limit = "lark", "/open-apis/bot/v2/hook/{}", True, 20000
    per_minute = 100
    success = {"code": 0, "msg": "success", "data": {}}
    throttled = {"code": 11232, "msg": "frequency limited"}
    objection = 200, {"code": 11246, "msg": "there is an invalid user resource in your card"}
    size = DingTalk.size

    def text(self, post):
        assert post.json["msg_type"] == "interactive"
        card = post.json["card"]
        assert card["header"]["title"]["content"] and card["elements"][0]["tag"] == "div"
        assert card["header"]["title"]["tag"] == card["elements"][0]["text"]["tag"] == "plain_text"
        return card["elements"][0]["text"]["content"]

    def refusal(self, post):
        stamp = post.json.get("timestamp", "0")
        if post.target != self.path.format(self.token):
            return 200, {"code": 19001, "msg": "incoming webhook access token invalid"}
        if not isinstance(stamp, str) or self.size(post) > self.limit:
            return 400, {"code": 9499, "msg": "Bad Request"}
        if self.secret and not (is_recent(int(stamp))
                                and post.json["sign"] == lark_signature(self.secret, stamp)):
            return 200, {"code": 19021, "msg": "sign match fail"}


class Slack(Receiver):
    type, path, signs, limit = "webhook", "/services/T0/B0/{}", False, 40000
    per_minute = 60
    success = b"ok"
    throttled = {"ok": False, "error": "ratelimited"}
    objection = 400, b"invalid_payload"
    size = WeCom.size

    def text(self, post):
        return post.json["text"]

    def refusal(self, post):
        if not post.target.endswith(self.path.format(self.token)):  # a proxy is sent the whole URL
            return 403, b"invalid_token"
        if self.size(post) > self.limit:  # which Slack itself would cut without a word
            return 400, b"msg_too_long"


# ---- Mail ----

class Mailbox:
    """aiosmtpd. With a certificate it insists on STARTTLS or, if `smtps`, begins with TLS. With a
    password it insists on a login as "eagerd", which it takes in the clear too."""

    def __init__(self, certificate=None, smtps=False, password=None):
        logging.getLogger("mail.log").disabled = True
        self.password = password
        self.envelopes, self.logins = [], []  # a login is whether it came under TLS
        self.closed_addresses, self.data_replies = set(), []
        self.answers_quit = True
        starttls = certificate.context if certificate and not smtps else None
        self.loop = asyncio.new_event_loop()
        listener = socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        self.url = f"{'smtps' if smtps else 'smtp'}://127.0.0.1:{self.port}"
        self.sessions = []

        def begin():
            self.sessions.append(SMTP(
                self, hostname="mailbox", loop=self.loop, tls_context=starttls,
                require_starttls=bool(starttls), authenticator=self.log_in, auth_require_tls=False))
            return self.sessions[-1]

        self.listener = self.loop.run_until_complete(self.loop.create_server(
            begin, sock=listener, ssl=certificate.context if smtps else None))
        self.thread = threading.Thread(target=self.loop.run_forever)
        self.thread.start()

    def close(self):
        async def end():
            self.listener.close()
            for session in self.sessions:
                if session.transport:
                    session.transport.abort()
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(end(), self.loop).result(PATIENCE)
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()

    def log_in(self, server, session, envelope, mechanism, given):
        self.logins.append(server.transport.get_extra_info("ssl_object") is not None)
        if (given.login, given.password.decode()) == (b"eagerd", self.password):
            return AuthResult(success=True)
        return AuthResult(success=False, handled=False,
                          message=f"535 {base64.b64encode(given.password).decode()} is wrong")

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.password and not session.authenticated:
            return "530 5.7.0 log in first"
        if address in self.closed_addresses:
            return "550 5.1.1 no such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        return self.data_replies.pop(0) if self.data_replies else "250 queued"

    async def handle_QUIT(self, server, session, envelope):
        if not self.answers_quit:
            await asyncio.Event().wait()
        return "221 bye"

    def wait(self, count=1):
        """Waits for that many mails, and returns the last of them, which must be well formed."""
        wait_until(lambda: len(self.envelopes) >= count, "mail")
        raw = self.envelopes[count - 1].original_content
        assert all(len(line) <= 78 and line.decode("ascii").isprintable()
                   for line in raw.split(b"\r\n")), raw
        mail = email.message_from_bytes(raw, policy=email.policy.strict)
        assert not any(header.defects for header in mail.values())
        return mail
