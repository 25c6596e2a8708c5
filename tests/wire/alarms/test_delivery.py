"""How notices get to a notifier: its options and secrets, its queue, and the process that sends."""
import json
import os
import pwd
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from deploys import allow_crashes, refused
from harness import EAGERD, compile_module, is_alive, pool, run, wait_until
from recorders import RECORDERS, Recorder

FAILED = r'notifier "ops" has failed'
TOKEN = "s3cr3t-t0ken-of-some-length"


def change(server, value, executor="default"):
    """Causes one notice."""
    before = server.status()["alarms"]["raised"][executor]["settings"]
    server.ask("set", executor, f"RunTimeout={value}")
    wait_until(lambda: server.status()["alarms"]["raised"][executor]["settings"] > before)


def changes(recorder):
    return [notice["text"].split()[3] for notice in recorder.notices("settings")]


def figures(server):
    return server.status()["notifiers"]["ops"]


# ---- The queue ----

def test_a_failure_is_logged_counted_and_retried_with_what_has_come_since(serve, recorder):
    server = serve(RECORDERS + recorder.notify())
    recorder.behave("fail")
    change(server, 1)
    server.expect_log(FAILED + ": refused it")
    assert "notifier ops has failed (refused it); notices waiting: 1" in server.ask("status")
    first, second = recorder.wait_for_calls(2)[:2]
    assert first["id"] == second["id"] and second["at"] - first["at"] >= 1
    change(server, 2)
    recorder.behave()
    wait_until(lambda: figures(server)["sent"])
    assert changes(recorder) == ["1s", "2s"] and recorder.calls()[-1]["id"] != first["id"]
    assert figures(server).items() >= {"failed": len(recorder.calls()) - 1, "queued": 0}.items()


def test_what_exceeds_the_rate_is_merged(serve, recorder):
    server = serve(RECORDERS + recorder.notify("per-minute=60"))
    for value in range(1, 9):
        change(server, value)
    wait_until(lambda: len(changes(recorder)) == 8)
    times = [call["at"] for call in recorder.calls()]
    assert changes(recorder) == [f"{value}s" for value in range(1, 9)] and len(times) < 8
    assert all(later - earlier >= 1 for earlier, later in zip(times, times[1:]))


def test_the_queue_is_bounded_and_says_what_it_dropped(serve, recorder):
    def pools(timeout):
        return RECORDERS + recorder.notify() + "".join(
            pool(f"p{number}", MinSpareThreads=0, RunTimeout=timeout) for number in range(130))
    server = serve(pools(1))
    server.configure(pools(2))
    server.ask("reload")
    [dropped, *kept] = wait_until(recorder.notices)
    assert dropped["kind"] == "dropped" and dropped["title"].endswith("dropped: 30")
    assert [notice["executor"] for notice in kept] == [f"p{number}" for number in range(30, 130)]
    assert figures(server)["dropped"] == 30


def test_the_queue_outlasts_a_crash_and_a_reload_that_mends_its_line(deploy, recorder, tmp_path):
    mended = Recorder(tmp_path / "mended")
    server = deploy(RECORDERS + recorder.notify())
    allow_crashes(server)
    recorder.behave("fail")
    change(server, 1)
    server.expect_log(FAILED)
    server.request("/faulty/segv")
    wait_until(lambda: figures(server)["queued"] == 2)
    server.reconfigure(RECORDERS + mended.notify(name="OPS"))
    server.ask("reload")
    mended.wait_for("crash", "raised")
    assert changes(mended) == ["1s"]


def test_a_reload_does_not_disturb_a_delivery(serve, recorder):
    server = serve(RECORDERS + recorder.notify())
    recorder.behave("hang")
    change(server, 1)
    recorder.wait_for_calls(1)
    server.ask("reload")
    recorder.behave()
    wait_until(lambda: figures(server)["sent"])
    assert len(recorder.calls()) == 1 and figures(server)["queued"] == 0


def test_a_line_takes_only_its_executors_and_kinds(serve, recorder, tmp_path):
    crashes = Recorder(tmp_path / "crashes")
    server = serve(RECORDERS + recorder.notify("Executors=admin,DB") + pool("db")
                   + crashes.notify("kinds=crash,Reload", name="pager"))
    change(server, 1)
    change(server, 2, "db")
    server.configure("Nonsense")
    refused(server, "reload")
    recorder.wait_for("reload", "raised")
    crashes.wait_for("reload", "raised")
    assert (changes(recorder), changes(crashes)) == (["2s"], [])


# ---- The process ----

@pytest.mark.parametrize("mode, answer", [("hang", "no answer within timeout=100ms"),
                                          ("crash", "its process was ended by SIGABRT")])
def test_a_notifier_that_hangs_or_crashes_harms_nothing_else(serve, recorder, tmp_path, mode,
                                                             answer):
    other = Recorder(tmp_path / "other")
    server = serve(RECORDERS + recorder.notify("timeout=100ms") + other.notify(name="other"))
    client = server.connect()
    recorder.behave(mode)
    change(server, 1)
    other.wait_for("settings", "notice")
    server.expect_log(f"{FAILED}: {answer}")
    server.allow_log(FAILED)
    recorder.behave()
    recorder.wait_for("settings", "notice")
    assert client.request("/").status == 200 and server.status()["crashes"] == 0
    assert not any(call["started"] for call in recorder.calls())


@pytest.mark.parametrize("ending", ["stop", "reload"])
def test_a_delivery_that_hangs_ends_with_its_line(serve, recorder, ending):
    server = serve(RECORDERS + recorder.notify("timeout=5m"))
    recorder.behave("hang")
    change(server, 1)
    [call] = recorder.wait_for_calls(1)
    with server.begin("alarm-test") as trial:
        assert 'waiting for notifier "ops"' in trial.stdout.readline()
        server.configure()
        server.ask(ending)
        assert trial.wait() == 1 and "FAILED" in trial.stdout.read()
    server.expect_log('notifier "ops": .*, with notices undelivered: 1')
    assert not is_alive(call["pid"])
    assert ending == "reload" or server.process.wait() == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_it_runs_as_the_user_with_a_secret_that_only_root_can_read(prepare):
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "nobody")
        recorder = Recorder(Path(folder) / "recorder")
        server = prepare("User nobody\n" + RECORDERS + recorder.notify("token=file:token"))
        (server.folder / "token").write_text(TOKEN)
        (server.folder / "token").chmod(0o600)
        server.start().ask("alarm-test")
        [call] = recorder.calls()
    assert (call["uid"], call["token"]) == (pwd.getpwnam("nobody").pw_uid, TOKEN)


# ---- alarm-test ----

def test_a_trial_prints_each_answer_and_is_not_retried(serve, recorder, tmp_path):
    broken = Recorder(tmp_path / "broken")
    broken.behave("fail")
    server = serve(RECORDERS + recorder.notify() + broken.notify(name="broken"))
    result = server.control("alarm-test")
    assert (result.returncode, result.stdout) == (
        1, "ops (file): delivered: took it\nbroken (file): FAILED: refused it\n")
    assert json.loads(server.ask("alarm-test", "OPS", "--json")) == {
        "notifiers": {"ops": {"type": "file", "ok": True, "answer": "took it"}}}
    assert [notice["kind"] for notice in recorder.notices()] == ["test", "test"]
    assert server.status()["notifiers"]["broken"]["queued"] == 0
    assert 'did you mean "broken"' in refused(server, "alarm-test", "ops", "brokn")
    assert len(recorder.calls()) == 2


def test_a_trial_needs_a_line(server):
    assert "no Notify line" in refused(server, "alarm-test")


# ---- Secrets ----

def memory_of(pid):
    """Its heap and its other small private mappings. A sanitizer's shadow is far larger."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            first, end = (int(address, 16) for address in line.split()[0].split("-"))
            if " rw-p " in line and end - first < 1 << 24:
                yield os.pread(memory.fileno(), end - first, first)


def test_a_secret_is_read_for_each_message_and_shown_nowhere(prepare, recorder):
    server = prepare(RECORDERS + recorder.notify("token=file:token") + "LogLevel debug")
    secret = server.folder / "token"
    secret.write_bytes(f"\ufeff {TOKEN}\r\n\r\n".encode())
    shown = [server.start().ask("alarm-test")]
    secret.write_text(TOKEN + "-rotated")
    shown += [server.ask("alarm-test"), server.ask("status", "--json"), server.log(),
              run(EAGERD, "-L", "-f", server.config).stdout]
    assert [call["token"] for call in recorder.calls()] == [TOKEN, TOKEN + "-rotated"]
    assert shown[0] == "ops (file): delivered: took ***\n"
    assert "Notify NAME file [OPTION=VALUE]...\n\tto, required: The file\n" in shown[-1]
    assert not any(TOKEN[4:14] in text for text in shown)
    assert not any(TOKEN.encode() in piece for piece in memory_of(server.pid))

    secret.unlink()
    assert "cannot read token: No such file" in server.control("alarm-test").stdout
    assert "cannot read token: No such file" in refused(server, "reload")
    server.allow_log(FAILED)
    server.ask("renew")


def test_a_secrets_variable_reaches_only_its_own_line(serve, recorder):
    server = serve(RECORDERS + recorder.notify("token=env:HOOK", "timeout=5m")
                   + recorder.notify("token=env:HOOK2", "kinds=crash", name="other"),
                   env={"HOOK": TOKEN, "HOOK2": "second", "HOOK3": "harmless"})
    recorder.behave("hang")
    change(server, 1)
    [call] = recorder.wait_for_calls(1)

    def hooks_of(pid):
        return sorted(re.findall(rb"\0(HOOK\d?)=", Path(f"/proc/{pid}/environ").read_bytes()))
    assert call["token"] == TOKEN
    assert hooks_of(server.pid) == [b"HOOK3"]
    assert os.geteuid() != 0 or hooks_of(call["pid"]) == [b"HOOK", b"HOOK3"]
    recorder.behave()


def test_a_program_that_a_notifier_has_started_ends_with_the_attempt(serve, tmp_path):
    module = compile_module(tmp_path / "mod_shell.so", f"""#include <eagerd_hooks.h>
        #include <stdlib.h>
        static int run(eg_message *message, const eg_options *options) {{
            return system("cd {tmp_path}; echo $$ >new; mv new pid; exec sleep 60");
        }}
        static const eg_notifier rows[] = {{{{"shell", .send = run}}, {{0}}}};
        EG_MODULE(shell, .notifiers = rows);""")
    server = serve(f"LoadModule shell {module}\nNotify ops shell timeout=5m\n")
    change(server, 1)
    wait_until((tmp_path / "pid").exists)
    server.ask("stop", "--now")
    assert server.process.wait() == 0
    wait_until(lambda: not is_alive(int((tmp_path / "pid").read_text())), "its end")


def test_a_graceful_stop_sends_the_last_moments_alarms(serve, recorder):
    server = serve(RECORDERS + recorder.notify())
    server.ask("set", "default", "RunTimeout=1")
    assert server.stop() == 0
    assert recorder.states("settings") == ["notice"]


def errors(folder, config, **variables):
    (folder / "test.conf").write_text(f"Listen 127.0.0.1:1\n{RECORDERS}{config}\n")
    result = run(EAGERD, "-t", "-f", "test.conf", cwd=folder, env={**os.environ, **variables})
    assert result.returncode == 1 and "test.conf:" in result.stderr, result
    assert TOKEN[4:14] not in result.stderr
    return result.stderr


@pytest.mark.parametrize("line, cause", [
    ("Notify ops", "lacks an argument"),
    ("Notify ops fiel to=x", 'no loaded module has the type "fiel"; did you mean "file"'),
    ("Notify ops file", "Notify ops lacks to=VALUE"),
    ("Notify ops file to=x tokn=env:PATH", 'no option "tokn"; did you mean "token"'),
    ("Notify ops file to=x TO=y", "TO is given twice"),
    ("Notify ops file to=", "to has no value"),
    ("Notify ops file to=x\nNotify OPS file to=y", "there is already a Notify ops, at test.conf:3"),
    ("Notify ops file to=x timeout=1h", "timeout must be from 100ms to 5m"),
    ("Notify ops file to=x per-minute=0", "per-minute must be from 1 to 6000"),
    ("Notify ops file to=x timeout=env:PATH", "timeout takes no env: or file:"),
    ("Notify ops file to=x kinds=crash,stuk", 'not "stuk"; did you mean "stuck"'),
    ("Notify ops file to=x executors=db", 'no <Executor> section has the name "db"'),
    ("Notify ops file to=x token=file:.", "not a regular file"),
    (f"Notify ops file to=x token={TOKEN}", "write token=env:VARIABLE or token=file:PATH"),
    (f"Notify ops file to=x token=env:{TOKEN}", "it has no such variable"),
    (f"Notify ops file to=x token=file:{TOKEN}", "after file: comes a path"),
    (f"Notify ops file to=x https://x/{TOKEN}?a=b", "argument 4 is not an OPTION=VALUE"),
    (f"Notify ops https://x/{TOKEN}", "a type is up to 32 letters"),
    (f"Notify https://x/{TOKEN} file", "a name is up to 32 letters"),
    ("Notify ops file to=x token=env:BAD", "Notify ops: ***"),
    ("".join(f"Notify n{number} file to=x\n" for number in range(17)), "more than 16 Notify"),
    ("Collect file to=x every=10ms", "every must be from 100ms"),
    ("Collect file to=x log=|rotate", "cannot go to a program"),
    ("Collect file to=x timeout=1s", 'no option "timeout"'),
    ("<Location />\nLivenessAlarm 5\n</Location>", "at the top level, and inside <Executor>"),
    (f"Notify ops file to=x\n  token={TOKEN}", "continues only after a \\ at the end"),
    ("Notify ops pigeon", 'the type "pigeon"; there are file'),
    ("Collect file to=x interval=1", '"interval"; it has to, token, log, every'),
    ('Notify ops file to=x token="env:BAD"', "Notify ops: ***"),
    (pool("db", ReloadAlarm=2), "ReloadAlarm concerns the whole server"),
], ids=lambda value: value[:40])
def test_a_bad_line_is_explained_without_its_secret(tmp_path, line, cause):
    assert cause in errors(tmp_path, line, BAD="bad" + TOKEN)


@pytest.mark.parametrize("content, cause", [
    (b" \r\n", "it is empty"), (TOKEN.encode("utf-16"), "not UTF-16"),
    (f"{TOKEN}\nmore".encode(), "more than one line"), (b"x" * 8193, "larger than 8K"),
], ids=["empty", "utf-16", "lines", "large"])
def test_a_bad_secret_file_is_explained(tmp_path, content, cause):
    (tmp_path / "token").write_bytes(content)
    assert cause in errors(tmp_path, "Notify ops file to=x token=file:token")


@pytest.mark.parametrize("row, cause", [
    ('{"file", .send = send}', "an earlier module or row has that type"),
    ('{"pigeon"}', "it has no send function"),
    ('{"a b", .send = send}', "a type is up to 32 letters"),
    ('{"pigeon", (eg_option[]){{"Timeout"}, {0}}, .send = send}', "is the server's"),
])
def test_a_bad_table_is_refused(tmp_path, row, cause):
    module = compile_module(tmp_path / "mod_loft.so", f"""#include <eagerd_hooks.h>
        int send(eg_message *message, const eg_options *options) {{ return 0; }}
        static const eg_notifier rows[] = {{{row}, {{0}}}};
        EG_MODULE(loft, .notifiers = rows);""")
    assert cause in errors(tmp_path, f"LoadModule loft {module}")
