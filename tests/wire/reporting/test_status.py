"""The status module's endpoints: who may see them, the health checks, and httpd's ?auto."""
import json
import re
import signal
import sys

import pytest

from client import PATIENCE, Client
from harness import SUPPORT, at, free_port, pool, run, wait_until
from monitoring import CREW, LOAD_STATUS, STATUS, saturate

FIGURES = ["/server/metrics", "/server/status.json", "/server?auto", "/server/live",
           "/server/ready"]
EVERYTHING = [*FIGURES, "/server/", "/server/assets/any.js"]


def statuses(server, targets, **options):
    return {server.request(target, **options).status for target in targets}


def test_each_endpoint_has_its_type_and_is_never_cached(serve):
    server = serve(STATUS)
    responses = [server.request(target) for target in FIGURES]
    assert {(one.status, one.headers["cache-control"]) for one in responses} == {(200, "no-store")}
    assert [one.headers["content-type"] for one in responses] == [
        "text/plain; version=0.0.4; charset=utf-8", "application/json",
        *["text/plain; charset=utf-8"] * 3]
    assert json.loads(responses[1].body)["pid"] == server.pid
    assert [one.text for one in responses[3:]] == ["live\n", "ready\n"]


def test_everything_answers_while_every_thread_is_busy_and_the_queue_is_full(serve):
    server = serve(STATUS + pool(MaxThreads=3, MaxQueueSize=2, StallThreshold="50ms"))
    server.allow_log("stall")
    saturate(server, 3, 2)
    server.wait_for(stalled=True)
    assert statuses(server, FIGURES) == {200}
    assert server.counters()["completed"] == 0


def test_what_a_proxy_has_forwarded_is_refused_and_told_the_remedy(serve):
    server = serve(STATUS)
    for header in ("Forwarded", "x-forwarded-for", "X-Forwarded-Host", "X-Forwarded-Proto",
                   "X-Real-IP", "Via"):
        for value in "127.0.0.1", "":
            assert statuses(server, EVERYTHING, headers={header: value}) == {403}, header
    refusal = server.request("/server/metrics", headers={"Via": "1.1 proxy"})
    assert "the header Via" in refusal.text and '"Require ip' in refusal.text
    assert refusal.headers["cache-control"] == "no-store"


@pytest.mark.parametrize("line", ["Require all granted", "Require ip 0.0.0.0/0", "Require local"])
def test_a_line_around_the_mount_that_is_open_to_a_proxy_does_not_open_it(serve, line):
    server = serve(at("/", line) + STATUS + at("/server/ready", "Require all granted"))
    forwarded = {"X-Forwarded-For": "203.0.113.7"}
    assert statuses(server, FIGURES) == {200}
    assert statuses(server, FIGURES[:-1], headers=forwarded) == {403}
    assert server.request("/server/ready", headers=forwarded).status == 200


def test_every_kind_of_loopback_client_is_let_in(serve):
    port = free_port()
    server = serve(f"{STATUS}Listen {port}")
    server.port = port
    for way in {"source": "127.9.9.9"}, {"host": "::1"}, {"host": "::ffff:127.0.0.1"}:
        assert server.connect(**way).request("/server/live").status == 200, way


def test_a_require_line_takes_the_place_of_the_guard_where_it_applies(serve):
    server = serve(STATUS + at("/server/ready", "Require all granted")
                   + at("/server/metrics", "Require ip 127.0.0.2"))
    forwarded = {"X-Forwarded-For": "192.0.2.7"}
    other = server.connect(source="127.0.0.2")
    assert [other.request(f"/server/{name}", headers=forwarded).status
            for name in ("ready", "metrics", "live")] == [200, 200, 403]
    assert server.request("/server/metrics").status == 403


FROM_ANOTHER_ADDRESS = """
import sys
from pathlib import Path
from harness import Server
from own_network import add_address
add_address("192.0.2.1")
server = Server(Path(sys.argv[1]), sys.argv[2], probe=False)
try:
    server.start()
    for target in sys.argv[3:]:
        print(server.connect(source="192.0.2.1").request(target).status)
finally:
    server.finish()
"""


def test_a_client_that_is_not_on_loopback_needs_a_require_line(tmp_path):
    """Its address is on the loopback interface of a new network namespace."""
    if run("unshare", "-rn", "true").returncode != 0:
        pytest.skip("this user may not make a network namespace")
    result = run("unshare", "-rn", sys.executable, "-B", "-c", FROM_ANOTHER_ADDRESS, tmp_path,
                 STATUS + at("/open", "SetHandler status", "Require ip 192.0.2.0/24"),
                 "/open/metrics", *EVERYTHING, cwd=SUPPORT)
    assert result.stdout.split() == ["200", *["403"] * len(EVERYTHING)], result.stderr
    assert result.returncode == 0, result.stderr


def half_sent(server, target):
    """A request that the server has begun to read, so that a drain waits for it."""
    client = server.connect().send(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
                                   + f"GET {target} HTTP/1.1\r\nHo".encode())
    assert client.response().status == 200
    return client


def test_ready_fails_while_the_server_stops_and_live_does_not(serve):
    server = serve(STATUS)
    idle = server.connect()
    assert idle.request("/server/ready").status == 200
    clients = [half_sent(server, f"/server/{name}") for name in ("ready", "live", "metrics")]
    server.process.send_signal(signal.SIGTERM)
    assert idle.rest() == b""
    ready, live, metrics = (client.send(b"st: a\r\n\r\n").response() for client in clients)
    assert (ready.status, ready.text, live.status, metrics.status) == (503, "stopping\n", 200, 200)
    for client in clients:
        client.close()
    assert server.process.wait(PATIENCE) == 0


def test_ready_holds_in_both_generations_of_a_reload(serve):
    server = serve(STATUS + pool(MaxThreads=1) + at("/server/ready", "Executor default")
                   + at("/other", "SetHandler status"))
    # A request that is queued stays with the old generation.
    server.hold(1)
    server.gate.wait()
    old, = server.line_up("a", path="/server/ready")
    with Client(server.port) as client, server.begin("reload") as reload:
        while reload.poll() is None:
            assert client.request("/other/ready").status == 200
    assert reload.returncode == 0
    assert server.request("/server/ready").status == 200
    server.gate.release(1)
    assert old.response().status == 200
    server.settle()


def auto(server):
    return dict(line.split(": ") for line in server.request("/server?auto").text.splitlines())


def test_auto_counts_the_workers_of_the_servers_own_executors(serve):
    server = serve(STATUS + CREW + pool(MinSpareThreads=5, MaxThreads=8)
                   + pool("admin", MinSpareThreads=1, MaxThreads=1))
    server.hold(2)
    server.gate.wait(2)
    server.wait_for(threads=5)
    fields = auto(server)
    assert (fields["BusyWorkers"], fields["IdleWorkers"]) == ("3", "3")
    assert (fields["Scoreboard"], fields["ConnsTotal"]) == ("WWW___...", "3")
    assert list(fields).index("Scoreboard") < 16
    assert re.fullmatch(r"eagerd/\d+\.\d+\.\d+", fields.pop("ServerVersion"))
    del fields["Scoreboard"]
    assert all(re.fullmatch(r"\d+(\.\d{3})?", value) for value in fields.values()), fields


def test_auto_adds_up_the_traffic_of_the_serving_generation(serve):
    server = serve(STATUS)
    server.hold(1)
    server.gate.wait()
    server.ask("reload")
    for target in "/bytes?size=102400", "/sleep?ms=30", "/nowhere":
        server.request(target)
    wait_until(lambda: len(server.status()["responses"]) == 3)
    fields = auto(server)
    assert fields.items() >= {"Total Accesses": "3", "Total kBytes": "100", "Processes": "2",
                              "Stopping": "1", "ParentServerConfigGeneration": "2"}.items()
    duration_ms = int(fields["Total Duration"])
    assert duration_ms >= 30
    assert float(fields["DurationPerReq"]) == pytest.approx(duration_ms / 3, abs=1)
    assert float(fields["BytesPerReq"]) == pytest.approx(102400 / 3, rel=0.01)
    assert float(fields["BytesPerSec"]) == pytest.approx(
        float(fields["ReqPerSec"]) * float(fields["BytesPerReq"]), rel=0.01)
    server.gate.release()
    server.settle()


def test_the_module_can_be_mounted_at_the_root_of_a_single_process(prepare):
    server = prepare(LOAD_STATUS + at("/", "SetHandler status"), probe=False).start("-X")
    assert statuses(server, ["/metrics", "/status.json", "/?auto", "/live", "/ready"]) == {200}
    assert "eagerd_reloads_total" not in server.request("/metrics").text
