"""The supervisor and its commands, when the machine or a generation lets them down."""
import contextlib
import os
import pty
import pwd
import select
import shutil
import signal
import socket
import subprocess
import termios
from pathlib import Path

import pytest

from client import PATIENCE
from deploys import allow_crashes, refused, snapshots
from faults import PRELOADS, built
from harness import EAGERCTL, TEST_MODULES, at, is_alive, wait_until
from recorders import RECORDERS

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")


def preloading(name, source, **env):
    return {"LD_PRELOAD": str(built(name, "#include <dlfcn.h>\n" + source)), **env}


# ---- Starting ----

@pytest.mark.parametrize("config, obstacle, message", [
    ("RuntimeDir eagerd.conf/a/run", "a", "cannot use RuntimeDir"),
    ("RuntimeDir eagerd.conf", "a", "cannot use RuntimeDir"),
    ("", "run/eagerd.pid", "cannot use RuntimeDir"),
    ("", "run/control.sock", "cannot make the control socket"),
    ("CustomLog eagerd.conf/a/log common", "a", "cannot open the log"),
    ("LoadModule a mod_a.so", "mod_a.so", "mod_a.so: it is not a regular file"),
    ("User 4000000", "a", "has no entry that gives its group"),
    ("User '#0'\nGroup no-such-group", "a", 'there is no group "no-such-group"')])
def test_a_start_names_what_is_in_its_way(prepare, config, obstacle, message):
    server = prepare(config)
    (server.folder / obstacle).mkdir(parents=True)
    assert message in server.refusal()
    assert not (server.folder / "run/eagerd.pid").is_file()
    assert not (server.folder / "run/snapshots").exists()


@PRELOADS
def test_a_runtime_dir_that_is_mounted_noexec_is_named(prepare):
    assert "is mounted noexec" in prepare().refusal(env=preloading("noexec", """
        #include <sys/statvfs.h>
        int statvfs(const char *path, struct statvfs *facts) {
            facts->f_flag = ST_NOEXEC;
            return 0;
        }"""))


@PRELOADS
def test_without_ipv6_a_bare_port_is_ipv4s(prepare):
    server = prepare()
    server.config.write_text(server.config.read_text().replace("Listen 127.0.0.1:", "Listen "))
    server.start(env=preloading("no_ipv6", """
        #include <errno.h>
        #include <sys/socket.h>
        int socket(int family, int type, int protocol) {
            __typeof__(socket) *real = dlsym(RTLD_NEXT, "socket");
            return family == AF_INET6 ? errno = EAFNOSUPPORT, -1 : real(family, type, protocol);
        }"""))
    server.ask("reload")
    assert server.request("/").status == 200


@PRELOADS
def test_without_libsystemd_only_passed_sockets_fail_the_start(prepare, tmp_path):
    env = preloading("no_systemd", """
        #include <string.h>
        void *dlopen(const char *file, int flags) {
            __typeof__(dlopen) *real = dlsym(RTLD_NEXT, "dlopen");
            return file && strncmp(file, "libsystemd", 10) == 0 ? NULL : real(file, flags);
        }""", NOTIFY_SOCKET=str(tmp_path / "notify"))
    assert "NOTIFY_SOCKET is ignored: libsystemd.so.0" in prepare().start(env=env).log()
    assert "LISTEN_FDS: libsystemd.so.0" in prepare().refusal(env={**env, "LISTEN_FDS": "1"})


def test_closed_standard_streams_are_given_to_no_socket(serve):
    server = serve(preexec_fn=lambda: os.closerange(0, 3))
    assert [os.readlink(f"/proc/{server.process.pid}/fd/{fd}") for fd in range(3)] == [
        "/dev/null"] * 3
    assert server.request("/").status == 200


def test_modules_whose_files_have_one_name_get_a_copy_each(prepare):
    server = prepare("LoadModule probe a/mod.so\nLoadModule api b/mod.so\n"
                     + at("/", "SetHandler probe"), probe=False)
    for folder, name in (("a", "probe"), ("b", "api")):
        (server.folder / folder).mkdir()
        shutil.copy(TEST_MODULES / f"mod_{name}.so", server.folder / folder / "mod.so")
    assert server.start().request("/").status == 200
    assert {path.name for path in snapshots(server)[0].iterdir()} == {
        "config", "mod.so", "1-mod.so"}


# ---- Running ----

def test_a_reload_mends_a_server_whose_snapshots_were_cleaned_away(serve, recorder):
    server = serve(RECORDERS + recorder.notify())
    allow_crashes(server)
    server.allow_log("the respawn has failed|its process cannot be started")
    shutil.rmtree(server.folder / "run/snapshots")
    assert "cannot be started: No such file" in server.control("alarm-test").stdout
    os.kill(server.pid, signal.SIGKILL)
    server.expect_log("cannot start a generation from .*: No such file")
    waiting = server.connect().start("/")
    assert refused(server, "renew").endswith("the renew has failed\n")
    assert "the server is respawning" in refused(server, "status")
    server.ask("reload")
    assert waiting.response().status == 200


def test_a_generation_that_does_not_answer_is_named_and_the_rest_is_shown(serve):
    server = serve("WatchdogTimeout 0")
    server.hold(1)
    server.gate.wait()
    old = server.pid
    server.ask("reload")
    server.hold(1, "/hold/other")
    server.gate.wait(2)
    assert f"generation 1 (pid {old}): draining for" in server.ask("status")
    os.kill(old, signal.SIGSTOP)
    try:
        wait_until(lambda: "State:\tT" in Path(f"/proc/{old}/status").read_text())
        result = server.control("requests")
    finally:
        os.kill(old, signal.SIGCONT)
    assert result.returncode == 1 and "eagerctl: generation 1 does not answer\n" in result.stderr
    assert "/hold/other" in result.stdout


def test_a_runtime_dir_under_another_name_is_no_change(server):
    (server.folder / "alias").symlink_to("run")
    server.configure("RuntimeDir alias")
    assert "config changed" in server.ask("reload")


@as_root
def test_another_user_gets_no_answer_whatever_the_sockets_mode(server, monkeypatch):
    monkeypatch.chdir(server.folder / "run")
    os.chmod(".", 0o755)
    os.chmod("control.sock", 0o666)
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(PATIENCE)
        os.seteuid(pwd.getpwnam("nobody").pw_uid)
        try:
            client.connect("control.sock")
        finally:
            os.seteuid(0)
        with contextlib.suppress(ConnectionError):
            client.sendall(b'{"type": "stop"}\n')
            assert client.recv(4096) == b""
    assert server.status()["state"] == "serving"


def test_an_interrupted_top_gives_the_terminal_back(server):
    master, terminal = pty.openpty()
    modes, seen = termios.tcgetattr(terminal), bytearray()

    def has_shown(text):
        if select.select([master], [], [], 0)[0]:
            seen.extend(os.read(master, 65536))
        return text in seen
    with subprocess.Popen([EAGERCTL, "-f", server.config, "top"], stdin=terminal,
                          stdout=terminal) as top:
        try:
            wait_until(lambda: has_shown(b"q quits"), "the first frame")
            assert termios.tcgetattr(terminal) != modes
        finally:
            top.send_signal(signal.SIGINT)
        wait_until(lambda: has_shown(b"\033[?1049l"), "leaving the screen")
    assert (top.returncode, termios.tcgetattr(terminal)) == (0, modes)
    os.close(master)
    os.close(terminal)


# ---- Stopping ----

def test_stop_now_does_not_wait_for_a_config_that_never_ends(server):
    os.mkfifo(server.folder / "slow.conf")
    with open(server.folder / "slow.conf", "r+b", buffering=0):
        server.configure("Include slow.conf")
        generation = server.pid
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: str(server.folder / "slow.conf") in server.descriptors(
            server.process.pid), "the reload reading it")
        server.configure()  # for eagerctl, which reads it too
        server.ask("stop", "--now")
        assert (server.process.wait(PATIENCE), is_alive(generation)) == (0, False)
    assert [path.name for path in (server.folder / "run").iterdir()] == ["eagerd.layout"]


def test_a_stopping_server_takes_no_setting(server):
    [held] = server.hold(1)
    server.gate.wait()
    server.process.send_signal(signal.SIGTERM)
    server.expect_log("stopping on SIGTERM")
    assert "the server is stopping" in refused(server, "set", "default", "MaxThreads=300")
    server.gate.release()
    with held:
        assert held.response().status == 200
    assert server.process.wait(PATIENCE) == 0


def test_stop_now_cuts_a_server_that_runs_as_one_process(prepare):
    server = prepare("GracefulShutdownTimeout 0").start("-X")
    server.allow_log("cut after running")
    [held] = server.hold(1)
    server.gate.wait()
    server.ask("stop", "--now")
    assert (server.process.wait(PATIENCE), held.rest()) == (0, b"")
