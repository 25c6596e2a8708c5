"""A reload in which something runs out, or a process is killed."""
import contextlib
import os
import re
import resource
import signal
from pathlib import Path

import pytest

from certificates import signed
from client import PATIENCE
from deploys import allow_crashes, put_faulty, put_probe, snapshots
from faults import (ANY_THREAD, DESCRIPTORS, DISK, MAIN_THREAD, MEMORY, NEW_GENERATION,
                    OTHER_THREADS, PRELOADS, THREADS, Faults, assert_comes_to_rest, open_files)
from harness import EAGERD, at, free_port, is_alive, pool, wait_until

pytestmark = PRELOADS
extra = pytest.mark.extra

# dlopen and pthread_create have words of their own for a lack of memory, and libuv aborts if its
# first loop gets no pipe.
REASONS = {MEMORY: r"memory|cannot load \S+\.so: |Resource temporarily unavailable",
           DESCRIPTORS: "Too many open files|SIGABRT during its own start", DISK: "No space left",
           THREADS: "Resource temporarily unavailable|cannot start any thread"}


@pytest.fixture
def faults(tmp_path):
    return Faults(tmp_path)


def varied(tmp_path, secure):
    """Config that takes most ways through the reader."""
    (tmp_path / "more.conf").write_text(pool("db", MaxThreads=3) + at("/db", "Executor db"))
    return (f"Define WHERE {tmp_path}\nInclude ${{WHERE}}/*.conf\nCustomLog access.log combined\n"
            "Redirect /old /new\nErrorDocument 404 gone\n" + at("/own", "Require local")
            + (f"Listen 127.0.0.1:{free_port()} https\n" + signed().lines()) * secure)


def sweep_reloads(server, faults, tmp_path, kind, pid, secure=False, **options):
    """Each reload deploys other code and another listener. Returns the causes of the refusals."""
    server.allow_log(r"\[core:(error|crit)\]")
    config, client = varied(tmp_path, secure), server.connect()
    serving, causes = "v1", []

    def other():
        return "v2" if serving == "v1" else "v1"

    def reload():
        server.reconfigure(f"{config}Listen unix:{other()}.sock\n")
        put_probe(server, other())
        return server.control("reload")

    def held():
        return open_files(server, server.process.pid)
    assert reload().returncode == 0
    serving = other()
    server.settle()
    at_rest, pid_before = len(held()), server.pid
    for result in faults.sweep(reload, kind, pid, **options):
        assert server.process.poll() is None, server.log()[-2000:]
        server.settle()
        if result.returncode == 0:
            serving, pid_before = other(), server.pid
        else:
            assert "has failed and changed nothing" in result.stderr
            causes.append(result.stderr)
        assert (client.request("/build").text, server.pid) == (serving, pid_before)
        assert [path.stem for path in server.folder.glob("*.sock")] == [serving]
    assert result.returncode == 0 and server.status()["crashes"] == 0
    wait_until(lambda: len(held()) <= at_rest, "the supervisor's descriptors returning to rest")
    assert len(snapshots(server)) == 2
    return causes


def assert_all_name(kind, causes):
    vague = [cause for cause in causes if not re.search(REASONS[kind], cause, re.IGNORECASE)]
    assert causes and not vague, "".join(vague)


def test_a_reload_that_cannot_be_prepared_for_lack_of_memory_changes_nothing(deploy, faults,
                                                                             tmp_path):
    server = deploy(env=faults.env)
    assert_all_name(MEMORY, sweep_reloads(server, faults, tmp_path, MEMORY, server.process.pid,
                                          secure=True, threads=OTHER_THREADS, depth=4))


@pytest.mark.parametrize("depth", [2, pytest.param(5, marks=extra)])
def test_the_supervisor_outlasts_a_moment_without_memory(deploy, faults, tmp_path, depth):
    server = deploy(env=faults.env)
    causes = sweep_reloads(server, faults, tmp_path, MEMORY, server.process.pid,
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


@pytest.mark.parametrize("depth", [1, pytest.param(3, marks=extra)])
def test_a_new_generation_that_runs_out_of_memory_says_so(deploy, faults, tmp_path, depth):
    server = deploy(env=faults.env)
    assert_all_name(MEMORY, sweep_reloads(server, faults, tmp_path, MEMORY, NEW_GENERATION,
                                          threads=MAIN_THREAD, depth=depth))


@pytest.mark.parametrize("kind, is_new", [(DESCRIPTORS, False), (DESCRIPTORS, True),
                                          (THREADS, False), (THREADS, True), (DISK, False)])
def test_a_reload_names_what_has_run_out(deploy, faults, tmp_path, kind, is_new):
    server = deploy(env=faults.env)
    assert_all_name(kind, sweep_reloads(server, faults, tmp_path, kind,
                                        NEW_GENERATION if is_new else server.process.pid,
                                        secure=True, threads=ANY_THREAD))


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

STEPS = ["store", "fork", "exec", "step", "ready", "serve", "serving", "retire", "retired",
         "result", "drained"]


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
    *(("new", step) for step in STEPS[2:])])
def test_a_generation_is_killed(deploy, faults, victim, step):
    server = deploy(env=faults.env)
    server.allow_log(r"SIGKILL|the reload has failed")
    held = begin_deploy(server)
    idle = server.connect()
    assert idle.request("/build").text == "v2"
    at_rest = len(server.descriptors(server.process.pid))
    draining, serving = server.children()
    faults.kill_at(step, {"draining": draining, "serving": serving, "new": NEW_GENERATION}[victim],
                   signal.SIGKILL)
    result = server.control("reload")
    wait_until(lambda: faults.plan.failed and not is_alive(faults.plan.pid), "the kill")

    is_refused = victim == "new" and STEPS.index(step) <= STEPS.index("serving")
    assert result.returncode == is_refused, result
    assert not is_refused or "was ended by SIGKILL" in result.stderr
    version = "v2" if is_refused else "v3"
    assert server.request("/build").text == version
    if victim == "draining" or is_refused:
        assert idle.request("/build").text == version
    server.gate.release()
    if victim != "draining":
        assert held.response().text == "v1"
    held.close()
    idle.close()
    server.settle()
    assert_comes_to_rest(server)
    assert len(snapshots(server)) == 2
    wait_until(lambda: len(server.descriptors(server.process.pid)) < at_rest, "descriptors")
    server.ask("rollback")
    assert server.request("/build").text == ("v1" if is_refused else "v2")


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
                or (step == "drained" and result.returncode == 0)), result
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
