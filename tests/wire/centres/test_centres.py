"""What the server does for every config centre, shown with one that is a folder."""
import json
import os
import pwd
import re
import shutil
import signal
import tempfile
import time
from pathlib import Path

import pytest

from deploys import FAULTY, allow_crashes, put_faulty, refused
from harness import BUNDLED_MODULES, EAGERD, at, is_alive, pool, run, wait_until
from monitoring import CREW, STATUS, scrape
from recorders import RECORDERS
from shelf import SHELF, Shelf

FILE = pool(MaxThreads=50) + pool("db", MaxThreads=10)
REFUSALS = r":error\].* (shelf pools|is refused, and has changed nothing)"


@pytest.fixture
def following(prepare, shelf, recorder):
    """following(config) gives a running Server that has heard from the shelf, or tried to."""
    def start(config=FILE, line=None):
        server = prepare()
        server.reconfigure = lambda config=FILE, line=None: server.configure(
            SHELF + RECORDERS + recorder.notify() + (shelf.line() if line is None else line)
            + config)
        server.reconfigure(config, line)
        server.start()
        wait_until(lambda: all(centre["connected"] or centre["failed"]
                               for centre in server.status()["centres"].values()))
        return server
    return start


def state(server):
    return server.status()["centres"]["shelf"]


def wait_for(server, **wanted):
    return wait_until(lambda: wanted.items() <= (now := state(server)).items() and now, wanted)


def write(server, shelf, value):
    """Waits until it is applied or refused."""
    before = state(server)
    shelf.put(value)
    return wait_until(lambda: (now := state(server))["applied"] + now["refused"]
                      > before["applied"] + before["refused"] and now)


def setting(server, executor="default", name="MaxThreads"):
    found = server.counters(executor)["settings"][name]
    return found["text"], found["source"]


# ---- The layer ----

def test_a_value_retunes_the_running_pool_and_is_logged_told_and_shown(following, shelf, recorder):
    server = following(STATUS + pool(MaxThreads=1))
    assert f"centre shelf: connected to {shelf.folder}, key pools, no value" in server.ask("status")
    server.hold(3)
    server.wait_for(active=1, queued=2)
    version = write(server, shelf, "default.MaxThreads=3")["version"]
    server.gate.wait(3)
    server.expect_log(re.escape('executor "default": MaxThreads 1 (file) -> 3 (shelf)'))
    assert "MaxThreads 1 -> 3 (shelf)" in recorder.wait_for("settings", "notice")["text"]
    assert f"key pools, version {version} applied" in server.ask("status")
    metrics = scrape(server)
    assert metrics("eagerd_centre_version_info", centre="shelf", version=version) == 1
    assert [metrics(f"eagerd_centre_{name}", centre="shelf") for name in (
        "connected", "applied_values_total", "refused_values_total", "failed_connections_total")
    ] == [1, 1, 0, 0]
    assert abs(metrics("eagerd_centre_last_applied_timestamp_seconds", centre="shelf")
               - time.time()) < 60


def test_it_lies_between_the_file_and_eagerctl_and_replaces_the_value_before(following, shelf):
    shelf.put("default.MaxThreads=20\ndb.MaxThreads=5")
    server = following()
    server.ask("set", "default", "MaxThreads=30")
    write(server, shelf, "default.MaxThreads=21")
    assert (setting(server), setting(server, "db")) == (("30", "eagerctl"), ("10", "file"))
    server.ask("reset", "default")
    assert setting(server) == ("21", "shelf")
    shelf.delete()
    wait_for(server, has_value=False)
    assert setting(server) == ("50", "file")


def test_the_later_of_two_centres_wins(following, shelf):
    shelf.put("default.MaxThreads=20\ndb.MaxThreads=5")
    shelf.put("default.MaxThreads=30", "other")
    lines = [shelf.line(), shelf.line(name="RACK", key="other")]
    server = following(line="".join(lines))
    assert (setting(server), setting(server, "db")) == (("30", "rack"), ("5", "shelf"))
    server.reconfigure(line="".join(reversed(lines)))
    server.ask("reload")
    assert setting(server) == ("20", "shelf")


def test_an_executor_that_is_lacking_is_skipped_until_a_reload_adds_it(following, shelf):
    shelf.put("<Executor Mail>\nMaxThreads 7\n</Executor>\ndb.MaxThreads=5")
    server = following()
    server.expect_log(r':warn\].* skipping the executors that this server lacks: "Mail"')
    assert "has no such executor: Mail\n" in server.ask("status")
    assert (state(server)["skipped"], setting(server, "db")) == (["Mail"], ("5", "shelf"))
    server.reconfigure(FILE + pool("mail"))
    server.ask("reload")
    assert (state(server)["skipped"], setting(server, "mail")) == ([], ("7", "shelf"))


def test_a_modules_own_pool_takes_what_it_can_and_refuses_the_rest(following, shelf):
    server = following(CREW)
    server.allow_log(REFUSALS)
    write(server, shelf, "crew.MaxThreads=3")
    assert setting(server, "crew") == ("3", "shelf")
    assert "pools:2: " in write(server, shelf, "default.MaxThreads=9\ncrew.Growth=lazy")["refusal"]
    assert (setting(server, "crew")[0], setting(server)[1]) == ("3", "default")


def test_it_reaches_a_draining_generation_and_one_that_replaces_a_crash(following, shelf):
    server = following(pool(MaxThreads=1))
    server.line_up("first", "second")
    server.ask("reload")
    write(server, shelf, "default.MaxThreads=2")
    server.gate.wait(2)
    server.gate.release()
    server.settle()
    allow_crashes(server)
    os.kill(server.pid, signal.SIGKILL)
    wait_until(lambda: server.status().get("generation") == 3)
    server.hold(3)
    server.wait_for(active=2, queued=1)


def test_a_write_during_a_reload_is_not_lost(following, shelf):
    server = following()
    for count in range(20, 26):
        shelf.put(f"default.MaxThreads={count}\ndefault.MinSpareThreads={count}")
        server.ask("reload")
        server.wait_for(threads=count)


# ---- Refusals ----

def test_a_bad_value_changes_nothing_and_raises_an_alarm_with_its_line(following, shelf, recorder):
    shelf.put("default.MaxThreads=20")
    server = following(STATUS + FILE)
    server.allow_log(REFUSALS)
    now = write(server, shelf, "default.MaxThreads=21\n\ndb.MaxThread=5\n")
    cause = 'shelf pools:3: unknown setting "MaxThread"; did you mean "MaxThreads"?'
    assert (now["error"], now["version"], setting(server)) == (cause, "21", ("20", "shelf"))
    assert cause in recorder.wait_for("centre-value", "raised")["text"]
    assert re.search(f"is REFUSED\n  last error, .*: {re.escape(cause)}", server.ask("status"))
    assert scrape(server)("eagerd_centre_last_error_info", centre="shelf", error=cause) == 1
    server.ask("reload")
    write(server, shelf, "#" * (256 << 10) + "\n")
    assert "larger than 256K" in recorder.wait_for("centre-value", "lasting")["text"]
    assert "refusal" not in write(server, shelf, "default.MaxThreads=22")
    recorder.wait_for("centre-value", "cleared")
    assert recorder.states("centre-value") == ["raised", "lasting", "cleared"]


def test_going_back_to_the_value_in_force_clears_the_alarm(following, shelf, recorder):
    shelf.put("default.MaxThreads=20")
    server = following()
    server.allow_log(REFUSALS)
    write(server, shelf, b"\xff\x00 secret")
    assert "secret" not in recorder.wait_for("centre-value", "raised")["text"]
    shelf.put("default.MaxThreads=20")
    recorder.wait_for("centre-value", "cleared")
    assert state(server)["applied"] == 1


@pytest.mark.parametrize("remedy", ["reset", "reload"])
def test_a_value_that_clashes_applies_once_the_clash_is_gone(following, shelf, remedy):
    server = following(FILE + pool("db", MinSpareThreads=8) * (remedy == "reload"))
    server.allow_log(REFUSALS)
    if remedy == "reset":
        server.ask("set", "db", "MinSpareThreads=8")
    refusal = write(server, shelf, "default.MaxThreads=20\ndb.MaxThreads=5")["refusal"]
    assert "pools:2: " in refusal and "MinSpareThreads" in refusal
    assert setting(server) == ("50", "file")
    server.reconfigure()
    server.ask(*{"reset": ["reset", "db"], "reload": ["reload"]}[remedy])
    wait_for(server, applied=1)
    assert (setting(server), setting(server, "db")) == (("20", "shelf"), ("5", "shelf"))


def test_a_set_or_a_reload_that_clashes_with_the_value_is_refused(following, shelf):
    shelf.put("db.MaxThreads=5")
    server = following()
    assert "shelf" in refused(server, "set", "db", "MinSpareThreads=8")
    server.reconfigure(FILE + pool("db", MinSpareThreads=8))
    assert "shelf" in refused(server, "reload")
    write(server, shelf, "db.MaxThreads=9")
    server.ask("reload")


# ---- A centre that fails ----

@pytest.mark.parametrize("mode, error", [
    ("fail", "is refused with nothing"), ("crash", "ended by SIGABRT"),
    ("hang", "no answer within timeout=100ms")])
def test_the_value_stays_while_it_is_down_and_people_are_told(following, shelf, recorder, mode,
                                                              error):
    shelf.put("default.MaxThreads=20")
    config = FILE + "CentreDownAlarmHold 0\nAlarmClearAfter 500ms\n"
    server = following(FILE)
    shelf.behave(mode)
    server.reconfigure(config, shelf.line("timeout=100ms"))
    server.ask("reload")
    assert error in recorder.wait_for("centre-down", "raised")["text"]
    assert "centre shelf: NOT CONNECTED" in server.ask("status")
    assert (server.request("/").status, setting(server)) == (200, ("20", "shelf"))
    shelf.put("default.MaxThreads=300")
    shelf.behave()
    recorder.wait_for("centre-down", "cleared")
    assert setting(server) == ("300", "shelf")
    server.expect_log(r"(?s)has failed, and is tried again.*centre shelf is connected")


def test_retries_back_off_and_are_logged_once(following, shelf):
    shelf.behave("fail")
    began = time.monotonic()
    server = following()
    wait_until(lambda: state(server)["failed"] >= 5)
    assert time.monotonic() - began >= (0.25 + 0.5 + 1 + 2) / 2
    server.expect_log("has failed, and is tried again")
    assert server.log().count("has failed, and is tried again") == 1


def test_a_watcher_ends_with_a_supervisor_that_is_killed(following, shelf):
    server = following()
    shelf.behave("doze")
    wait_for(server, version="dozing")
    children = server.children()
    server.allow_log("supervisor")
    server.process.kill()
    server.process.wait()
    wait_until(lambda: not any(map(is_alive, children)))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_it_runs_as_the_user_and_its_secret_is_never_shown(prepare):
    secret = "a-token-that-only-root-reads"
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "nobody")
        shelf = Shelf(Path(folder))
        shelf.behave("fail")
        server = prepare(f"User nobody\n{SHELF}{shelf.line('token=env:SHELF_TOKEN')}")
        server.start(env={"SHELF_TOKEN": secret})
        error = wait_until(lambda: state(server).get("error"))
    assert f"user {pwd.getpwnam('nobody').pw_uid} is refused with " in error
    assert secret not in server.log() + server.ask("status", "--json")
    assert secret.encode() not in Path(f"/proc/{server.pid}/environ").read_bytes()


# ---- The last good value ----

def restart_while_it_hangs(server, shelf):
    assert server.stop() == 0
    shelf.behave("hang")
    return server.start()


def test_a_start_has_the_last_good_value_before_the_centre_answers(following, shelf):
    version = shelf.put("\ufeff# 100% 线程\r\ndefault.MaxThreads=2\r\n")
    server = following()
    server.allow_log(REFUSALS)
    applied_time_ms = state(server)["applied_time_ms"]
    write(server, shelf, "nonsense")
    restart_while_it_hangs(server, shelf).hold(3)
    server.wait_for(active=2, queued=1)
    wait_for(server, connected=False, kept=True, version=version, applied_time_ms=applied_time_ms)
    assert f"version {version} kept in RuntimeDir" in server.ask("status")
    shelf.put("default.MaxThreads=3")
    shelf.behave()
    server.ask("reload")
    wait_for(server, connected=True, kept=False)
    assert setting(server) == ("3", "shelf")


def test_a_deleted_key_stays_deleted_after_a_restart(following, shelf):
    shelf.put("default.MaxThreads=20")
    server = following()
    shelf.delete()
    wait_for(server, has_value=False)
    assert setting(restart_while_it_hangs(server, shelf)) == ("50", "file")


def test_a_value_that_could_not_be_kept_is_kept_once_it_can(following, shelf):
    server = following()
    obstacle = server.folder / "run/centre-shelf.new"
    obstacle.mkdir()
    write(server, shelf, "default.MaxThreads=20")
    server.expect_log("in force, but cannot be kept")
    obstacle.rmdir()
    wait_until((server.folder / "run/centre-shelf").exists)
    assert setting(restart_while_it_hangs(server, shelf)) == ("20", "shelf")


def test_a_kept_value_may_need_that_of_a_later_line(following, shelf):
    shelf.put("db.MaxThreads=20", "other")
    server = following(line=shelf.line() + shelf.line(name="rack", key="other"))
    write(server, shelf, "db.MinSpareThreads=15")
    assert setting(restart_while_it_hangs(server, shelf), "db", "MinSpareThreads")[0] == "15"


FORMAT_1 = {"format": 1, "key": "pools", "time_ms": 1767225600000, "version": "7",
            "value": "%EF%BB%BF# 100%25\r\ndb.MaxThreads=5\n"}


@pytest.mark.parametrize("kept, warning", [
    (FORMAT_1, None),
    ({**FORMAT_1, "format": 2}, "a later release's"),
    ({**FORMAT_1, "key": "other"}, "of another key"),
    ({**FORMAT_1, "value": "db.MinSpareThreads=11"}, "MinSpareThreads"),
    ("cut short", "damaged")])
def test_a_kept_file_is_used_or_left_out_with_a_warning(prepare, shelf, kept, warning):
    shelf.behave("hang")
    server = prepare(SHELF + shelf.line() + FILE)
    (server.folder / "run").mkdir(mode=0o700)
    (server.folder / "run/centre-shelf").write_text(json.dumps(kept))
    assert setting(server.start(), "db") == (("10", "file") if warning else ("5", "shelf"))
    if warning:
        server.expect_log(rf":warn\].*{warning}")


# ---- Reloads ----

def test_a_reload_may_add_move_change_and_remove_the_line(following, shelf, tmp_path):
    shelf.put("default.MaxThreads=20")
    server = following(line="")

    def reload(line):
        server.reconfigure(line=line)
        server.ask("reload")

    reload(shelf.line())
    wait_for(server, applied=1)
    silent = Shelf(tmp_path / "silent")
    silent.behave("hang")
    reload(silent.line())
    assert (state(server)["connected"], setting(server)) == (False, ("20", "shelf"))
    reload(silent.line(key="other"))
    assert setting(server) == ("50", "file")
    server.ask("rollback")
    assert setting(server) == ("20", "shelf")
    reload("")
    assert (setting(server), server.status()["centres"]) == (("50", "file"), {})
    wait_until(lambda: not server.watchers())


def test_a_failed_reload_leaves_the_watch_as_it_is(following, shelf):
    server = following()
    watchers = server.watchers()
    put_faulty(server, "start", "error")
    server.reconfigure(FILE + FAULTY, shelf.line(key="other"))
    refused(server, "reload")
    server.allow_log("faulty")
    assert write(server, shelf, "default.MaxThreads=20")["key"] == "pools"
    assert server.watchers() == watchers


def test_under_x_it_is_not_watched_and_the_log_says_so(prepare, shelf):
    server = prepare(SHELF + shelf.line()).start("-X")
    server.expect_log(r":warn\].*ConfigCentre")
    assert not server.children()


# ---- The directive ----

@pytest.mark.parametrize("line, complaint", [
    ("ConfigCentre shelf /a", "ConfigCentre"),
    ("ConfigCentre shelv /a pools", 'did you mean "shelf"'),
    ("ConfigCentre consul http://127.0.0.1:1 pools", "any other needs its LoadModule"),
    ("ConfigCentre shelf /a,b pools", "an address is an absolute path"),
    ("ConfigCentre shelf /a, /b pools", "no blanks between"),
    ("ConfigCentre shelf /a,/a pools", "given twice"),
    (f"ConfigCentre shelf {','.join(f'/{i}' for i in range(17))} pools", "more than 16"),
    ("ConfigCentre shelf /me:hunter2@a pools", "credentials go into options"),
    ("ConfigCentre shelf /a token=env:T", "the key is missing"),
    (f"ConfigCentre shelf /a {'k' * 1025}", "1 to 1024 bytes"),
    ("ConfigCentre shelf /a pools token=hunter2", "env:"),
    ("ConfigCentre shelf /a pools tokn=env:T", 'did you mean "token"'),
    ("ConfigCentre shelf /a pools every=10ms", "every"),
    ("ConfigCentre shelf /a pools\nConfigCenter SHELF /b pools", "already"),
    (at("/x", "ConfigCentre shelf /a pools"), "ConfigCentre"),
    ("ConfigCentre etcd http://127.0.0.1:1 /pools ca=/ca.pem", "plain http"),
    ("ConfigCentre etcd 127.0.0.1:1 /pools", "an address is a URL"),
    ("ConfigCentre etcd http://127.0.0.1:1 /pools user=me", "password"),
], ids=lambda text: text[:40])
def test_a_wrong_line_is_refused_with_its_place(prepare, line, complaint):
    etcd = BUNDLED_MODULES / "mod_etcd.so"
    if " etcd " in line and not etcd.exists():
        pytest.skip("mod_etcd was not built: configure says what it needs")
    server = prepare(SHELF + f'LoadModule etcd "{etcd}"\n' * (" etcd " in line) + line, probe=False)
    result = run(EAGERD, "-t", "-f", server.config)
    assert result.returncode == 1 and re.search(r"eagerd\.conf:[45]: ", result.stderr)
    assert complaint in result.stderr and "hunter2" not in result.stderr
