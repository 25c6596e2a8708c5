"""Real etcd, ZooKeeper and Consul on loopback. Each insists on credentials, and those that eagerd
is given can only read."""
import base64
import contextlib
import hashlib
import http.client
import json
import os
import shutil
import signal
import socket
import ssl
import struct
import subprocess
import uuid
from pathlib import Path
from urllib.parse import quote

import pytest

from client import PATIENCE
from harness import BUNDLED_MODULES, SOURCE, free_port, program, wait_until


def key_of(certificate):
    return certificate.path.with_name("key.pem")


class Centre:
    """What the tests use of any centre. A subclass has `start`, `stop`, `delete(key)` and
    `put(key, text)`, which returns the version that eagerd should then show.

    With a `certificate` it speaks TLS, and with `clients` it insists on that one from them."""
    polling_s = 0  # how much later than a watch it may learn of a write

    def __init__(self, folder, certificate=None, clients=None):
        folder.mkdir()
        self.folder, self.certificate, self.clients = folder, certificate, clients
        self.port = free_port()
        self.secret = str(uuid.uuid4())

    @classmethod
    def module(cls):
        path = BUNDLED_MODULES / f"mod_{cls.name}.so"
        if not path.exists():
            pytest.skip(f"mod_{cls.name} was not built: configure says what it needs")
        return path

    def address(self, port=None):
        return f"{'https' if self.certificate else 'http'}://127.0.0.1:{port or self.port}"

    def secrets(self):
        """All that must never be shown."""
        return [self.secret]

    def close(self):
        self.stop()


class Program(Centre):
    process = None

    def spawn(self):
        own = ("ETCD", "CONSUL")  # variables that would configure it
        with open(self.folder / "output", "ab") as output:
            self.process = subprocess.Popen(
                [str(word) for word in self.command()], cwd=self.folder, stdin=subprocess.DEVNULL,
                stdout=output, stderr=output,
                env={name: value for name, value in os.environ.items()
                     if not name.startswith(own) and not name.lower().endswith("_proxy")})

    def wait(self):
        def is_ready():
            assert self.process.poll() is None, (self.folder / "output").read_text()
            with contextlib.suppress(OSError, http.client.HTTPException):
                return self.is_ready()
        wait_until(is_ready, f"{self.name} starting", 3 * PATIENCE)

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder / "data", ignore_errors=True)  # etcd's takes over 100 MB

    def exchange(self, method, target, body, headers):
        """The status and the body."""
        if self.certificate:
            context = ssl.create_default_context(cafile=self.certificate.path)
            context.check_hostname = False
            if self.clients:
                context.load_cert_chain(self.clients.path, key_of(self.clients))
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE,
                                                     context=context)
        else:
            connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        with contextlib.closing(connection):
            connection.request(method, target, body, headers)
            response = connection.getresponse()
            return response.status, response.read()


def encoded(text):
    return base64.b64encode(text.encode()).decode()


class Etcd(Program):
    name, key, odd_key = "etcd", "/eagerd/pools", "/eagerd/线程 池?a=%41+b&c#d"
    credentials = "user=eagerd password={}"

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.peer = f"http://127.0.0.1:{free_port()}"
        self.members = [self]
        self.has_users = False
        self.flags = []  # more for its command line

    def command(self):
        tls = []
        if self.certificate:
            tls += ["--cert-file", self.certificate.path, "--key-file", key_of(self.certificate)]
        if self.clients:
            # The gateway is a client too, and shows the server's own certificate.
            trusted = self.folder / "trusted.pem"
            trusted.write_text(self.clients.path.read_text() + self.certificate.path.read_text())
            tls += ["--client-cert-auth", "--trusted-ca-file", trusted]
        return [program("etcd"), "--name", self.port, "--data-dir", "data", *tls,
                "--listen-client-urls", self.address(), "--advertise-client-urls", self.address(),
                "--listen-peer-urls", self.peer, "--initial-advertise-peer-urls", self.peer,
                "--initial-cluster", ",".join(f"{node.port}={node.peer}" for node in self.members),
                "--heartbeat-interval", 30, "--election-timeout", 300, "--bcrypt-cost", 4,
                *self.flags]

    def is_ready(self):
        return json.loads(self.exchange("GET", "/health", None, {})[1])["health"] == "true"

    def start(self):
        """Starts all `members` that are not running."""
        starting = [node for node in self.members
                    if not node.process or node.process.returncode is not None]
        for node in starting:
            node.spawn()
        for node in starting:
            node.wait()
        if not self.has_users:
            self.add_users()
        return self

    def add_users(self):
        for name, password in (("root", "root"), ("eagerd", self.secret)):
            self.call("auth/role/add", name=name)
            self.call("auth/user/add", name=name, password=password)
            self.call("auth/user/grant", user=name, role=name)
        self.call("auth/role/grant", name="eagerd", perm={
            "permType": "READ", "key": encoded("/eagerd/"), "range_end": encoded("/eagerd0")})
        self.call("auth/enable")
        for node in self.members:
            node.has_users, node.secret = True, self.secret

    def post(self, path, fields, headers):
        status, body = self.exchange("POST", f"/v3/{path}", json.dumps(fields), headers)
        assert status == 200, (path, body)
        return json.loads(body)

    def call(self, path, **fields):
        if not self.has_users:
            return self.post(path, fields, {})
        login = self.post("auth/authenticate", {"name": "root", "password": "root"}, {})
        return self.post(path, fields, {"Authorization": login["token"]})

    def put(self, key, text):
        return self.call("kv/put", key=encoded(key), value=encoded(text))["header"]["revision"]

    def delete(self, key):
        assert self.call("kv/deleterange", key=encoded(key))["deleted"] == "1"

    def compact(self, revision):
        self.call("kv/compaction", revision=revision, physical=True)

    def gauge(self, name):
        lines = self.exchange("GET", "/metrics", None, {})[1].decode().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(f"etcd_{name} "))

    def is_leader(self):
        return self.gauge("server_is_leader")

    def watchers(self):
        return self.gauge("debugging_mvcc_watcher_total")


class Consul(Program):
    """In development mode, so a restart forgets all keys and sets the index back."""
    name, key, odd_key = "consul", "eagerd/pools", "eagerd/线程 池?a=%41+b&c#d"
    credentials = "token={}"
    master = "the-master-token"

    def command(self):
        path = os.environ.get("EAGERD_CONSUL") or shutil.which("consul") or shutil.which(
            SOURCE / "build/consul/bin/consul")  # where .ci/run puts it
        if not path:
            pytest.skip("consul is missing; Debian has none, so put it on PATH or in EAGERD_CONSUL")
        ports = dict.fromkeys(["http", "https", "dns", "grpc", "serf_wan"], -1)
        ports |= {"server": free_port(), "serf_lan": free_port(),
                  "https" if self.certificate else "http": self.port}
        config = {"ports": ports, "node_name": "test", "datacenter": "here", "log_level": "info",
                  "primary_datacenter": "here", "disable_update_check": True,
                  "connect": {"enabled": False},
                  "acl": {"enabled": True, "default_policy": "deny",
                          "tokens": {"master": self.master, "agent": self.master}}}
        if self.certificate:
            config |= {"cert_file": str(self.certificate.path),
                       "key_file": str(key_of(self.certificate))}
        if self.clients:
            config |= {"verify_incoming_https": True, "ca_file": str(self.clients.path)}
        (self.folder / "consul.json").write_text(json.dumps(config))
        return [path, "agent", "-dev", "-bind=127.0.0.1", "-client=127.0.0.1",
                "-config-file=consul.json"]

    def is_ready(self):
        return self.exchange("GET", "/v1/acl/token/self", None,
                             {"X-Consul-Token": self.master})[0] == 200

    def start(self):
        self.spawn()
        self.wait()
        self.call("PUT", "acl/policy", json.dumps(
            {"Name": "eagerd", "Rules": 'key_prefix "eagerd/" { policy = "read" }'}))
        self.call("PUT", "acl/token", json.dumps(
            {"SecretID": self.secret, "Policies": [{"Name": "eagerd"}]}))
        return self

    def call(self, method, path, body=None):
        status, reply = self.exchange(method, f"/v1/{quote(path)}", body,
                                      {"X-Consul-Token": self.master})
        assert status == 200, (path, reply)
        return json.loads(reply)

    def put(self, key, text):
        assert self.call("PUT", f"kv/{key}", text.encode())
        return str(self.call("GET", f"kv/{key}")[0]["ModifyIndex"])

    def delete(self, key):
        assert self.call("DELETE", f"kv/{key}")


def jute(*fields):
    """ZooKeeper's encoding of 32-bit numbers and of strings."""
    fields = [field.encode() if isinstance(field, str) else field for field in fields]
    return b"".join(struct.pack(">i", field) if isinstance(field, int)
                    else struct.pack(">i", len(field)) + field for field in fields)


class ZooKeeper(Program):
    """It is written to in its own protocol, since zkCli.sh takes over a second to start."""
    name, key, odd_key = "zookeeper", "/eagerd/pools", "/eagerd/线程 池?a=%41+b&c#d"
    credentials = "user=eagerd password={}"
    JARS = Path("/usr/share/java")
    CREATE, DELETE, SET_DATA, AUTH, CLOSE = 1, 2, 5, 100, -11
    NO_NODE = -101
    READ, ALL = 1, 31

    def address(self, port=None):
        return f"127.0.0.1:{port or self.port}"

    def command(self):
        assert (self.JARS / "zookeeper.jar").exists(), "on Debian, install zookeeper"
        (self.folder / "zoo.cfg").write_text(
            f"clientPortAddress=127.0.0.1\nclientPort={self.port}\ndataDir={self.folder}/data\n"
            "tickTime=100\nmaxSessionTimeout=60000\npreAllocSize=1024\nadmin.enableServer=false\n"
            "4lw.commands.whitelist=srvr,wchp\n")
        return [program("java"), "-Xmx128m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
                "-XX:-UsePerfData", "-Dzookeeper.jmx.log4j.disable=true",
                "-cp", f"{self.JARS}/zookeeper.jar:{self.JARS}/slf4j-simple.jar",
                "org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg"]

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)

    def ask(self, word):
        with self.connect() as connection, connection.makefile() as answer:
            connection.sendall(word.encode())
            return answer.read()

    def is_ready(self):
        # A connection that comes while it is starting may be neither answered nor closed.
        return ("Using checkIntervalMs" in (self.folder / "output").read_text()
                and "Mode: standalone" in self.ask("srvr"))

    def start(self):
        (self.folder / "output").write_text("")
        self.spawn()
        self.wait()
        self.put("/eagerd", "")
        return self

    def sessions(self):
        """The ids of those that have a watch."""
        return {word for word in self.ask("wchp").split() if word.startswith("0x")}

    def call(self, operation, *fields):
        """In a session of its own. Returns the transaction's id and the error code."""
        with self.connect() as connection, connection.makefile("rb") as replies:
            def exchange(packet):
                connection.sendall(jute(packet))
                return replies.read(struct.unpack(">i", replies.read(4))[0])
            exchange(struct.pack(">iqiq", 0, 0, 1000 * PATIENCE, 0) + jute(bytes(16)))
            exchange(jute(-4, self.AUTH, 0, "digest", "root:root"))
            reply = exchange(jute(1, operation, *fields))
            exchange(jute(2, self.CLOSE))
            return struct.unpack(">qi", reply[4:16])

    def create(self, key, text):
        """A `text` of -1 gives a node with no data at all, as `zkCli.sh create PATH` does."""
        def entry(rights, user, password):
            digest = base64.b64encode(hashlib.sha1(f"{user}:{password}".encode()).digest())
            return rights, "digest", f"{user}:{digest.decode()}"
        zxid, error = self.call(self.CREATE, key, text, 2, *entry(self.ALL, "root", "root"),
                                *entry(self.READ, "eagerd", self.secret), 0)
        assert error == 0
        return zxid

    def put(self, key, text):
        zxid, error = self.call(self.SET_DATA, key, text, -1)
        assert error in (0, self.NO_NODE)
        return hex(self.create(key, text) if error else zxid)

    def delete(self, key):
        assert self.call(self.DELETE, key, -1)[1] == 0
