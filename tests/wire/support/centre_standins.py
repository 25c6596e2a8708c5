"""Stand-ins on loopback for Nacos and Apollo, of which no server is packaged. They follow the
documented protocols and share nothing with the modules. A malformed request fails the test."""
import base64
import contextlib
import hashlib
import hmac
import json
import re
import socket
import ssl
import threading
import time
import uuid
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, quote_plus, unquote, unquote_plus, urlsplit

from centre_servers import Centre, key_of
from receivers import Listener


def fields_of(text):
    pairs = parse_qsl(text, keep_blank_values=True, errors="strict")
    assert len(pairs) == len(dict(pairs)), "a parameter is repeated"
    return dict(pairs)


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return fields_of(urlsplit(self.target).query)

    @property
    def form(self):
        assert self.headers["Content-Type"].startswith("application/x-www-form-urlencoded")
        return fields_of(self.body.decode("ascii"))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        self.server.connections.append(self.request)
        super().setup()

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        status, reply, *headers = self.server.centre.take(request)
        if not isinstance(reply, str):
            reply = json.dumps(reply, ensure_ascii=False)
            headers.append(("Content-Type", "application/json"))
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        if status != 304:
            self.send_header("Content-Length", len(reply.encode()))
        self.end_headers()
        self.wfile.write(reply.encode())

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


def cut(connections):
    while connections:
        with contextlib.suppress(OSError):  # it has been closed already
            socket.socket.shutdown(connections.pop(), socket.SHUT_RDWR)


class StandIn(Centre):
    """`requests` is all that has come. `lock` guards all state, and wakes the polls being held:
    there are `holding` of those, and `lapsed` have ended with no news. The next `slips` reads of
    the key get a gateway's 404."""
    listener, slips = None, 0

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.lock = threading.Condition()
        self.requests, self.malformed = [], []
        self.holding = self.lapsed = 0

    def start(self):
        self.listener = Listener(("127.0.0.1", self.port), Handler, bind_and_activate=False)
        self.listener.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.listener.server_bind()
        self.listener.server_activate()
        self.listener.centre, self.listener.connections = self, []
        if self.certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate.path, key_of(self.certificate))
            if self.clients:
                context.load_verify_locations(self.clients.path)
                context.verify_mode = ssl.CERT_REQUIRED
            self.listener.socket = context.wrap_socket(self.listener.socket, server_side=True,
                                                       do_handshake_on_connect=False)
        self.thread = threading.Thread(target=self.listener.serve_forever, args=[0.01])
        self.thread.start()
        return self

    def stop(self):
        if not (listener := self.listener):
            return
        listener.shutdown()
        listener.server_close()
        self.thread.join()
        cut(listener.connections)
        with self.changing():
            self.listener = None

    def close(self):
        self.stop()
        assert not self.malformed

    @contextlib.contextmanager
    def changing(self):
        with self.lock:
            yield
            self.lock.notify_all()

    def hold(self, news, seconds):
        """Returns what `news()` does, once that is true or the time is up."""
        listener = self.listener
        self.holding += 1
        self.lapsed += not self.lock.wait_for(lambda: news() or self.listener is not listener,
                                              seconds)
        self.holding -= 1
        return news()

    def take(self, request):
        with self.lock:
            self.requests.append(request)
            try:
                # Tomcat's rule, which leaves out brackets, braces and quotes
                assert re.fullmatch(r"([\w.~!$&'()*+,;=:@/?-]|%[0-9A-Fa-f]{2})+", request.target,
                                    re.ASCII), "a character is not escaped"
                if self.slips and request.method == "GET" and "/configs" in request.path:
                    self.slips -= 1
                    return spring_error(404, request)
                return self.answer(request)
            except (AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
                self.malformed.append((request, error))
                return spring_error(400, request)

    def asked(self, ending):
        return [request for request in self.requests if request.path.endswith(ending)]


def spring_error(status, request, **more):
    return status, {"timestamp": "2026-01-01T00:00:00.000+00:00", "status": status,
                    "error": HTTPStatus(status).phrase, **more, "path": request.path}


class WebServer(StandIn):
    """Not a centre at all: it gives one `reply` to everything."""
    reply, delay_s = (200, ""), 0

    def answer(self, request):
        time.sleep(self.delay_s)
        return *self.reply, ("Content-Type", "text/html")


# ---- Nacos ----

def md5(text):
    return hashlib.md5(text.encode()).hexdigest()


class Nacos(StandIn):
    """It has the `apis` that a subclass names, and answers `missing` for the other. The next
    `conflicts` reads find the key being written. With no `secret` it needs no login. The user may
    read only what `may_read(namespace, group, key)` allows."""
    name, key, odd_key = "nacos", "eagerd-pools", "线程 池:a=%41+b&c"
    credentials = "user=eagerd password={}"
    context, missing, conflicts = "/nacos", 404, 0
    token_ttl_s = 18000
    hold_s = None  # instead of what is asked for

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.secret += "+&=%41 é"
        self.values = {}  # by key, group and namespace, of which the default is ""
        self.tokens = {}  # when each lapses

    def secrets(self):
        return [self.secret[:36], *self.tokens]

    def may_read(self, namespace, group, key):
        return True

    def put(self, key, text, group="DEFAULT_GROUP", namespace=""):
        with self.changing():
            self.values[key, group, namespace] = text
        return md5(text)

    def delete(self, key):
        with self.changing():
            del self.values[key, "DEFAULT_GROUP", ""]

    def answer(self, request):
        api, method, serve = {
            self.context + "/v1/auth/login": ("v1", "POST", self.log_in),
            self.context + "/v1/auth/users/login": (self.apis[0], "POST", self.log_in),
            self.context + "/v3/auth/user/login": ("v3", "POST", self.log_in),
            self.context + "/v1/cs/configs": ("v1", "GET", self.read_v1),
            self.context + "/v1/cs/configs/listener": ("v1", "POST", self.listen),
            self.context + "/v3/client/cs/config": ("v3", "GET", self.read_v3),
        }.get(request.path, (None, None, None))
        if api not in self.apis:
            return spring_error(self.missing, request)
        assert request.method == method
        if serve != self.log_in and self.secret:
            token = request.query.get("accessToken") or request.headers.get(
                "Authorization", "").partition("Bearer ")[2]
            if token not in self.tokens:
                return spring_error(403, request, message="user not found!")
            if self.tokens[token] < time.monotonic():
                return spring_error(403, request, message="token expired!")
            # Nacos looks only at the parameters, and not into a listener's Listening-Configs.
            given = request.query | (request.form if request.body else {})
            if not self.may_read(given.get("namespaceId") or given.get("tenant", ""),
                                 given.get("group") or given.get("groupName"), given.get("dataId")):
                return spring_error(403, request, message="authorization failed!")
        return serve(request)

    def log_in(self, request):
        assert not request.query, "a password in the URL ends up in access logs"
        if (request.form["username"], request.form["password"]) != ("eagerd", self.secret):
            return 403, "user not found!"
        token = f"eyJhbGciOiJIUzI1NiJ9.{uuid.uuid4().hex}.{uuid.uuid4().hex}"
        self.tokens[token] = time.monotonic() + self.token_ttl_s
        return 200, {"accessToken": token, "tokenTtl": self.token_ttl_s, "globalAdmin": False}

    def read_v1(self, request):
        """To Nacos 1, "public" is only the default namespace's name, and its id is empty."""
        query = request.query
        text = self.values.get((query["dataId"], query["group"], query.get("tenant", "")))
        if self.conflicts:
            self.conflicts -= 1
            return 409, "requested file is being modified, please try later.\n"
        if text is None:
            return 404, "config data not exist\n"
        return 200, text, ("Content-Type", "text/plain;charset=UTF-8"), ("Content-MD5", md5(text))

    def listen(self, request):
        line = unquote_plus(request.form["Listening-Configs"])  # for the second time
        key, group, held, namespace = re.fullmatch(
            "([^\1\2]+)\2([^\1\2]+)\2([0-9a-f]{32}|)(?:\2([^\1\2]+))?\1", line).groups("")

        def has_changed():
            text = self.values.get((key, group, namespace))
            return held != ("" if text is None else md5(text))

        seconds = max(10, int(request.headers["Long-Pulling-Timeout"]) / 1000 - 0.5)
        if not self.hold(has_changed, self.hold_s or seconds):
            return 200, ""
        return 200, quote_plus("\2".join(filter(None, (key, group, namespace))) + "\1") + "\n"

    def read_v3(self, request):
        query = request.query
        namespace = query.get("namespaceId", "")
        text = self.values.get((query["dataId"], query["groupName"],
                                "" if namespace == "public" else namespace))
        if self.conflicts:  # for which v3 has no answer of its own
            self.conflicts, text = self.conflicts - 1, None
        if text is None:
            return 200, {"code": 20004, "message": "resource not found", "data": None}
        return 200, {"code": 0, "message": "success", "data": {
            "resultCode": 200, "errorCode": 0, "content": text, "encryptedDataKey": None,
            "contentType": "text", "md5": md5(text), "lastModified": 1767225600000}}


class NacosV1(Nacos):
    apis = ["v1"]


class NacosV3(Nacos):
    apis = ["v3"]
    polling_s = 1


# ---- Apollo ----

def apollo_signature(secret, milliseconds, target):
    return base64.b64encode(
        hmac.digest(secret.encode(), f"{milliseconds}\n{target}".encode(), "sha1")).decode()


class Apollo(StandIn):
    """While `is_lagging`, its cache takes a release up only when a client's `messages` name it.
    With no `secret` it needs no signature."""
    name, key, odd_key = "apollo", "pools", '线程 池?a=%41&"c"#d'
    credentials = "secret={}"
    hold_s, is_lagging = 60, False

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        # By "APP+CLUSTER+NAMESPACE": the notification's id, the release key and the items.
        self.releases, self.cache = {}, {}
        self.last_id = 1 << 32  # they are 64 bits wide

    def publish(self, name, items):
        with self.changing():
            self.last_id += 1
            self.releases[name] = self.last_id, f"20260101000000-{uuid.uuid4().hex[:16]}", items
            if not self.is_lagging:
                self.cache[name] = self.releases[name]
            return self.releases[name][1]

    def put(self, key, text, app="eagerd", cluster="default"):
        return self.publish(f"{app}+{cluster}+{key}", {"content": text} if key.endswith(".txt")
                            else dict(line.split("=", 1) for line in text.splitlines()))

    def delete(self, key):
        self.publish(f"eagerd+default+{key}", None)

    def is_signed(self, request, app):
        stamp = request.headers.get("Timestamp", "0")
        signature = apollo_signature(self.secret, stamp, request.target)
        return (abs(time.time() - int(stamp) / 1000) < 60
                and request.headers["Authorization"] == f"Apollo {app}:{signature}")

    def answer(self, request):
        assert request.method == "GET"
        if found := re.fullmatch("/configs/([^/]+)/([^/]+)/([^/]+)", request.path):
            serve, (app, *more) = self.read, map(unquote, found.groups())
        elif request.path == "/notifications/v2":
            serve, app, more = self.notify, request.query["appId"], [request.query["cluster"]]
        else:
            return spring_error(404, request)
        if self.secret and not self.is_signed(request, app):
            return spring_error(401, request)
        return serve(request, app, *more)

    def read(self, request, app, cluster, namespace):
        name = f"{app}+{cluster}+{namespace.removesuffix('.properties')}"
        messages = json.loads(request.query.get("messages", '{"details": {}}'))["details"]
        assert all(key.count("+") == 2 for key in messages), "a + has come as a blank"
        if messages.get(name, -1) > self.cache.get(name, [-1])[0] and name in self.releases:
            self.cache[name] = self.releases[name]
        _, release_key, items = self.cache.get(name, (None, None, None))
        if items is None:
            return spring_error(404, request)
        if release_key == request.query.get("releaseKey"):
            return 304, ""
        return 200, {"appId": app, "cluster": cluster, "namespaceName": namespace,
                     "configurations": items, "releaseKey": release_key}

    def notify(self, request, app, cluster):
        [wanted] = json.loads(request.query["notifications"])
        namespace = wanted["namespaceName"].removesuffix(".properties")
        name = f"{app}+{cluster}+{namespace}"
        if not self.hold(lambda: self.releases.get(name, [-1])[0] > wanted["notificationId"],
                         self.hold_s):
            return 304, ""
        latest = self.releases[name][0]
        return 200, [{"namespaceName": namespace, "notificationId": latest,
                      "messages": {"details": {name: latest}}}]


# ---- The network between ----

class Relay:
    """Passes bytes on to a port. While it is `cut` it closes each connection at once. With no port
    it accepts, and never answers. `count` is how many have come, and `pieces` how often it has
    passed something on."""

    def __init__(self, to=None):
        self.to, self.is_cut = to, False
        self.count = self.pieces = 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.lock = threading.Lock()  # guards is_cut and sockets
        self.sockets, self.pumps = [], []
        self.thread = threading.Thread(target=self.accept)
        self.thread.start()

    def accept(self):
        with contextlib.suppress(OSError):  # from close()
            while True:
                near, _ = self.listener.accept()
                with self.lock:
                    self.count += 1
                    self.sockets.append(near)
                    if self.is_cut or (self.to and not self.join_up(near)):
                        cut([near])

    def join_up(self, near):
        try:
            self.sockets.append(far := socket.create_connection(("127.0.0.1", self.to)))
        except ConnectionError:
            return False
        for ends in ((near, far), (far, near)):
            ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.pumps.append(threading.Thread(target=self.pump, args=ends))
            self.pumps[-1].start()
        return True

    def pump(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.pieces += 1
                sink.sendall(data)
        cut([source, sink])

    def cut(self):
        with self.lock:
            self.is_cut = True
            cut(list(self.sockets))

    def mend(self):
        with self.lock:
            self.is_cut = False

    def close(self):
        cut([self.listener])
        self.thread.join()
        self.cut()
        for pump in self.pumps:
            pump.join()
        for end in (self.listener, *self.sockets):
            end.close()
