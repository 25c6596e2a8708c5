"""eg_status_report, the collectors that it feeds, and the fields of the report."""
import concurrent.futures
import json
import os
import re
import signal
import time

import pytest

from harness import SOURCE, at, pool, wait_until
from recorders import RECORDERS

REPORT = RECORDERS + at("/report", "SetHandler recorders")


def report(server):
    return json.loads(server.request("/report").text)


def keys_of(value, named=()):
    """Every key in it, but for those of the objects that are keyed by the user's names."""
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item)}
    if not isinstance(value, dict):
        return set()
    by_name = ("executors", "routes", "responses", "settings", "notifiers")
    return set(() if named else value).union(*(
        keys_of(item, key in by_name) for key, item in value.items() if key != "raised"))


def test_the_manual_has_every_field_and_eagerctl_the_same(serve, recorder):
    server = serve(REPORT + recorder.notify() + pool(MaxThreads=1, LivenessAlarmHold=0))
    server.hold(1)
    wait_until(lambda: server.status()["notifiers"]["ops"]["sent"])
    server.ask("reload")
    whole = report(server)
    documented = set(re.findall(r"\w+", " ".join(
        re.findall(r"`(.*?)`", (SOURCE / "docs/reference/report.md").read_text()))))
    assert {"draining_ms", "answer", "p99_us", "title", "tid"} <= keys_of(whole) <= documented
    assert set(whole) == {*server.status(), "requests"}
    assert abs(whole["time_ms"] / 1000 - time.time()) < 60
    assert whole["process"]["resident_bytes"] > 1 << 20


def test_a_report_has_what_was_just_set(serve):
    server = serve(REPORT)
    for threads in range(11, 20):
        server.ask("set", "default", f"MaxThreads={threads}")
        assert report(server)["executors"]["default"]["settings"]["MaxThreads"]["value"] == threads


def test_responses_are_counted_by_route_and_class(serve):
    server = serve()
    client = server.connect()
    responses = [client.request(f"/status?code={code}") for code in (200, 201, 302, 404, 500, 599)]
    assert client.request("/nowhere").status == 404
    [leaver] = server.hold(1)
    server.gate.wait()
    leaver.reset()
    wait_until(lambda: server.status()["connections"]["open"] == 1 or server.gate.release())
    status = server.status()
    assert status["responses"]["GET /status"] == {
        "2xx": 2, "3xx": 1, "4xx": 1, "5xx": 2, "unanswered": 0,
        "bytes": sum(len(response.head) + 4 + len(response.body) for response in responses)}
    assert status["responses"]["(no route)"]["4xx"] == 1
    assert status["connections"]["accepted"] == 2


def test_a_discarded_request_is_unanswered(serve):
    server = serve(pool(MaxThreads=1, MaxQueueSize=0, RejectPolicy="discard"))
    server.line_up("runs", "discarded")
    counts = wait_until(lambda: server.status()["responses"].get("/hold"))
    assert {name: count for name, count in counts.items() if count} == {"unanswered": 1}


def test_the_requests_of_a_draining_generation_are_listed(serve):
    server = serve(REPORT + pool(StuckThreshold="50ms"))
    server.allow_log("stuck|#[0-9]")
    server.hold(1, "/hold?old")
    server.wait_for(stuck_now=1)
    server.ask("reload")
    wait_until(lambda: [(each["target"], each["generation"], each["stuck"])
                        for each in report(server)["requests"]]
               == [("/hold?old", 1, True), ("/report", 2, False)])


def test_only_the_oldest_hundred_requests_are_listed(serve):
    server = serve(REPORT)
    server.line_up("first")
    server.gate.wait()
    server.hold(110)
    server.gate.wait(111)
    requests = report(server)["requests"]
    assert len(requests) == 100 and requests[0]["target"] == "/hold?tag=first"


def test_a_silent_supervisor_holds_no_report_up(serve):
    server = serve(REPORT)
    assert report(server)["reloads"] == 0
    os.kill(server.process.pid, signal.SIGSTOP)
    try:
        counts = [report(server)["executors"]["admin"]["submitted"] for _ in range(3)]
        assert counts == [2, 3, 4] and report(server)["reloads"] == 0
    finally:
        os.kill(server.process.pid, signal.SIGCONT)


def test_many_ask_at_once_through_reloads(serve):
    server = serve(REPORT)

    def ask(client):
        return [json.loads(client.request("/report").text)["generation"] for _ in range(40)]
    with concurrent.futures.ThreadPoolExecutor() as threads:
        seen = threads.map(ask, [server.connect() for _ in range(6)])
        for _ in range(5):
            server.ask("reload")
        assert all(generations == sorted(generations) for generations in seen)


def test_one_process_reports_without_a_supervisor(prepare, recorder):
    server = prepare(REPORT + recorder.notify()).start("-X")
    whole = report(server)
    assert (whole["generation"], whole["state"], whole["pid"]) == (1, "serving", server.pid)
    server.expect_log("with -X there are no alarms")


@pytest.mark.parametrize("config, executor", [
    (at("/", "Executor db"), "admin"),
    (at("/report", "Executor db"), "db"),
    (at("/report/inner", "Executor db"), "db"),
    (at("/report/inner", "LimitRequestBody 1K") + at("/report", "Executor db"), "db"),
])
def test_a_module_runs_on_admin_unless_its_mount_says_otherwise(serve, config, executor):
    whole = json.loads(serve(REPORT + pool("db") + config).request("/report/inner").text)
    assert [request["executor"] for request in whole["requests"]] == [executor]


# ---- Collectors ----

def test_a_collector_gets_each_period_and_a_last_sample(serve, recorder):
    server = serve(RECORDERS + recorder.collect("every=100ms", "token=env:TOKEN", "log=logs/lines"),
                   env={"TOKEN": "open sesame"})
    recorder.wait_for_calls(3)
    server.request("/")
    assert server.stop() == 0
    calls = recorder.calls()
    assert [call["previous"] for call in calls] == [None] + [call["status"] for call in calls[:-1]]
    assert calls[2]["status"]["serving_ms"] >= 300
    assert calls[-1]["status"]["executors"]["default"]["completed"] == 1
    assert (calls[-1]["status"]["state"], calls[-1]["token"]) == ("stopping", "open sesame")
    assert (server.folder / "logs/lines").read_text() == "one\ntwo\n" * len(calls)
    assert "stop has a report" in server.log()


def test_a_collectors_log_is_rotated_like_an_access_log(serve, recorder):
    server = serve(RECORDERS + recorder.collect("every=100ms", "log=lines") + "CustomLog access %U")
    server.request("/")
    (server.folder / "lines").rename(server.folder / "lines.1")
    server.ask("renew")
    wait_until(lambda: (server.folder / "lines").read_text())
    assert wait_until(lambda: (server.folder / "access").read_text()) == "/\n"


def test_a_collector_that_hangs_holds_up_neither_requests_nor_the_stop(serve, recorder):
    recorder.behave("hang")
    server = serve(REPORT + recorder.collect("every=100ms"))
    recorder.wait_for_calls(1)
    assert report(server)["state"] == "serving"
    assert server.stop() == 0
    assert "Collect file is still running, so no fini or stop" in server.log()
    assert "stop has" not in server.log()


def test_a_collectors_crash_names_its_module(serve, recorder):
    recorder.behave("crash")
    server = serve(RECORDERS + recorder.collect("every=100ms"))
    server.allow_log(r"\[core:(crit|error)\]")
    server.expect_log('module "recorders" crashed with SIGABRT.*thread collect-1')
    recorder.behave()
    wait_until(lambda: any(call["previous"] for call in recorder.calls()))
    server.settle()


def test_a_collectors_secret_that_has_gone_does_not_keep_the_server_down(prepare, recorder):
    server = prepare(RECORDERS + recorder.collect("token=file:token"))
    (server.folder / "token").write_text("there")
    server.start()
    (server.folder / "token").unlink()
    server.ask("renew")
    server.expect_log(r"\[core:warn\].*cannot read token")
    server.settle()
    assert server.stop() == 0
    assert [call["token"] for call in recorder.calls()] == ["there"]
