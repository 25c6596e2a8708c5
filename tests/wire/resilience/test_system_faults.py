"""The date jumps, the error log is slow or stalls, and a crowd of clients misbehaves."""
import contextlib
import email.utils
import os
import re
import signal
import time

import pytest

from client import request_bytes
from deploys import put_probe
from faults import NEW_GENERATION, PRELOADS, Faults, assert_comes_to_rest, built, open_files
from harness import STREAMS, api_at, pool, wait_until

YEAR_S = 365 * 86400

SLOW_COLLECTOR = """
#include <eagerd_hooks.h>
#include <unistd.h>

static void collect(const eg_sample *sample, const eg_options *options) {
    usleep(50000);
}
EG_MODULE(slow, .collectors = (const eg_collector[]){{"slow", .collect = collect}, {0}});
"""


@PRELOADS
@pytest.mark.parametrize("shift_s", [YEAR_S, -YEAR_S])
def test_a_jump_of_the_date_moves_no_deadline(serve, tmp_path, shift_s):
    faults = Faults(tmp_path)
    server = serve(f"LoadModule slow {built('slow', SLOW_COLLECTOR)}\nCollect slow every=1m\n"
                   + STREAMS + pool(RunTimeout="1m"), env=faults.env)
    idle, [held], parked = server.connect(), server.hold(1), server.connect()
    server.gate.wait()
    parked.start("/s/park?ms=300&then=answer")
    server.expect_log("parked: done")
    faults.plan.date_shift_s = shift_s
    assert parked.response().text == "nothing new"
    date = email.utils.parsedate_to_datetime(idle.request("/").headers["date"])
    assert abs(date.timestamp() - time.time() - shift_s) < 3600
    assert 0 < server.status()["uptime_ms"] < 3600000
    server.gate.release()
    assert held.response().status == 200
    server.ask("reload")
    server.settle()
    assert idle.request("/").status == 200
    assert "streams has stopped" in server.log()


@PRELOADS
def test_what_init_logs_to_a_slow_disk_is_there_once_the_server_serves(serve, tmp_path):
    faults = Faults(tmp_path)
    faults.plan.pid, faults.plan.log_delay_ms = NEW_GENERATION, 100
    server = serve(api_at("/a"), env=faults.env)
    assert re.findall("life: .*|is serving on", server.log()) == [
        "life: start", "life: init /a", "is serving on"]


@PRELOADS
def test_a_log_that_is_slower_than_the_start_timeout_fails_no_start(serve, tmp_path):
    faults = Faults(tmp_path)
    faults.plan.pid, faults.plan.log_delay_ms = NEW_GENERATION, 1500
    server = serve(api_at("/a") + "StartTimeout 1s", env=faults.env)
    faults.plan.log_delay_ms = 0
    assert server.request("/").status == 200
    server.expect_log("life: init /a")
    assert "dropped" not in server.log()


@pytest.mark.extra
def test_a_stalled_error_log_holds_up_no_reload_respawn_or_stop(deploy, tmp_path):
    server = deploy()
    os.mkfifo(tmp_path / "fifo")
    with open(os.open(tmp_path / "fifo", os.O_RDWR | os.O_NONBLOCK), "wb", buffering=0) as fifo:
        while fifo.write(b"\n" * 4096):
            pass
        server.config.write_text(server.config.read_text().replace("error.log", "../fifo"))
        server.ask("reload")
        client = server.connect()
        put_probe(server, "v2")
        server.ask("reload")
        assert client.request("/build").text == "v2"
        pid = server.pid
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: pid not in server.children())
        assert client.request("/build").text == "v2"
        pid = server.front_pid
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: pid not in server.children())
        assert server.request("/build").text == "v2"
        assert server.stop() == 0


def stall(client):
    client.send(b"POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 999\r\n\r\nab")


def trickle(client):
    client.send(b"GET / HTTP/1.1\r\nHost: a\r\nX: ")


def never_read(client):
    client.send(request_bytes("GET", "/bytes?size=30000") * 3)


def reset(client):
    client.start("/s/download?size=30000").reset()


@pytest.mark.extra
@pytest.mark.over("http1", "h2c")
def test_thousands_of_bad_clients_and_a_reload_leave_nothing_behind(serve):
    server = serve(STREAMS + "Timeout 2\nKeepAliveTimeout 2\nRequestReadTimeout header=2 body=2\n")

    def held():
        return open_files(server, server.pid), open_files(server, server.front_pid)
    at_rest = held()
    crowd = {habit: [] for habit in (stall, trickle, never_read, reset)}
    for round_number in range(10):
        for habit, clients in crowd.items():
            for _ in range(50):
                clients.append(server.connect(receive_buffer=4096))
                habit(clients[-1])
        for client in crowd[trickle]:
            with contextlib.suppress(OSError):
                client.send(b"x")
        if round_number == 5:
            server.ask("reload")
        assert server.request("/").status == 200
    assert_comes_to_rest(server)
    wait_until(lambda: held() == at_rest, "descriptors returning to rest")
    assert server.status()["crashes"] == 0
