"""Starts real servers on loopback, and checks after each test that they ended cleanly."""
import collections
import contextlib
import json
import os
import random
import re
import shlex
import shutil
import signal
import socket
import subprocess
import time
import uuid
from pathlib import Path

import pytest

from certificates import root, signed
from client import PATIENCE
from secure_clients import CLIENTS

SUPPORT = Path(__file__).resolve().parent
SOURCE = SUPPORT.parents[2]
BUILD = Path(os.environ.get("EAGERD_BUILD", SOURCE / "build")).resolve()
EAGERD = BUILD / "eagerd"
EAGERCTL = BUILD / "eagerctl"
BUNDLED_MODULES = BUILD / "modules" / ".libs"
TEST_MODULES = BUILD / "tests" / "modules" / ".libs"
# The compiler and flags of the build under test, so that a module matches its sanitizer.
CC = shlex.split(os.environ.get("EAGERD_CC", "cc"))
SANITIZED = any(word.startswith("-fsanitize") for word in CC)

# On or Off, for every server that does not say.
IO_URING = os.environ.get("EAGERD_IO_URING")

# For the tests of what modules see; for those among them that are about HTTP/1's bytes; and for
# those that send no request.
EVERY_PROTOCOL = pytest.mark.over("http1", "tls", "h2")
HTTP1_ONLY = pytest.mark.over("http1", "tls")
ONCE = pytest.mark.over("http1")

# A prefix under which the channels have no areas, so that any body of over 256K is spooled.
WITHOUT_AREAS = ["prlimit", f"--fsize={32 << 20}"]

PROBE = f"""
LoadModule probe "{TEST_MODULES}/mod_probe.so"
<Location />
    SetHandler probe
</Location>
"""

STREAMS = f"""
LoadModule streams "{TEST_MODULES}/mod_streams.so"
<Location /s>
    SetHandler streams
    Filter     streams
</Location>
"""


def at(path, *lines):
    """Config for a location."""
    return "\n".join([f"<Location {path}>", *lines, "</Location>\n"])


def bundled(*names):
    """Config that loads those bundled modules."""
    return "".join(f'LoadModule {name} "{BUNDLED_MODULES}/mod_{name}.so"\n' for name in names)


def api_at(*paths):
    """Config that mounts the api module at each path."""
    mounts = "".join(at(path, "SetHandler api") for path in paths)
    return f'LoadModule api "{TEST_MODULES}/mod_api.so"\n{mounts}'


def pool(name="default", **settings):
    """Config for an executor."""
    lines = "".join(f"{key} {value}\n" for key, value in settings.items())
    return f"<Executor {name}>\n{lines}</Executor>\n"


def wait_until(condition, what="", patience=PATIENCE):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"never happened: {what or condition}"
        time.sleep(0.005)
    return value


def answered(clients, count):
    """Waits until that many have a response, and splits them from the others."""
    wait_until(lambda: sum(client.has_news() for client in clients) >= count, "responses")
    done = [client for client in clients if client.has_news()]
    return done, [client for client in clients if client not in done]


RECENT_PORTS = collections.deque(maxlen=500)


def free_port(candidates=None):
    """By default below the range that clients are given, so no connection takes it meanwhile.
    Nor does another worker of pytest-xdist, since each has ports of its own. One that was
    given lately is left out, since it may have yet to be bound."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
    for port in candidates or random.SystemRandom().sample(range(10000, 30000), 1000):
        if port % workers != worker % workers or (port in RECENT_PORTS and not candidates):
            continue
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
                RECENT_PORTS.append(port)
                return port
            except OSError:
                continue


def run(*command, **options):
    return subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          errors="replace", stdin=subprocess.DEVNULL,
                          **{"timeout": 3 * PATIENCE, **options})


def program(name):
    path = shutil.which(name)
    assert path, f"{name} is missing; on Debian, install {name}"
    return path


def curl(*arguments):
    """Returns the status, the content type and the body. The user's .curlrc and proxy are off."""
    result = run(program("curl"), "-q", "-sS", "--noproxy", "*",
                 *["--cacert", root().path] * any(str(word)[:6] == "https:" for word in arguments),
                 "-w", "%{stderr}%{http_code} %{content_type}", *arguments)
    assert result.returncode == 0, result.stderr
    status, content_type = result.stderr.split(" ", 1)
    return int(status), content_type, result.stdout


def role_of(pid):
    """The flag that the supervisor has started it with; None if it is ending or has ended."""
    try:
        return (Path(f"/proc/{pid}/cmdline").read_text().split("\0") + [None])[1]
    except (FileNotFoundError, ProcessLookupError):
        return None


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def pause(pid):
    """Returns once all its threads have stopped."""
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: all(") T " in path.read_text()
                           for path in Path(f"/proc/{pid}").glob("task/*/stat")))


@contextlib.contextmanager
def paused(pid):
    pause(pid)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def is_private(pid):
    """Whether its memory and descriptors are closed to this process."""
    try:
        os.readlink(f"/proc/{pid}/cwd")
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def compile_module(output, source, *flags):
    """`source` is a file's path, or C text that may use eagerd.h."""
    if isinstance(source, str):
        path = output.with_suffix(".c")
        path.write_text("#include <eagerd.h>\n" + source)
        source = path
    result = run(*CC, "-g", "-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{SOURCE}/include", source,
                 *flags, "-o", output)
    assert result.returncode == 0, result.stderr
    return output


class Gate:
    """Where the probe's /hold waits. A handler that has arrived is running, until released."""

    def __init__(self):
        self.name = f"eagerd-gate-{uuid.uuid4().hex}"
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(("\0" + self.name).ljust(108, "\0"))
        self.listener.listen(4096)
        self.held = []  # (tag, socket), in order of arrival

    def _admit(self, patience):
        self.listener.settimeout(patience)
        handler, _ = self.listener.accept()
        handler.settimeout(PATIENCE)
        with handler.makefile() as lines:
            self.held.append((lines.readline().strip(), handler))

    def wait(self, count=1):
        """Waits until that many are held, and returns their ?tag= values."""
        while len(self.held) < count:
            self._admit(PATIENCE)
        return [tag for tag, _ in self.held]

    def count(self):
        """How many are held now, without waiting."""
        try:
            while True:
                self._admit(0)
        except BlockingIOError:
            return len(self.held)

    def release(self, count=None):
        """Lets that many go, oldest first, as they arrive; by default, all that are held now."""
        for _ in range(count or self.count()):
            self.wait()
            self.held.pop(0)[1].close()

    def pass_through(self, count):
        """Lets that many go, one at a time, and returns their tags."""
        tags = []
        for _ in range(count):
            tags.append(self.wait()[0])
            self.release(1)
        return tags

    def close(self):
        self.release()
        self.listener.close()


class Server:
    """`config` is added to a Listen, an ErrorLog and, unless `probe` is off, the probe at /.
    `protocol` names the kind of its clients, and of that Listen."""

    def __init__(self, folder, config="", probe=True, protocol="http1"):
        folder.mkdir(exist_ok=True)
        self.protocol = protocol
        self.folder = folder
        self.port = free_port()
        self.url = f"{'https' if protocol in ('tls', 'h2') else 'http'}://127.0.0.1:{self.port}"
        self.gate = Gate()
        self.config = folder / "eagerd.conf"
        self.process = None
        self.clients = []
        self.expected = []
        self.configure(config, probe)

    def configure(self, config="", probe=True):
        is_secure = self.url.startswith("https")
        if is_secure and "SSLCertificateFile" not in config:
            config += "\n" + signed().lines()
        if IO_URING and "EnableIOUring" not in config:
            config += f"\nEnableIOUring {IO_URING}"
        self.config.write_text(
            f"Listen 127.0.0.1:{self.port}{' https' * is_secure}\nErrorLog error.log\n"
            + (PROBE if probe else "") + config + "\n"
            + {"tls": "Protocols http/1.1\n", "h2c": "Protocols h2c\n"}.get(self.protocol, ""))

    def spawn(self, *arguments, env=None, prefix=(), **options):
        with open(self.folder / "output", "ab") as output:
            self.process = subprocess.Popen(
                [*prefix, EAGERD, "-f", self.config, *arguments], stdin=subprocess.DEVNULL,
                env={**os.environ, "PROBE_GATE": self.gate.name, **(env or {})},
                **{"stdout": output, "stderr": output, **options})

    def start(self, *arguments, **options):
        earlier = self.log().count("is serving on")
        self.spawn(*arguments, **options)
        wait_until(lambda: self.log().count("is serving on") > earlier
                   or self.process.poll() is not None, "the start")
        assert self.process.poll() is None, self.log()
        return self

    def refusal(self, *arguments, **options):
        """Starts a server that must fail, and returns its log."""
        self.spawn(*arguments, **options)
        assert self.process.wait(PATIENCE) == 1, self.log()
        self.allow_log(r"\[core:error\]")
        return self.log()

    def children(self):
        """All of the supervisor's, oldest first."""
        path = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children")
        return [int(pid) for pid in path.read_text().split()]

    def fronts(self):
        return [pid for pid in self.children() if role_of(pid) == "--front"]

    def watchers(self):
        """The connections to config centres."""
        return [pid for pid in self.children() if role_of(pid) == "--watcher"]

    @property
    def pid(self):
        """The process that runs the modules, in a server at rest."""
        generations = [pid for pid in self.children() if role_of(pid) == "--generation"]
        return (generations or [self.process.pid])[-1]

    @property
    def front_pid(self):
        """The process that has the connections, in a server at rest."""
        return (self.fronts() or [self.process.pid])[-1]

    def control(self, *arguments):
        return run(EAGERCTL, "-f", self.config, *arguments)

    def ask(self, *arguments):
        """The output of an eagerctl command that must succeed."""
        result = self.control(*arguments)
        assert result.returncode == 0, (result, self.log())
        return result.stdout

    def begin(self, *arguments):
        """Starts an eagerctl command, whose output and errors can then be read together."""
        return subprocess.Popen([EAGERCTL, "-f", self.config, *arguments], text=True,
                                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                stderr=subprocess.STDOUT)

    def status(self):
        status = json.loads(self.ask("status", "--json"))
        for executor in status["executors"].values():
            assert executor["submitted"] == sum(executor[name] for name in (
                "completed", "rejected", "expired", "cancelled", "active", "queued", "offering"))
        return status

    def counters(self, executor="default"):
        return self.status()["executors"][executor]

    def wait_for(self, executor="default", **wanted):
        """Waits until the executor's counters have those values."""
        seen = {}

        def holds():
            counters = self.counters(executor)
            seen.update({name: counters[name] for name in wanted})
            return seen == wanted
        wait_until(holds, ("counters", wanted, "last seen", seen))

    def settle(self):
        """Waits until one generation and one front are left."""
        wait_until(lambda: sum(role_of(pid) != "--watcher" for pid in self.children()) == 2,
                   "the old generations ending")

    def connect(self, **options):
        self.clients.append(CLIENTS[self.protocol](self.port, **options))
        return self.clients[-1]

    def request(self, *arguments, **options):
        """On a connection of its own."""
        with CLIENTS[self.protocol](self.port) as client:
            return client.request(*arguments, **options)

    def hold(self, count, target="/hold"):
        """Sends that many requests at once, each on its own connection."""
        clients = [self.connect() for _ in range(count)]
        return [client.start(target) for client in clients]

    def line_up(self, *tags, path="/hold"):
        """Sends a request for each ?tag=, and sees that they are submitted in that order."""
        clients, before = [], self.counters()["submitted"]
        for tag in tags:
            clients.append(self.connect().start(f"{path}?tag={tag}"))
            self.wait_for(submitted=before + len(clients))
        return clients

    def log(self):
        """The error log, and all that went to standard output and error."""
        paths = (self.folder / "error.log", self.folder / "output")
        return "".join(path.read_text(errors="replace") for path in paths if path.is_file())

    def expect_log(self, pattern):
        """Waits for a line, which is then no longer an unexpected error. Returns the match."""
        self.allow_log(pattern)
        return wait_until(lambda: re.search(pattern, self.log()), f"a log line like {pattern}")

    def allow_log(self, pattern):
        self.expected.append(pattern)

    def threads(self, prefix="", pid=None):
        """The names that `top -H` shows."""
        names = []
        for task in Path(f"/proc/{pid or self.pid}/task").iterdir():
            try:
                names.append((task / "comm").read_text().strip())
            except (FileNotFoundError, ProcessLookupError):
                continue
        return [name for name in names if name.startswith(prefix)]

    def descriptors(self, pid=None):
        """What each open descriptor refers to."""
        if is_private(pid or self.pid):
            pytest.skip("only root can look into a process that has a key")
        targets = []
        for link in Path(f"/proc/{pid or self.pid}/fd").iterdir():
            try:
                targets.append(os.readlink(link))
            except FileNotFoundError:
                continue
        return targets

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(PATIENCE)

    def _leftovers(self):
        """TCP connections and spooled bodies that the server still has open."""
        tables = "".join(Path(f"/proc/net/{name}").read_text() for name in ("tcp", "tcp6"))
        rows = [line.split() for line in tables.splitlines()]
        listening = {f"socket:[{row[9]}]" for row in rows if row[3] == "0A"}
        local = {f"socket:[{line.split()[6]}]"
                 for line in Path("/proc/net/unix").read_text().splitlines()}
        visible = [pid for pid in (self.pid, self.front_pid) if not is_private(pid)]
        return [target for pid in visible for target in self.descriptors(pid)
                if "eagerd-body" in target or "eagerd-response" in target
                or (target.startswith("socket:") and target not in listening | local)]

    def finish(self):
        """Fails on a leak, an unclean exit, a sanitizer's report or an unexpected error."""
        for client in self.clients:
            client.close()
        self.gate.close()
        try:
            if self.process and self.process.returncode is None:
                assert self.process.poll() is None, f"the server has ended:\n{self.log()}"
                wait_until(lambda: not self._leftovers(), "descriptors returning to rest")
                children = self.children()
                assert self.stop() == 0, self.log()
                assert not any(map(is_alive, children)), "a process has outlived the supervisor"
        finally:
            if self.process and self.process.poll() is None:
                for pid in self.children():
                    os.kill(pid, signal.SIGKILL)
                self.process.kill()
                self.process.wait()
        alarming = r"\[\w+:(emerg|alert|crit|error)\]|Sanitizer|runtime error:"
        surprises = [line for line in self.log().splitlines() if re.search(alarming, line)
                     and not any(re.search(pattern, line) for pattern in self.expected)]
        assert not surprises, self.log()
