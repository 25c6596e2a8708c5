"""A reload, a reopen or a respawn in which something runs out, or a process is killed."""
import contextlib
import operator
import os
import re
import resource
import signal
from pathlib import Path

import pytest

from certificates import signed
from client import PATIENCE, UnixClient
from deploys import allow_crashes, put_faulty, put_probe, snapshots
from faults import (ANY_THREAD, DESCRIPTORS, DISK, INJECTS, MAIN_THREAD, MEMORY, NEW_FRONT,
                    NEW_GENERATION, OTHER_THREADS, PRELOADS, THREADS, Faults, assert_comes_to_rest)
from harness import EAGERD, at, free_port, is_alive, pool, wait_until
from secure_clients import Http2Client, TlsClient

pytestmark = INJECTS
extra = pytest.mark.extra

# dlopen and pthread_create have words of their own for a lack of memory, and libuv aborts if its
# first loop gets no pipe.
REASONS = {MEMORY: r"memory|cannot load \S+\.so: |Resource temporarily unavailable",
           DESCRIPTORS: "Too many open files|no file descriptors|SIGABRT during .* start",
           DISK: "No space left",
           THREADS: "Resource temporarily unavailable|cannot start any thread"}


@pytest.fixture
def faults(tmp_path):
    return Faults(tmp_path)


def varied(tmp_path, secure_port=None):
    """Config that takes most ways through the reader."""
    (tmp_path / "more.conf").write_text(
        pool(MinSpareThreads=1) + pool("db", MaxThreads=3, MinSpareThreads=1)
        + at("/db", "Executor db"))
    return (f"Define WHERE {tmp_path}\nInclude ${{WHERE}}/*.conf\nCustomLog access.log combined\n"
            "Redirect /old /new\nErrorDocument 404 gone\nKeepAliveTimeout 1h\n"
            + at("/own", "Require local")
            + (f"Listen 127.0.0.1:{secure_port} https\n" + signed().lines()) * bool(secure_port))


def pid_of(server, process):
    return {"supervisor": server.process.pid, "front": server.front_pid, "generation": server.pid,
            "new front": NEW_FRONT, "new generation": NEW_GENERATION}[process]


def descriptor_counts(server):
    return [len(server.descriptors(pid)) for pid in (server.process.pid, server.front_pid)]


def assert_no_more_descriptors(server, at_rest):
    wait_until(lambda: all(map(operator.le, descriptor_counts(server), at_rest)),
               "the descriptors of the supervisor and the front returning to rest")


class Reloads:
    """Each deploys other code and another listener, and maybe an IOThreads that takes a new front.
    It has a connection of each protocol, which only a reload that replaces the front may end."""

    def __init__(self, server, tmp_path, secure, replaces_front):
        self.server, self.replaces_front = server, replaces_front
        self.secure_port = free_port() if secure else None
        self.config, self.serving, self.clients = varied(tmp_path, self.secure_port), "v1", []
        assert self.check(self.attempt()).returncode == 0

    def other(self):
        return "v2" if self.serving == "v1" else "v1"

    def attempt(self):
        loops = 2 + (self.replaces_front and self.serving == "v1")
        self.server.reconfigure(f"{self.config}Listen unix:{self.other()}.sock\n"
                                f"IOThreads {loops}\n")
        put_probe(self.server, self.other())
        result = self.server.control("reload")
        assert self.server.process.poll() is None, self.server.log()[-2000:]
        while result.returncode == 0 and self.replaces_front and self.clients:
            self.clients.pop().close()
        self.server.settle()
        return result

    def connect(self):
        self.front_pid = self.server.front_pid
        self.clients = [self.server.connect()]
        if self.secure_port:
            self.clients += [TlsClient(self.secure_port), Http2Client(self.secure_port)]
            self.server.clients += self.clients

    def check(self, result):
        server = self.server
        if result.returncode == 0:
            self.serving, self.pid = self.other(), server.pid
        else:
            assert "has failed and changed nothing" in result.stderr
        if not self.clients:
            self.connect()
        assert {client.request("/build").text for client in self.clients} == {self.serving}
        assert not (self.secure_port and self.clients[-1].goaways)
        assert (server.pid, server.front_pid) == (self.pid, self.front_pid)
        assert [path.stem for path in server.folder.glob("*.sock")] == [self.serving]
        with UnixClient(server.folder / f"{self.serving}.sock") as client:
            assert client.request("/build").text == self.serving
        return result


def sweep_reloads(server, faults, tmp_path, kind, process, secure=False, replaces_front=False,
                  **options):
    """Returns the causes of the refusals."""
    server.allow_log(r"\[core:(error|crit)\]")
    reloads = Reloads(server, tmp_path, secure, replaces_front or process == "new front")
    at_rest = descriptor_counts(server)
    results = list(map(reloads.check, faults.sweep(reloads.attempt, kind,
                                                   lambda: pid_of(server, process), **options)))
    assert results[-1].returncode == 0 and server.status()["crashes"] == 0
    assert_no_more_descriptors(server, at_rest)
    assert len(snapshots(server)) == 2
    return [result.stderr for result in results if result.returncode != 0]


def assert_all_name(kind, causes):
    vague = [cause for cause in causes if not re.search(REASONS[kind], cause, re.IGNORECASE)]
    assert causes and not vague, "".join(vague)


@extra
def test_a_front_that_lacks_memory_for_its_first_certificate_can_load_it_later(deploy, faults):
    """OpenSSL sets much up on first use, and only once. So each attempt has a new front."""
    faults.allow_leaks()
    server, port = deploy(env=faults.env), free_port()
    server.allow_log(r"\[core:error\]")

    def restart():
        assert server.stop() == 0
        server.reconfigure("")
        server.start(env=faults.env)
        server.reconfigure(f"Listen 127.0.0.1:{port} https\n" + signed().lines())
        return server.front_pid
    for result in faults.sweep(lambda: server.control("reload"), MEMORY, restart, MAIN_THREAD,
                               depth=3):
        assert result.returncode == 0 or "memory" in result.stderr
        server.ask("reload")
        with TlsClient(port) as client:
            assert client.request("/build").text == "v1"
        assert server.status()["crashes"] == 0


def test_a_reload_that_cannot_be_prepared_for_lack_of_memory_changes_nothing(deploy, faults,
                                                                             tmp_path):
    faults.allow_leaks()
    server = deploy(env=faults.env)
    assert_all_name(MEMORY, sweep_reloads(server, faults, tmp_path, MEMORY, "supervisor",
                                          secure=True, threads=OTHER_THREADS, depth=4))


@pytest.mark.parametrize("depth", [2, pytest.param(5, marks=extra)])
def test_the_supervisor_outlasts_a_moment_without_memory(deploy, faults, tmp_path, depth):
    server = deploy(env=faults.env)
    causes = sweep_reloads(server, faults, tmp_path, MEMORY, "supervisor",
                           threads=MAIN_THREAD, in_a_row=2, depth=depth)
    assert [cause for cause in causes if "memory" not in cause] == []


def test_the_supervisor_words_an_alarm_in_a_moment_without_memory(deploy, faults):
    server = deploy(env=faults.env)
    server.allow_log(r"\[core:(error|crit)\]")
    server.reconfigure("Nonsense\n")
    assert server.control("reload").returncode != 0
    server.expect_log("reload alarm raised")
    reports = list(faults.sweep(server.status, MEMORY, server.process.pid, MAIN_THREAD,
                                in_a_row=2, depth=2))
    assert len(reports) > 5
    assert all("Failed reloads in a row: 1" in str(report["alarms"]) for report in reports)


@pytest.mark.parametrize("process, depth", [
    ("new generation", 1), ("new front", 1), ("front", 2),
    *(pytest.param(process, 4, marks=extra) for process in ("new front", "front")),
    pytest.param("new generation", 3, marks=extra)])
def test_a_process_that_runs_out_of_memory_as_it_loads_says_so(deploy, faults, tmp_path, process,
                                                               depth):
    if process == "front":
        faults.allow_leaks()
    assert_all_name(MEMORY, sweep_reloads(deploy(env=faults.env), faults, tmp_path, MEMORY, process,
                                          secure=process == "front", threads=MAIN_THREAD,
                                          depth=depth))


@pytest.mark.parametrize("process, threads", [
    ("front", OTHER_THREADS), pytest.param("generation", ANY_THREAD, marks=extra)])
def test_a_switch_outlasts_a_moment_without_memory(deploy, faults, tmp_path, process, threads):
    assert sweep_reloads(deploy(env=faults.env), faults, tmp_path, MEMORY, process, secure=True,
                         threads=threads, depth=3) == []


@pytest.mark.parametrize("kind, process, replaces_front", [
    *((kind, process, False) for kind in (DESCRIPTORS, THREADS)
      for process in ("supervisor", "new generation", "new front")),
    (DESCRIPTORS, "front", False), (DISK, "supervisor", False), (THREADS, "supervisor", True),
    pytest.param(DESCRIPTORS, "supervisor", True, marks=extra),
    pytest.param(DESCRIPTORS, "new generation", True, marks=extra)])
def test_a_reload_names_what_has_run_out(deploy, faults, tmp_path, kind, process, replaces_front):
    assert_all_name(kind, sweep_reloads(deploy(env=faults.env), faults, tmp_path, kind, process,
                                        True, replaces_front, depth=0))


@pytest.mark.parametrize("process", ["supervisor", "front", "generation"])
@pytest.mark.parametrize("kind, depth", [(DESCRIPTORS, 0), (MEMORY, 2)])
def test_a_reopen_succeeds_or_says_what_has_run_out(deploy, faults, process, kind, depth):
    server = deploy("CustomLog access.log %U", env=faults.env)
    server.allow_log(r"\[core:error\]")
    client, log = server.connect(), server.folder / "access.log"
    assert client.request("/build").status == 200
    pids, at_rest = server.children(), descriptor_counts(server)

    def rotate():
        log.unlink(missing_ok=True)
        return server.control("reopen")
    for result in faults.sweep(rotate, kind, pid_of(server, process), depth=depth):
        assert client.request("/build").status == 200
        if result.returncode == 0:
            wait_until(lambda: "/build" in log.read_text(), "a line in the new log")
        else:
            assert_all_name(kind, [server.expect_log("the reopen has failed").string])
    assert (result.returncode, server.children()) == (0, pids)
    assert_no_more_descriptors(server, at_rest)


@pytest.mark.parametrize("victim, process", [
    ("generation", "front"), ("front", "generation"), ("front", "new front"),
    ("generation", "new generation"), ("generation", "supervisor"), ("front", "supervisor")])
@pytest.mark.parametrize("kind", [THREADS, pytest.param(DESCRIPTORS, marks=extra)])
def test_a_respawn_is_tried_until_it_succeeds(prepare, faults, victim, process, kind):
    """Each attempt has a new server, or the pauses between respawns would grow."""
    server = prepare("IOThreads 1\n" + pool(MinSpareThreads=2))
    server.allow_log(r"\[core:(error|crit)\]")

    def start():
        assert not server.process or server.stop() == 0
        server.start(env=faults.env)
        assert server.connect().request("/").status == 200
        return pid_of(server, process)

    def kill_and_ask():
        pid = pid_of(server, victim)
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: pid not in server.children())
        with server.clients[-1] as client:
            ask = (server if victim == "front" else client).request
            first = ask("/").status
            wait_until(lambda: ask("/").status == 200, "a worker starting")
            return first
    # A generation that has no worker yet is better than none.
    allowed = {200, 503} if (process, kind) == ("new generation", THREADS) else {200}
    assert set(faults.sweep(kill_and_ask, kind, start, depth=0)) <= allowed


@PRELOADS
def test_a_config_too_large_for_the_supervisors_memory_changes_nothing(deploy):
    server = deploy()
    server.allow_log("out of memory|has failed and changed nothing")
    client, pid = server.connect(), server.process.pid
    server.ask("reload")
    used = int(re.search(r"VmData:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10
    resource.prlimit(pid, resource.RLIMIT_DATA, (used + (16 << 20), resource.RLIM_INFINITY))
    server.reconfigure("Define A\n" * 400000)
    for _ in range(6):  # were the file's text left behind, it could soon not even be read
        assert "the supervisor is out of memory" in server.control("reload").stderr
    assert client.request("/build").text == "v1"
    resource.prlimit(pid, resource.RLIMIT_DATA, (resource.RLIM_INFINITY,) * 2)
    server.ask("reload")


# ---- Kills ----

STEPS = ["store", "load", "done", "fork", "exec", "step", "ready", "connect", "serve", "serving",
         "switch", "retire", "result", "drained", "give-up"]


def is_before_commit(step):
    return STEPS.index(step) <= STEPS.index("serving")


def begin_deploy(server):
    """Leaves one generation draining, and returns the client whose request holds it."""
    allow_crashes(server)
    [held] = server.hold(1)
    server.gate.wait()
    put_probe(server, "v2")
    server.ask("reload")
    put_probe(server, "v3")
    return held


@pytest.mark.parametrize("victim, step", [
    *((victim, step) for victim in ("draining", "serving") for step in STEPS),
    *(("new", step) for step in STEPS[STEPS.index("exec"):])])
def test_a_generation_is_killed(deploy, faults, victim, step):
    server = deploy(env=faults.env)
    server.allow_log(r"SIGKILL|the reload has failed")
    held = begin_deploy(server)
    idle = server.connect()
    assert idle.request("/build").text == "v2"
    at_rest = descriptor_counts(server)
    front, draining, serving = server.children()
    faults.kill_at(step, {"draining": draining, "serving": serving, "new": NEW_GENERATION}[victim],
                   signal.SIGKILL)
    result = server.control("reload")
    wait_until(lambda: faults.plan.failed and not is_alive(faults.plan.pid), "the kill")

    is_refused = victim == "new" and is_before_commit(step)
    assert result.returncode == is_refused, result
    assert not is_refused or "was ended by SIGKILL" in result.stderr
    version = "v2" if is_refused else "v3"
    assert server.request("/build").text == version
    assert idle.request("/build").text == version
    server.gate.release()
    response = held.response()
    assert response.status >= 500 if victim == "draining" else response.text == "v1"
    assert (held.request("/build").text, server.front_pid) == (version, front)
    held.close()
    idle.close()
    server.settle()
    assert_comes_to_rest(server)
    assert len(snapshots(server)) == 2
    assert_no_more_descriptors(server, [count - 1 for count in at_rest])
    server.ask("rollback")
    assert server.request("/build").text == ("v1" if is_refused else "v2")


@pytest.mark.parametrize("is_new, step", [
    *((False, step) for step in STEPS), *((True, step) for step in STEPS[STEPS.index("done"):])])
def test_a_front_is_killed(deploy, faults, is_new, step):
    """A new front that dies before the switch takes no connection with it."""
    server = deploy("IOThreads 1", env=faults.env)
    allow_crashes(server)
    server.allow_log(r"SIGKILL|has failed")
    idle, pids = server.connect(), server.children()
    assert idle.request("/build").text == "v1"
    server.reconfigure(f"IOThreads {1 + is_new}")
    put_probe(server, "v2")
    faults.kill_at(step, NEW_FRONT if is_new else server.front_pid, signal.SIGKILL)
    result = server.control("reload")
    wait_until(lambda: faults.plan.failed and not is_alive(faults.plan.pid), "the kill")

    # A front that dies at "store" may be replaced before it is needed. At "serve" and "serving",
    # the supervisor may hear of the generation's start before the front's end.
    if step not in ("store", "serve", "serving"):
        assert result.returncode == is_before_commit(step), result
    assert server.request("/build").text == ("v1" if result.returncode else "v2")
    if is_new and result.returncode:
        assert "was ended by SIGKILL" in result.stderr and idle.request("/build").text == "v1"
        wait_until(lambda: server.children() == pids, "the new processes ending")
    idle.close()
    server.settle()
    assert_comes_to_rest(server)
    server.ask("reload")
    assert server.request("/build").text == "v2"


def processes_of(faults):
    """Orphans too, which are no longer anybody's children."""
    mark = f"FAULT_PLAN={faults.env['FAULT_PLAN']}\0".encode()
    pids = []
    for path in Path("/proc").glob("[0-9]*/exe"):
        with contextlib.suppress(OSError):
            if path.readlink() == EAGERD and mark in (path.parent / "environ").read_bytes():
                pids.append(int(path.parent.name))
    return pids


@pytest.mark.parametrize("step, hangs", [*((step, False) for step in STEPS), ("exec", True)])
def test_the_supervisor_is_killed(deploy, faults, step, hangs):
    server = deploy(env=faults.env)
    held = begin_deploy(server)
    if hangs:
        put_faulty(server, "init", "hang")
    faults.kill_at(step, server.process.pid, signal.SIGKILL)
    try:
        result = server.control("reload")
        assert server.process.wait(PATIENCE) == -signal.SIGKILL
        # The old generation does not wait for the result, so it may drain before or after that.
        assert ("without an answer" in result.stderr
                or (step in ("drained", "give-up") and result.returncode == 0)), result
        put_faulty(server)
        server.start()
        assert (server.request("/build").text, len(snapshots(server))) == ("v3", 1)
        server.gate.release()
        assert held.response().text == "v1"
        held.close()
        wait_until(lambda: not processes_of(faults), "the orphans ending")
    finally:
        for pid in processes_of(faults):
            os.kill(pid, signal.SIGKILL)
