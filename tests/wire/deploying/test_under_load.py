"""Reloads and crashes under load: no connection notices them, and no request runs twice."""
import collections
import itertools
import re
import subprocess
from types import SimpleNamespace

import pytest

from certificates import signed
from client import PATIENCE, Client
from deploys import Traffic, at_rest, swap
from harness import at, free_port, wait_until
from secure_clients import Http2Client, TlsClient

PATIENT = "RequestReadTimeout header=0\nTimeout 1h\nKeepAliveTimeout 1h\n"

FETCH_WITHOUT_PAUSE = """
window.fetched = []; window.failures = []; window.goesOn = true;
window.ended = Promise.all([0, 1, 2, 3].map(async lane => {
    for (let count = 0; goesOn; count++) {
        const target = `/echo?chromium-${lane}-${count}`;
        try {
            const reply = await fetch(target, {method: 'POST', body: target});
            (await reply.text() === target ? fetched : failures).push(target);
        } catch (error) {
            failures.push(`${target}: ${error}`);
        }
    }
})); null"""


class Site:
    """A server for plain HTTP/1, TLS and HTTP/2 at once."""

    def __init__(self, crashing, runs):
        self.runs, self.secure_port = runs, free_port()
        self.config = (f"Listen 127.0.0.1:{self.secure_port} https\n" + signed().lines() + PATIENT
                       + runs.config)
        self.server = crashing(self.config, env=runs.env)

    def connect(self, kind):
        self.server.clients.append(kind(self.server.port if kind is Client else self.secure_port))
        return self.server.clients[-1]

    def reload(self, count, watchers):
        """With new code, and a Require line that takes the place of the last one."""
        version = f"v{count % 2 + 1}"
        self.server.reconfigure(self.config + at(f"/show/{count}", "Require all denied"))
        swap(self.server, version)
        for watcher in watchers:
            assert watcher.request(f"/show/{count}").status == 403
            assert watcher.request(f"/show/{count - 1}").status == 200
            assert watcher.request("/build").text == version

    def disturb(self, reloads, crashes):
        """Returns the targets of the load, which have all been answered."""
        kinds = (Client, TlsClient, Http2Client)
        watchers = [self.connect(kind) for kind in kinds]
        in_turn = itertools.cycle(kinds)
        traffic = Traffic(SimpleNamespace(connect=lambda: self.connect(next(in_turn))), 9)
        assert [client.request("/").status for client in self.server.clients] == [200] * 12
        accepted = self.server.status()["connections"]["accepted"]
        with traffic:
            for count in range(1, reloads + 1):
                self.reload(count, watchers)
                if count % (reloads // crashes) == 0:
                    culprit = watchers[count // (reloads // crashes) % len(watchers)]
                    assert culprit.request(f"/faulty/segv?{count}").status == 500
            assert [watcher.request("/").status for watcher in watchers] == [200] * 3

        status = self.server.status()
        assert (status["crashes"], status["connections"]["accepted"]) == (crashes, accepted)
        assert not any(client.has_news() or client.is_multiplexed and client.goaways
                       for client in self.server.clients)
        assert list(self.runs.of("/faulty").values()) == [1] * crashes
        return traffic.answered


def test_reloads_and_crashes_touch_no_connection_of_any_kind(crashing, runs):
    answered = Site(crashing, runs).disturb(reloads=12, crashes=3)
    assert runs.of("/echo") == collections.Counter(answered)


@pytest.mark.extra
def test_200_reloads_and_20_crashes_touch_no_connection_and_no_fetch(crashing, runs, browser):
    site = Site(crashing, runs)
    browser.visit(f"https://127.0.0.1:{site.secure_port}/")
    browser.evaluate(FETCH_WITHOUT_PAUSE)
    browser.wait_for("fetched.length > 0")
    answered = site.disturb(reloads=200, crashes=20)
    assert browser.evaluate("goesOn = false; ended.then(() => failures)") == []
    assert runs.of("/echo") == collections.Counter(answered + browser.evaluate("fetched"))


def test_a_hundred_swaps_lose_and_repeat_nothing(deploy):
    server = deploy('CustomLog access.log "%U%q"')
    swap(server, "v2")  # from now on a snapshot is kept for a rollback
    before = at_rest(server)
    watcher = server.connect()
    with Traffic(server) as traffic:
        for count in range(100):
            swap(server, f"v{count % 2 + 1}")
            assert watcher.request("/build").text == f"v{count % 2 + 1}"
    for client in server.clients:
        client.close()
    wait_until(lambda: at_rest(server) == before)
    server.stop()
    handled = re.findall(r"/echo\S+", (server.folder / "access.log").read_text())
    assert collections.Counter(handled) == collections.Counter(traffic.answered)


def swap_with_idle_connections(server, swaps):
    clients = [server.connect() for _ in range(5000)]
    wait_until(lambda: server.status()["connections"]["open"] >= 5000)
    for count in range(swaps):
        swap(server, f"v{count % 2 + 1}")
        assert clients[count * 37].request("/build").text == f"v{count % 2 + 1}"
    swap(server, "v3")
    assert {client.request("/build").text for client in clients} == {"v3"}
    for client in clients:
        client.close()


def test_five_thousand_idle_connections_stay_open(deploy):
    swap_with_idle_connections(deploy(PATIENT), 3)


PIPELINE = """
init = function() batch = string.rep(wrk.format("POST", "/echo", nil, "body"), DEPTH) end
request = function() return batch end
"""


@pytest.mark.extra
@pytest.mark.parametrize("depth, idle", [(1, False), (16, False), (1, True)])
def test_a_hundred_swaps_under_wrk(deploy, depth, idle):
    server = deploy(PATIENT + 'CustomLog access.log "%{remote}p %k %U"')
    swap(server, "v2")
    before = at_rest(server)
    script = server.folder / "pipeline.lua"
    script.write_text(PIPELINE.replace("DEPTH", str(depth)))
    with subprocess.Popen(["wrk", "-t1", "-c64", "-d120s", "--timeout=20s", "-s", script,
                           f"http://127.0.0.1:{server.port}/"], stdout=subprocess.PIPE,
                          text=True) as wrk:
        try:
            wait_until(lambda: server.status()["connections"]["open"] == 64)
            if idle:
                swap_with_idle_connections(server, 100)
            for count in range(0 if idle else 100):
                swap(server, f"v{count % 2 + 1}")
        finally:
            wrk.send_signal(2)
        report = wrk.communicate(timeout=PATIENCE)[0]
    assert "Socket errors" not in report and "Non-2xx" not in report, report
    wait_until(lambda: at_rest(server) == before)
    server.stop()
    # On each of wrk's connections, the requests are numbered without a gap or a repeat.
    numbers = collections.defaultdict(list)
    log = (server.folder / "access.log").read_text()
    for port, number in re.findall(r"(\d+) (\d+) /echo", log):
        numbers[port].append(int(number))
    assert len(numbers) == 64
    assert all(sorted(seen) == list(range(len(seen))) for seen in numbers.values())
    counted = int(re.search(r"(\d+) requests in", report)[1])
    assert 0 <= sum(map(len, numbers.values())) - counted <= 64 * depth
