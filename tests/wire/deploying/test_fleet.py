"""GracefulShutdownDelay, and restarts one by one behind HAProxy."""
import contextlib
import csv
import getpass
import os
import re
import signal
import subprocess
import time

import pytest

from client import PATIENCE, Client, UnixClient
from deploys import Traffic, allow_crashes, refused
from harness import BUNDLED_MODULES, SOURCE, at, free_port, wait_until

STATUS = (f'LoadModule status "{BUNDLED_MODULES}/mod_status.so"\n'
          + at("/server-status", "SetHandler status"))
SAMPLE = SOURCE / "conf/haproxy.cfg"
either_way = pytest.mark.parametrize("flags", [(), ("-X",)])


def is_ready(server):
    return server.request("/server-status/ready").status == 200


def begin_to_stop(server):
    assert is_ready(server)
    server.process.terminate()
    wait_until(lambda: not is_ready(server))


@either_way
def test_during_the_delay_it_serves_and_ready_fails(prepare, flags):
    server = prepare(STATUS + "GracefulShutdownDelay 1h").start(*flags)
    idle = server.connect()
    assert "connection" not in idle.request("/").headers
    begin_to_stop(server)
    assert server.request("/").status == server.request("/server-status/live").status == 200
    response = idle.request("/")
    assert (response.status, response.headers["connection"]) == (200, "close")
    idle.close()
    server.process.send_signal(signal.SIGWINCH)
    assert server.request("/").status == 200
    assert server.stop() == 0, "a second signal skips it"


@either_way
def test_the_drain_begins_once_the_delay_has_passed(prepare, flags):
    server = prepare("GracefulShutdownDelay 300ms").start(*flags)
    [held], idle = server.hold(1), server.connect()
    server.gate.wait()
    idle.request("/")
    began = time.monotonic()
    server.process.terminate()
    assert idle.rest() == b"" and time.monotonic() - began > 0.29
    server.gate.release()
    with held:
        assert held.response().status == 200
    assert server.process.wait(PATIENCE) == 0


def test_stop_says_that_it_waits_and_stop_now_skips_the_delay(serve):
    server = serve("GracefulShutdownDelay 1h")
    with server.begin("stop") as first, server.begin("stop") as second:
        try:
            for stop in (first, second):
                assert "waiting for GracefulShutdownDelay" in stop.stdout.readline()
            assert server.status()["state"] == "stopping"
            assert "the server is stopping" in refused(server, "reload")
        finally:
            server.ask("stop", "--now")
        assert all(stop.stdout.read().endswith("stopped\n") for stop in (first, second))
    assert first.returncode == second.returncode == server.process.wait(PATIENCE) == 0


def test_a_crash_during_the_delay_is_followed_by_a_generation_that_is_not_ready(deploy):
    server = deploy(STATUS + "GracefulShutdownDelay 1h")
    allow_crashes(server)
    begin_to_stop(server)
    assert server.request("/faulty/segv").status == 500
    server.expect_log("generation 2 .* is serving")
    assert server.request("/").status == 200 and not is_ready(server)
    assert server.stop() == 0


class Balancer:
    """HAProxy on the sample, as it is."""

    def __init__(self, folder, servers):
        self.port, self.admin, self.clients = free_port(), folder / "admin", []
        addresses = {f"FLEET_WEB{number}": f"127.0.0.1:{server.port}"
                     for number, server in enumerate(servers, 1)}
        settings = {**addresses, "FLEET_BIND": f"127.0.0.1:{self.port}",
                    "FLEET_ADMIN": str(self.admin), "FLEET_USER": getpass.getuser()}
        assert set(re.findall(r"presetenv (\w+)", SAMPLE.read_text())) == set(settings)
        self.log = folder / "haproxy.log"
        with open(self.log, "w") as log:
            self.process = subprocess.Popen(
                ["haproxy", "-db", "-dW", "-f", SAMPLE], stdin=subprocess.DEVNULL, stdout=log,
                stderr=log, env={**settings, "PATH": f"{os.environ['PATH']}:/usr/sbin"})

    def rows(self):
        """Its statistics, by the servers' names."""
        assert self.process.poll() is None, self.log.read_text()
        try:
            with UnixClient(self.admin) as admin:
                text = admin.send(b"show stat\n").rest().decode()
        except (FileNotFoundError, ConnectionRefusedError):
            return {}
        return {row["svname"]: row for row in csv.DictReader(text.splitlines())}

    def wait_for_requests(self, name, count):
        before = int(self.rows()[name]["hrsp_2xx"])
        wait_until(lambda: int(self.rows()[name]["hrsp_2xx"]) > before + count, f"load on {name}")

    def connect(self):
        self.clients.append(Client(self.port))
        return self.clients[-1]

    def close(self):
        for client in self.clients:
            client.close()
        self.process.kill()
        self.process.wait()


def config_from_the_sample():
    """The lines that its comment asks of each server."""
    lines = "".join(re.findall(r"(?m)^#     (.*\n)", SAMPLE.read_text()))
    return (lines.replace("${EAGERD_MODULES}", str(BUNDLED_MODULES))
            .replace("192.0.2.1", "127.0.0.1") + "CustomLog access.log %U%q\n")


@pytest.mark.extra
def test_three_servers_are_restarted_behind_haproxy_and_no_request_fails(serve, tmp_path):
    rules = re.sub(r"#.*", "", SAMPLE.read_text())
    assert "retries 0" in rules and not re.search("redispatch|retry-on", rules)
    servers = [serve(config_from_the_sample()) for _ in range(3)]
    with contextlib.closing(Balancer(tmp_path, servers)) as balancer:
        wait_until(lambda: [row["check_status"] for row in balancer.rows().values()]
                   .count("L7OK") == 3, "the first checks")
        assert balancer.connect().request("/server-status/status.json").status == 403
        # Traffic fails on a closed connection too, which is how HAProxy asks a client to retry.
        with Traffic(balancer, clients=12) as traffic:
            for index, server in enumerate(servers):
                balancer.wait_for_requests(f"web{index + 1}", 50)
                assert int(balancer.rows()[f"web{index + 1}"]["reuse"]) > 0
                server.ask("stop")
                assert server.process.wait(PATIENCE) == 0
                server.start()
                balancer.wait_for_requests(f"web{index + 1}", 50)
        backend = balancer.rows()["BACKEND"]
        assert [backend[name] for name in ("wretr", "wredis", "econ", "eresp")] == ["0"] * 4
    for name in ("web1", "web2", "web3"):
        assert re.search(rf"eagerd/{name} is DOWN, reason: Layer7 wrong status, code: 503",
                         balancer.log.read_text()), "it left by `ready`, before its port closed"
    for server in servers:
        server.ask("stop", "--now")
        server.process.wait(PATIENCE)
    handled = [line for server in servers for line in
               (server.folder / "access.log").read_text().splitlines() if line.startswith("/echo")]
    assert sorted(handled) == sorted(traffic.answered), "each request ran once"
