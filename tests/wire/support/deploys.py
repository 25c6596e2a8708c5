"""Builds of the test modules to deploy, and clients that notice any request that a deploy loses."""
import collections
import functools
import os
import random
import re
import shutil
import socket
import tempfile
import threading
import time
from pathlib import Path

from client import PATIENCE
from harness import SOURCE, at, compile_module

SWAPPED = "LoadModule probe mod_probe.so\n<Location />\nSetHandler probe\n</Location>\n"
FAULTY = "LoadModule faulty mod_faulty.so\n<Location /faulty>\nSetHandler faulty\n</Location>\n"
BUILDS = tempfile.TemporaryDirectory(prefix="eagerd-builds-")


@functools.cache
def build(module, *flags):
    output = Path(tempfile.mkdtemp(dir=BUILDS.name)) / f"mod_{module}.so"
    return compile_module(output, SOURCE / f"tests/modules/mod_{module}.c", *flags)


def put_probe(server, version, *flags):
    """Writes over the deployed file in place, as plain cp does."""
    shutil.copyfile(build("probe", f'-DBUILD="{version}"', *flags), server.folder / "mod_probe.so")


def put_faulty(server, step=None, how=None, flags=("-O2",)):
    failing = (f'-DFAIL_IN="{step}"', f'-DFAIL_BY="{how}"') if step else ()
    shutil.copyfile(build("faulty", "-fno-sanitize=all", *flags, *failing),
                    server.folder / "mod_faulty.so")


def swap(server, version):
    put_probe(server, version)
    server.ask("reload")


@functools.cache
def own_module(name, source, *flags):
    """Config that loads a module made of that C text."""
    output = Path(tempfile.mkdtemp(dir=BUILDS.name)) / f"mod_{name}.so"
    return f"LoadModule {name} {compile_module(output, source, *flags)}\n"


def stateful():
    """Config for /count, which says how often it has been asked, and logs that."""
    return own_module("stateful", """
        static int count(eg_request *req) {
            static _Atomic int asked;
            eg_log(req, EG_LOG_NOTICE, "asked %d times", ++asked);
            return eg_textf(req, 200, "%d", asked);
        }
        static int init(eg_mount *mount) { return eg_route(mount, "/", count); }
        EG_MODULE(stateful, .init = init);""") + at("/count", "SetHandler stateful")


class Runs:
    """Counts how often module code has begun each target. Unlike a log, it loses nothing to a
    SIGKILL. `config` and `env` are for the server."""
    FILTER = r"""
        #include <fcntl.h>
        #include <stdlib.h>
        #include <string.h>
        #include <unistd.h>
        static int filter(eg_request *req) {
            const char *line = eg_format(req, "%s\n", eg_target(req));
            int file = open(getenv("RUNS"), O_WRONLY | O_APPEND | O_CLOEXEC);
            ssize_t written = write(file, line, strlen(line));
            close(file);
            return written > 0 ? eg_next(req) : -1;
        }
        EG_MODULE(runs, .filter = filter);"""

    def __init__(self, path):
        path.touch()
        self.path, self.env = path, {"RUNS": str(path)}
        self.config = own_module("runs", self.FILTER) + at("/", "Filter runs")

    def of(self, prefix):
        return collections.Counter(target for target in self.path.read_text().split()
                                   if target.startswith(prefix))


def line_of(name):
    """Such as "mod_faulty.c:21", for the line that has the comment "line: NAME"."""
    lines = (SOURCE / "tests/modules/mod_faulty.c").read_text().splitlines()
    [number] = [i + 1 for i, line in enumerate(lines) if f"/* line: {name} */" in line]
    return f"mod_faulty.c:{number}"


def snapshots(server):
    return sorted((server.folder / "run/snapshots").iterdir())


def await_supervisor(server):
    """A generation leaves the list of processes before the supervisor has closed its sockets. Once
    that has hung up on an empty call, it is past them, and holds no socket of this call either."""
    folder = os.open(server.folder / "run", os.O_PATH)
    with socket.socket(socket.AF_UNIX) as call:
        call.settimeout(PATIENCE)
        call.connect(f"/proc/self/fd/{folder}/control.sock")  # its own path may be too long
        os.close(folder)
        call.shutdown(socket.SHUT_WR)
        while call.recv(4096):
            continue


def at_rest(server):
    """How many descriptors each process has, and how many snapshots there are."""
    server.settle()
    await_supervisor(server)
    pids = (server.process.pid, server.front_pid, server.pid)
    return [*(len(server.descriptors(pid)) for pid in pids), len(snapshots(server))]


def allow_crashes(server):
    server.allow_log(r"\[core:crit\]|(generations|fronts) in a row have failed")


def refused(server, *arguments):
    """The output of an eagerctl command that must fail."""
    result = server.control(*arguments)
    assert result.returncode == 1, result
    for line in result.stderr.splitlines():
        server.allow_log(re.escape(line))
    return result.stderr


class Traffic:
    """Clients that POST with random pauses, and never retry or reconnect."""

    def __init__(self, server, clients=20):
        self.answered, self.errors = [], []
        self.running = True
        self.threads = [threading.Thread(target=self._run, args=(index, server.connect()))
                        for index in range(clients)]

    def _run(self, index, client):
        pauses = random.Random(index)
        try:
            for count in range(1000000):
                target = f"/echo?{index}-{count}"
                body = target.encode() * pauses.randrange(1, 50)
                response = client.request(target, "POST", body)
                assert (response.status, response.body) == (200, body), response
                assert "connection" not in response.headers, response
                self.answered.append(target)
                if not self.running:
                    break
                time.sleep(pauses.choice([0, 0, 0.001, 0.02]))
        except (OSError, AssertionError) as error:
            self.errors.append(error)

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.running = False
        for thread in self.threads:
            thread.join()
        assert not self.errors
