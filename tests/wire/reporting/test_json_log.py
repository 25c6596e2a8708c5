"""The collector of the type json."""
import json
import socket
import time
from datetime import datetime

import pytest

from deploys import Traffic
from harness import EAGERD, pool, run, wait_until
from monitoring import CREW, LOAD_STATUS, saturate

COUNTERS = ["submitted", "completed", "rejected", "expired", "cancelled", "timed_out", "stuck"]


def collecting(every="100ms"):
    return f"{LOAD_STATUS}Collect json log=pools.json every={every}\n"


def lines(server, executor="default"):
    whole = (server.folder / "pools.json").read_text().split("\n")[:-1]
    return [line for line in map(json.loads, whole) if line["executor"] == executor]


def line_with(server, condition):
    return wait_until(lambda: next(filter(condition, lines(server)), None), "such a line")


def test_a_line_says_where_and_when_and_has_the_gauges_counters_and_limits(serve):
    server = serve(collecting() + pool(MaxThreads=2, MaxQueueSize=3, RunTimeout="1m"),
                   env={"TZ": "XXX-8"})
    began = time.time()
    saturate(server, 2, 3)
    line = line_with(server, lambda line: line["total"]["rejected"])
    when = datetime.strptime(line.pop("time"), "%Y-%m-%dT%H:%M:%S.%f%z").timestamp()
    assert began - 0.001 <= when <= time.time()
    assert line.pop("interval")["rejected"] == 1 and line.pop("interval_ms") > 0
    assert line == {
        "host": socket.gethostname(), "generation": 1, "pid": server.pid, "executor": "default",
        "threads": 2, "largest": 2, "active": 2, "queued": 3, "offering": 0, "stuck_now": 0,
        "stalled": False, "total": dict.fromkeys(COUNTERS, 0) | {"submitted": 6, "rejected": 1},
        "limits": {"MinSpareThreads": 2, "MaxThreads": 2, "MaxQueueSize": 3, "QueueTimeout": 0,
                   "RunTimeout": 60000}}


def test_percentiles_are_of_the_interval_alone(serve):
    server = serve(collecting())
    for count, ms in enumerate([120, 5, 0, 40, 5], 1):
        assert server.request(f"/sleep?ms={ms}").status == 200
        ran = line_with(server, lambda line: line["interval"]["run_time"]["count"] and line[
            "total"]["completed"] == count)["interval"]["run_time"]
        assert ran["count"] == 1 and ran["sum_us"] >= ms * 1000
        assert ran["sum_us"] <= ran["p50_us"] == ran["p99_us"] <= ran["sum_us"] * 1.25
    idle = line_with(server, lambda line: line["total"]["completed"] == 5
                     and not line["interval"]["completed"])
    assert idle["interval"]["run_time"] == {"count": 0, "sum_us": 0}


def test_the_last_line_has_the_reports_percentiles_if_it_is_the_only_one(serve):
    server = serve(collecting("1h") + pool(MaxThreads=1, MaxQueueSize=20))
    clients = [server.connect().start(f"/sleep?ms={ms}") for ms in [0] * 12 + [3] * 7 + [30]]
    assert {client.response().status for client in clients} == {200}
    report = server.counters()
    assert server.stop() == 0
    [line] = lines(server)
    for name in "queue_wait", "run_time":
        assert line["interval"][name] == {
            key: report[name][key] for key in ("count", "sum_us", "p50_us", "p90_us", "p99_us")}


def test_the_intervals_add_up_exactly_across_reloads(serve):
    server = serve(collecting())
    [held] = server.hold(1)  # so that generation 1 completes a request long after it has retired
    server.gate.wait()
    with Traffic(server, clients=4) as traffic:
        for generation in 1, 2, 3:
            line_with(server, lambda line: line["generation"] == generation
                      and line["interval"]["completed"])
            server.ask("reload")
    server.gate.release()
    assert held.response().status == 200
    assert server.stop() == 0
    intervals = [line["interval"] for line in lines(server)]
    assert {sum(interval["submitted"] for interval in intervals),
            sum(interval["completed"] for interval in intervals),
            sum(interval["run_time"]["count"] for interval in intervals)} == {
                len(traffic.answered) + 1}


def test_a_modules_pool_has_a_line_without_what_it_cannot_know(serve):
    server = serve(collecting("1h") + CREW)
    assert server.request("/chores?ms=0", "POST").status == 202
    server.wait_for("crew", completed=1)
    assert server.stop() == 0
    [line] = lines(server, "crew")
    assert (line["module"], line["limits"]) == ("crew", {"MaxThreads": 2, "MaxQueueSize": 20})
    assert line["interval"] == line["total"] == dict(submitted=1, completed=1, rejected=0,
                                                     expired=0, cancelled=0)
    assert "stalled" not in line


@pytest.mark.parametrize("options, cause", [("", "log"), ("log=a colour=red", "colour")])
def test_a_line_without_a_file_or_with_an_unknown_option_is_refused(prepare, options, cause):
    result = run(EAGERD, "-t", "-f", prepare(f"{LOAD_STATUS}Collect json {options}").config)
    assert result.returncode == 1 and cause in result.stderr.rpartition("eagerd.conf")[2]
