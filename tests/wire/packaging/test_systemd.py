"""systemd's notify and activation protocols, over real sockets."""
import fcntl
import os
import re
import signal
import socket
import time
from pathlib import Path

import pytest

from client import PATIENCE, Client, UnixClient
from deploys import FAULTY, put_faulty, refused
from harness import free_port, program, wait_until


class Manager:
    """Stands where systemd does, at NOTIFY_SOCKET."""

    def __init__(self, address):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.settimeout(PATIENCE)
        self.socket.bind(address.replace("@", "\0"))
        self.env = {"NOTIFY_SOCKET": address}

    def next(self):
        return dict(line.split("=", 1) for line in self.socket.recv(4096).decode().splitlines())

    def until(self, name):
        """The first message that has it."""
        deadline = time.monotonic() + PATIENCE
        while name not in (message := self.next()):
            assert time.monotonic() < deadline, f"no {name} has come"
        return message

    def rest(self):
        """What has come so far."""
        messages = []
        self.socket.settimeout(0)
        try:
            while True:
                messages.append(self.next())
        except BlockingIOError:
            self.socket.settimeout(PATIENCE)
            return messages


@pytest.fixture
def manager(tmp_path):
    manager = Manager(str(tmp_path / "notify"))
    with manager.socket:
        yield manager


@pytest.fixture
def listener():
    """listener(address) gives a listening socket, as a socket unit would."""
    sockets = []

    def make(address, family=socket.AF_INET, kind=socket.SOCK_STREAM):
        with socket.socket(family, kind) as low:
            if family == socket.AF_INET6:
                low.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
            low.bind(address)
            if kind == socket.SOCK_STREAM:
                low.listen()
            sockets.append(socket.socket(fileno=fcntl.fcntl(low, fcntl.F_DUPFD_CLOEXEC, 200)))
        return sockets[-1]
    yield make
    for each in sockets:
        each.close()


def passing(*sockets, **env):
    """The options that start a server with those sockets."""
    moves = " ".join(f"{3 + i}<&{each.fileno()}-" for i, each in enumerate(sockets))
    return {"prefix": ["bash", "-c", f'LISTEN_PID=$$ exec "$@" {moves}', "bash"],
            "pass_fds": [each.fileno() for each in sockets],
            "env": {"LISTEN_FDS": str(len(sockets)), **env}}


def has_libsystemd(pid):
    return "libsystemd" in Path(f"/proc/{pid}/maps").read_text()


def test_the_messages_of_a_start_reloads_and_a_stop(deploy, manager):
    server = deploy(env=manager.env)
    assert manager.until("READY")["STATUS"] == f"generation 1 (pid {server.pid}) is serving"
    before_us = time.monotonic_ns() // 1000
    server.ask("reload")
    reloading = manager.next()
    assert reloading["RELOADING"] == "1" and int(reloading["MONOTONIC_USEC"]) >= before_us
    assert manager.next() == {"READY": "1", "STATUS": f"generation 2 (pid {server.pid}) is serving"}

    server.reconfigure("Typo")
    refused(server, "reload")
    assert "RELOADING" in manager.next()
    assert re.match("generation 2 .* the last reload has failed", manager.until("READY")["STATUS"])
    assert server.stop() == 0
    assert manager.rest() == [{"STOPPING": "1", "STATUS": "stopping"}]


@pytest.mark.parametrize("how", ["hang", "error"])
def test_a_server_that_never_serves_is_never_ready(prepare, manager, how):
    server = prepare(FAULTY + ("StartTimeout 300ms" if how == "hang" else ""))
    put_faulty(server, "init", how)
    server.refusal(env=manager.env)
    messages = manager.rest()
    assert messages[0] == {"STATUS": "starting"}
    assert not [message for message in messages if "READY" in message]


def test_a_crash_changes_only_the_status(crashing, manager):
    server = crashing(env=manager.env)
    manager.until("READY")
    server.request("/faulty/segv")
    assert manager.next() == {"STATUS": "respawning after a crash, see the error log"}
    assert manager.next() == {"STATUS": f"generation 2 (pid {server.status()['pid']}) is serving"}


def test_a_fronts_death_changes_only_the_status(crashing, manager):
    server = crashing(env=manager.env)
    serving = manager.until("READY")["STATUS"]
    os.kill(server.front_pid, signal.SIGKILL)
    assert manager.next() == {"STATUS": "respawning after a crash, see the error log"}
    assert manager.next() == {"STATUS": serving}


def test_a_reopen_leaves_the_service_ready(serve, manager):
    server = serve(env=manager.env)
    serving = manager.until("READY")
    server.ask("reopen")
    assert manager.until("READY") == serving


def test_stopping_is_told_when_the_delay_begins(serve, manager):
    server = serve("GracefulShutdownDelay 1h", env=manager.env)
    server.process.terminate()
    assert "GracefulShutdownDelay" in manager.until("STOPPING")["STATUS"]
    assert server.stop() == 0


@pytest.mark.parametrize("flags", [(), ("-X",)])
def test_the_watchdog_is_fed_at_an_abstract_address(prepare, flags):
    server = prepare()
    manager = Manager(f"@{server.gate.name}-notify")
    with manager.socket:
        server.start(*flags, env={**manager.env, "WATCHDOG_USEC": "200000"})
        manager.until("READY")
        for _ in range(3):
            assert manager.until("WATCHDOG") == {"WATCHDOG": "1"}
        server.process.terminate()
        manager.until("STOPPING")
    assert server.process.wait(PATIENCE) == 0


def test_variables_that_are_meant_for_another_process_are_ignored(serve, manager):
    server = serve(env={**manager.env, "WATCHDOG_USEC": "1000", "WATCHDOG_PID": "1",
                        "LISTEN_FDS": "1", "LISTEN_PID": "1"})
    assert server.stop() == 0
    assert not [message for message in manager.rest() if "WATCHDOG" in message]


def test_a_notify_socket_that_has_gone_costs_only_a_warning(serve, tmp_path):
    server = serve(env={"NOTIFY_SOCKET": str(tmp_path / "absent")})
    server.expect_log("cannot reach systemd at NOTIFY_SOCKET")
    assert server.request("/").status == 200


def test_nothing_of_systemd_reaches_a_generation(prepare, manager, listener):
    server = prepare()
    server.start(**passing(listener(("127.0.0.1", server.port)), **manager.env,
                           LISTEN_FDNAMES="web", WATCHDOG_USEC="60000000", WATCHDOG_PID="1",
                           LISTEN_ADDRESS="a module's own"))
    environment = Path(f"/proc/{server.pid}/environ").read_text()
    assert re.findall(r"(?:^|\0)((?:NOTIFY|LISTEN|WATCHDOG)_\w+)", environment) == [
        "LISTEN_ADDRESS"]
    assert has_libsystemd(server.process.pid) and not has_libsystemd(server.pid)


def test_without_systemd_its_library_is_not_loaded(prepare, monkeypatch):
    monkeypatch.delenv("NOTIFY_SOCKET", raising=False)
    assert not has_libsystemd(prepare().start().process.pid)


@pytest.mark.parametrize("flags", [(), ("-X",)])
def test_passed_sockets_keep_their_clients_through_a_restart(prepare, listener, flags):
    own_port = free_port()
    server = prepare(f"Listen unix:http\nListen 127.0.0.1:{own_port}\nUnixSocketMode 0600")
    path = server.folder / "http"
    options = passing(listener(str(path), socket.AF_UNIX), listener(("127.0.0.1", server.port)))
    path.chmod(0o666)
    for _ in range(2):
        with Client(server.port).start("/") as tcp, UnixClient(path).start("/") as unix:
            server.start(*flags, **options)
            assert tcp.response().status == unix.response().status == 200
        with Client(own_port) as client:
            assert client.request("/").status == 200
        assert server.stop() == 0
    assert path.stat().st_mode & 0o777 == 0o666, "the file is systemd's"


def test_passed_sockets_last_through_reloads_which_cannot_drop_them(prepare, listener):
    server = prepare("Listen unix:http")
    path = server.folder / "http"
    server.start(**passing(listener(("127.0.0.1", server.port)),
                           listener(str(path), socket.AF_UNIX)))
    server.ask("reload")
    server.configure()
    assert f'add "Listen unix:{path}"' in refused(server, "reload")
    server.ask("renew")
    server.settle()
    with UnixClient(path) as client:
        assert client.request("/").status == server.request("/").status == 200


def test_a_bare_port_matches_a_socket_for_both_families(prepare, listener):
    server, port = prepare(), free_port()
    try:
        options = passing(listener(("::", port), socket.AF_INET6))
    except OSError:
        pytest.skip("there is no IPv6")
    server.configure(f"Listen 0.0.0.0:{port}")
    log = server.refusal(**options)
    assert f'matches no Listen line; add "Listen {port}"' in log and "cannot listen" not in log
    server.configure(f"Listen {port}")
    server.start(**options)
    with Client(port) as client:
        assert client.request("/").status == 200


def test_a_passed_socket_that_cannot_be_used_fails_the_start(prepare, listener):
    server, port = prepare(), free_port()
    assert f'matches no Listen line; add "Listen 127.0.0.1:{port}"' in server.refusal(
        **passing(listener(("127.0.0.1", port))))
    assert "descriptor 3, which systemd has passed, is not a listening stream" in server.refusal(
        **passing(listener(("127.0.0.1", 0), kind=socket.SOCK_DGRAM)))
    assert "nor a Unix socket with an absolute path" in server.refusal(
        **passing(listener(f"\0{server.gate.name}-web", socket.AF_UNIX)))
    assert "cannot take the sockets of LISTEN_FDS" in server.refusal(**passing(LISTEN_FDS="many"))


@pytest.mark.extra
def test_systemd_socket_activate_starts_it_on_the_first_connection(prepare, manager):
    server = prepare("Listen unix:http")
    path = server.folder / "http"
    server.spawn(env=manager.env, prefix=[
        program("systemd-socket-activate"), "-E", "NOTIFY_SOCKET",
        "-l", f"127.0.0.1:{server.port}", "-l", path])
    wait_until(lambda: server.log().count("Listening on") == 2)
    assert server.request("/").status == 200
    manager.until("READY")
    os.kill(server.process.pid, signal.SIGHUP)
    manager.until("RELOADING")
    assert manager.until("READY")["STATUS"].startswith("generation 2 ")
    with UnixClient(path) as client:
        assert client.request("/").status == 200
