"""Each kind of alarm on a real server, and what reloads and crashes do to them."""
import os
import signal
import socket

import pytest

from deploys import allow_crashes, line_of, refused
from harness import BUNDLED_MODULES, at, pool, wait_until
from recorders import RECORDERS
from shelf import SHELF

QUICK = "AlarmClearAfter 500ms\nLivenessAlarmHold 0\nCapacityAlarmHold 0\n"
HOST = socket.gethostname()


@pytest.fixture
def watched(serve, recorder):
    """watched(config) gives a running Server whose alarms are quick, and go to `recorder`."""
    def start(config=""):
        lead = RECORDERS + recorder.notify() + QUICK
        server = serve(lead + config)
        server.reconfigure = lambda config: server.configure(lead + config)
        return server
    return start


def open_alarms(server):
    return [(alarm["executor"], alarm["kind"]) for alarm in server.status()["alarms"]["open"]]


def test_liveness_names_the_host_the_executor_the_figures_and_the_routes(watched, recorder):
    server = watched(pool("db", MaxThreads=10) + at("/hold", "Executor db") + "LivenessAlarmHold 1")
    server.hold(2)
    server.hold(5, "/hold/other")
    notice = recorder.wait_for("liveness", "raised")
    assert notice["title"] == f'{HOST}: executor "db": liveness alarm raised'
    assert notice["text"] == ("Threads busy: 70%, too high for 1s (LivenessAlarm 70).\n"
                              "Active 7 of 10, queued 0 of 50.\n"
                              "Routes holding the most threads:\n  5 /hold/other\n  2 /hold")
    assert open_alarms(server) == [("db", "liveness")]
    assert "liveness alarm of db: Threads busy: 70%" in server.ask("status")
    server.expect_log(r'\[core:warn\].*"db": liveness alarm raised\. Threads busy: 70%.*5 /hold/')

    server.gate.release(1)
    assert "Threads busy: 60%, at worst 70%" in recorder.wait_for("liveness", "cleared")["text"]
    alarms = server.status()["alarms"]
    assert [notice["state"] for notice in alarms["recent"]] == ["cleared", "raised"]
    assert (alarms["open"], alarms["raised"]["db"]["liveness"]) == ([], 1)


@pytest.mark.parametrize("kind, settings, requests, figure", [
    ("capacity", {"MaxQueueSize": 4}, 4, "Queue filled: 75%"),
    ("reject", {"MaxQueueSize": 0, "RejectAlarm": 3}, 4, "Requests rejected: 3"),
    ("queue-timeout", {"QueueTimeout": "50ms"}, 2, "waited too long in the queue: 1"),
    ("run-timeout", {"RunTimeout": "50ms"}, 1, "Handlers that passed RunTimeout: 1"),
    ("stall", {"StallThreshold": "100ms", "StallAlarm": 2}, 3, "while none completes: 2"),
    ("stuck", {"StuckThreshold": "100ms"}, 1, "Handlers past StuckThreshold: 1"),
])
@pytest.mark.parametrize("source", ["file", "eagerctl", "centre"])
def test_each_kind_is_raised_and_clears(watched, recorder, shelf, kind, settings, requests, figure,
                                        source):
    shelf.put(pool(**settings))
    server = watched(pool(MaxThreads=1, **(settings if source == "file" else {}))
                     + (SHELF + shelf.line()) * (source == "centre"))
    wait_until(lambda: all(centre["applied"] for centre in server.status()["centres"].values()))
    server.allow_log("stuck|#[0-9]")
    if source == "eagerctl":
        server.ask("set", "default", *(f"{name}={value}" for name, value in settings.items()))
    server.hold(requests)
    notice = recorder.wait_for(kind, "raised")
    assert figure in notice["text"] and "  1 /hold" in notice["text"]
    assert notice["executor"] == "default"

    def has_cleared():
        server.gate.release()  # also those that have only now left the queue
        return "cleared" in recorder.states(kind)
    wait_until(has_cleared)
    assert recorder.states(kind) == ["raised", "cleared"]


def test_what_stays_below_its_threshold_or_its_hold_raises_nothing(watched, recorder):
    server = watched(pool(MaxThreads=1, MaxQueueSize=1, LivenessAlarmHold="1h", CapacityAlarm="off",
                          RejectAlarm=2, StuckThreshold="600ms"))
    server.allow_log("stuck|#[0-9]")
    server.hold(3)
    recorder.wait_for("stuck", "raised")
    assert server.counters()["rejected"] == 1
    assert [notice["kind"] for notice in recorder.notices()] == ["stuck"]


def test_a_lasting_alarm_is_told_again_after_its_silence(watched, recorder):
    server = watched(pool(MaxThreads=1, LivenessAlarmSilence="700ms"))
    server.hold(1)
    again = recorder.wait_for("liveness", "lasting")
    assert again["time_ms"] - recorder.wait_for("liveness", "raised")["time_ms"] >= 699


def test_one_that_comes_and_goes_in_a_silence_is_told_afterwards(watched, recorder):
    server = watched(pool(MaxThreads=1))
    for _ in range(2):
        server.hold(1)
        wait_until(lambda: open_alarms(server))
        server.gate.release(1)
        wait_until(lambda: not open_alarms(server))
    server.ask("alarm-test")
    assert recorder.states("liveness") == ["raised", "cleared"]
    server.ask("set", "default", "LivenessAlarmSilence=0")
    assert "in its silence: 1. The last:\nThreads busy: 100%" in recorder.wait_for(
        "liveness", "notice")["text"]


def test_reloads_neither_repeat_nor_lose_an_open_alarm(watched, recorder):
    server = watched(pool(MaxThreads=2) + pool("other", MaxThreads=1, LivenessAlarmHold="1s")
                     + at("/hold/other", "Executor other"))
    server.hold(2)
    recorder.wait_for("liveness", "raised")
    for _ in range(3):
        server.ask("reload")
    server.hold(1, "/hold/other")  # its hold outlasts the time in which the first would clear
    wait_until(lambda: len(recorder.notices()) == 2)
    assert open_alarms(server) == [("default", "liveness"), ("other", "liveness")]
    assert "(2 in draining generations)" in server.status()["alarms"]["open"][0]["text"]
    server.gate.release(2)
    recorder.wait_for("liveness", "cleared")
    assert [(notice["executor"], notice["state"]) for notice in recorder.notices()] == [
        ("default", "raised"), ("other", "raised"), ("default", "cleared")]


def test_the_last_events_of_a_generation_count(watched, recorder):
    server = watched(pool(MaxThreads=1, RunTimeout="10ms", RunTimeoutAlarm=3, AlarmClearAfter="1h"))
    for _ in range(3):
        assert server.request("/use-up-time").status == 504
        server.ask("reload")
    assert "RunTimeout: 3" in recorder.wait_for("run-timeout", "raised")["text"]


@pytest.mark.parametrize("how", ["off", "removed"])
def test_an_alarm_that_is_turned_off_clears(watched, recorder, how):
    server = watched(pool("db", MaxThreads=1) + at("/hold", "Executor db"))
    server.hold(1)
    recorder.wait_for("liveness", "raised")
    server.reconfigure("")
    server.ask(*(["reload"] if how == "removed" else ["set", "db", "LivenessAlarm=off"]))
    assert "no longer watched" in recorder.wait_for("liveness", "cleared")["text"]
    assert ("db" in server.status()["alarms"]["raised"]) == (how == "off")


def test_changed_settings_are_told_with_their_old_values_and_sources(watched, recorder):
    server = watched(pool("db", QueueTimeout="1s"))
    server.ask("set", "db", "RunTimeout=2s", "Growth=lazy")
    notice = recorder.wait_for("settings", "notice")
    assert notice["title"] == f'{HOST}: executor "db": settings changed'
    assert notice["text"] == "Growth eager -> lazy (eagerctl)\nRunTimeout off -> 2s (eagerctl)"
    server.ask("reload")
    server.reconfigure(pool("db", QueueTimeout="3s"))
    server.ask("reload")
    wait_until(lambda: len(recorder.notices()) > 1)
    assert [notice["text"] for notice in recorder.notices()[1:]] == ["QueueTimeout 1s -> 3s (file)"]


def test_a_failed_reload_is_open_until_one_succeeds(watched, recorder):
    server = watched()
    refused(server, "rollback")
    server.reconfigure("MaxThread 5")
    refused(server, "reload")
    notice = recorder.wait_for("reload", "raised")
    assert (notice["executor"], notice["title"]) == ("", f"{HOST}: reload alarm raised")
    assert "in a row: 1" in notice["text"] and 'unknown directive "MaxThread"' in notice["text"]
    server.ask("reopen")
    server.ask("renew")
    server.ask("set", "default", "Growth=lazy")
    recorder.wait_for("settings", "notice")
    assert open_alarms(server) == [("", "reload")]
    server.reconfigure("")
    server.ask("reload")
    recorder.wait_for("reload", "cleared")
    assert [(deploy["kind"], deploy["ok"], deploy.get("generation"))
            for deploy in server.status()["deploys"]] == [
        ("reload", True, 3), ("renew", True, 2), ("reload", False, None),
        ("rollback", False, None), ("start", True, 1)]


def test_a_crash_is_told_with_its_route_and_line_but_not_its_query(deploy, recorder):
    server = deploy(RECORDERS + recorder.notify() + QUICK + pool("db")
                    + at("/faulty", "Executor db"))
    allow_crashes(server)
    assert server.request("/faulty/segv?password=hunter2").status == 500
    notice = recorder.wait_for("crash", "raised")
    assert notice["executor"] == "db"
    assert "/faulty/{how}" in notice["text"] and line_of("segv") in notice["text"]
    assert "hunter2" not in notice["text"] and "No generation" not in notice["text"]
    recorder.wait_for("crash", "cleared")
    server.settle()


def test_people_hear_of_a_server_that_cannot_respawn(deploy, recorder, tmp_path):
    switch = tmp_path / "switch"
    server = deploy(RECORDERS + recorder.notify() + "AlarmClearAfter 1h\n", faulty=("init", "segv"),
                    env={"FAULTY_SWITCH": str(switch)})
    server.allow_log(r"\[core:(error|crit)\]")
    os.kill(server.pid, signal.SIGKILL)
    first = recorder.wait_for("crash", "raised")["text"]
    assert "was ended by SIGKILL" in first and "No generation" not in first
    assert server.request("/").status == 200

    switch.touch()
    os.kill(server.status()["pid"], signal.SIGKILL)
    assert "No generation is serving" in recorder.wait_for("crash", "lasting")["text"]
    server.expect_log("next respawns in 800 ms")
    assert recorder.states("crash") == ["raised", "lasting"]
    switch.unlink()
    assert server.request("/").status == 200
    server.ask("set", "default", "AlarmClearAfter=500ms")
    recorder.wait_for("crash", "cleared")


@pytest.mark.parametrize("line", ["CrashAlarm 2", "CrashAlarmHold 1h"])
def test_an_outage_is_told_whatever_the_threshold_and_the_hold(deploy, recorder, tmp_path, line):
    switch = tmp_path / "switch"
    server = deploy(RECORDERS + recorder.notify() + f"{line}\n", faulty=("init", "segv"),
                    env={"FAULTY_SWITCH": str(switch)})
    server.allow_log(r"\[core:(error|crit)\]")
    switch.touch()
    os.kill(server.pid, signal.SIGKILL)
    assert "No generation is serving" in recorder.wait_for("crash", "raised")["text"]
    switch.unlink()
    assert server.request("/").status == 200


@pytest.mark.parametrize("verb", ["reopen", "renew"])
def test_a_failed_reopen_or_renew_lasts_until_one_succeeds(watched, recorder, verb):
    server = watched("CustomLog a.log common\nReloadAlarmSilence 200ms\n")
    log = server.folder / "a.log"
    log.unlink()
    log.mkdir()
    refused(server, verb)
    recorder.wait_for("reload", "lasting")
    log.rmdir()
    server.ask(verb)
    recorder.wait_for("reload", "cleared")


def test_a_modules_pool_has_alarms_too(watched, recorder):
    server = watched(f'LoadModule crew "{BUNDLED_MODULES}/mod_crew.so"\n'
                     + pool("crew", MaxThreads=2, LivenessAlarm=50)
                     + at("/chores", "SetHandler crew"))
    assert server.request("/chores?ms=800", "POST").status == 202
    assert "Active 1 of 2" in recorder.wait_for("liveness", "raised")["text"]


def test_the_top_level_gives_every_executor_its_defaults(serve):
    server = serve(pool("db", StuckAlarm=3) + "StuckAlarm 2\nReloadAlarm off\n")
    settings = {name: server.counters(name)["settings"] for name in ("default", "admin", "db")}
    assert [each["StuckAlarm"]["value"] for each in settings.values()] == [2, 2, 3]
    assert settings["default"]["ReloadAlarm"] == {"value": 0, "text": "off", "source": "file"}
    assert "ReloadAlarm" not in settings["db"]
    assert "concerns the whole server" in refused(server, "set", "db", "ReloadAlarmHold=1")
    assert "from 0 to 100" in refused(server, "set", "db", "LivenessAlarm=101")
