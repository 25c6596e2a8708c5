"""What another release may meet: the files in RuntimeDir, and the control socket's messages."""
import itertools
import json
import shutil
import socket

import pytest

from client import PATIENCE
from deploys import refused, snapshots
from faults import DESCRIPTORS, MEMORY, OTHER_THREADS, PRELOADS, Faults
from harness import SOURCE, is_alive, pool, wait_until
from shelf import SHELF

# Left by a server that was killed, less the modules' copies. Never change these files.
STORED = SOURCE / "tests/compat/1.0/run"
STORED_VALUE = "\ufeff# 100% 线程\r\ndb.MaxThreads=5\n"
ALL_TRIES = 101  # of one allocation, by a thread that waits for memory


@pytest.fixture
def stopped(prepare, shelf):
    """A server that follows the shelf, with the stored RuntimeDir as its `run`."""
    server = prepare(SHELF + shelf.line() + pool("db", MaxThreads=10))
    server.run = shutil.copytree(STORED, server.folder / "run", copy_function=shutil.copyfile)
    for folder in (server.run, *server.run.glob("**/")):
        folder.chmod(0o755)
    return server


def max_threads(server):
    setting = server.counters("db")["settings"]["MaxThreads"]
    return setting["value"], setting["source"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


# ---- The folder ----

def test_the_runtime_dir_of_release_1_0_opens_whole(stopped, shelf):
    shelf.behave("hang")
    [left] = snapshots(stopped)
    assert "no server is running" in refused(stopped, "stop"), "the pid is nobody's to signal"
    centre = stopped.start().status()["centres"]["shelf"]
    kept = json.loads((STORED / "centre-shelf").read_text())
    assert (centre["kept"], centre["version"], centre["applied_time_ms"], max_threads(stopped)) == (
        True, kept["version"], kept["time_ms"], (5, "shelf"))
    assert (stopped.run / "eagerd.pid").read_text() == f"{stopped.process.pid}\n"
    assert not left.exists() and "left out" not in stopped.log()
    assert stopped.stop() == 0
    assert {path.name: data for path, data in contents(stopped.run).items()} == {
        name: (STORED / name).read_bytes()
        for name in ("eagerd.layout", "centre-shelf", "error.log")}


def test_this_release_writes_what_1_0_wrote(stopped, shelf):
    shutil.rmtree(stopped.run)
    shelf.put(STORED_VALUE)
    stopped.start()
    wait_until((stopped.run / "centre-shelf").exists)

    def formats(folder):
        [config] = folder.glob("snapshots/*/config")
        return ((folder / "eagerd.layout").read_text(), config.read_bytes().split(b"\0")[0],
                {**json.loads((folder / "centre-shelf").read_text()), "time_ms": 0})
    assert formats(stopped.run) == formats(STORED)


@pytest.mark.parametrize("flags", [(), ("-X",)])
@pytest.mark.parametrize("marker, message", [
    ("2\n", "has layout 2, which is a later release's"), ("1x\n", "eagerd.layout is damaged"),
    ("0\n", "eagerd.layout is damaged"), ("1" * 100, "eagerd.layout is damaged")],
    ids=["later", "garbled", "zero", "long"])
def test_an_unknown_layout_is_refused_and_left_alone(stopped, flags, marker, message):
    (stopped.run / "eagerd.layout").write_text(marker)
    before = contents(stopped.run)
    assert message in stopped.refusal(*flags)
    assert contents(stopped.run) == before


def test_a_marker_that_a_power_cut_has_left_empty_is_written_again(stopped):
    (stopped.run / "eagerd.layout").write_text("")
    stopped.start()
    assert (stopped.run / "eagerd.layout").read_text() == "1\n"


def test_a_marker_that_is_a_link_is_not_followed(stopped):
    (stopped.run / "eagerd.layout").unlink()
    (stopped.run / "eagerd.layout").symlink_to("../elsewhere")
    assert "cannot read" in stopped.refusal()
    assert not (stopped.folder / "elsewhere").exists()


# ---- Last good values ----

@pytest.mark.parametrize("value", ["db.MaxThreads=7", None], ids=["replaced", "deleted"])
@pytest.mark.parametrize("text, reason", [
    ('{"format": 2, "key": "pools", "value": "db.MaxThreads=6"}', "its format is a later release"),
    ('{"format": 1, "key": "pools", "val', "it is damaged")], ids=["later", "damaged"])
def test_a_kept_value_that_cannot_be_read_is_not_lost(stopped, shelf, text, reason, value):
    (stopped.run / "centre-shelf").write_text(text)
    if value:
        shelf.put(value)
    stopped.start().expect_log(f"is left out: {reason}")
    name = stopped.expect_log(r"is now RuntimeDir/(centre-shelf\.unread-\d+)")[1]
    assert max_threads(stopped) == ((7, "shelf") if value else (10, "file"))
    assert stopped.stop() == 0
    assert (stopped.run / name).read_text() == text
    assert (stopped.run / "centre-shelf").exists() == bool(value)


@PRELOADS
@pytest.mark.parametrize("kind", [MEMORY, DESCRIPTORS])
def test_a_shortage_does_not_make_a_kept_value_look_damaged(stopped, shelf, tmp_path, kind):
    faults, numbers = Faults(tmp_path), itertools.count(10)
    shelf.put(STORED_VALUE)
    stopped.start(env=faults.env).allow_log("cannot be kept")

    def replace():
        value = f"db.MaxThreads={next(numbers)}"
        shelf.put(value)
        wait_until(lambda: value in (stopped.run / "centre-shelf").read_text(), "the new value")
    assert len(list(faults.sweep(replace, kind, stopped.process.pid, OTHER_THREADS, depth=1))) > 2
    assert not list(stopped.run.glob("*.unread-*"))


@PRELOADS
@pytest.mark.extra
def test_a_lasting_shortage_while_a_value_is_kept_ends_with_its_reason(stopped, shelf, tmp_path):
    faults, numbers = Faults(tmp_path), itertools.count(10)
    shelf.put(STORED_VALUE)
    stopped.start(env=faults.env).allow_log("cannot be kept")
    generation = stopped.pid

    def replace():
        value = f"db.MaxThreads={next(numbers)}"
        shelf.put(value)
        wait_until(lambda: value in (stopped.run / "centre-shelf").read_text()
                   or stopped.process.poll() is not None, "the new value", 3 * PATIENCE)
        return stopped.process.returncode
    ends = faults.sweep(replace, MEMORY, stopped.process.pid, OTHER_THREADS, ALL_TRIES, depth=1)
    assert next(filter(None, ends), None) == 1 and "eagerd: out of memory" in stopped.log()
    assert json.loads((stopped.run / "centre-shelf").read_text())["format"] == 1
    wait_until(lambda: not is_alive(generation), "the generation's end")


def test_the_largest_value_is_kept_whole(stopped, shelf):
    shelf.put(b"db.MaxThreads=7\n#".ljust(256 << 10, b"\x01"))  # JSON has 6 bytes for each
    stopped.start()
    wait_until(lambda: max_threads(stopped) == (7, "shelf"))
    assert stopped.stop() == 0
    shelf.behave("hang")
    assert max_threads(stopped.start()) == (7, "shelf")
    assert not list(stopped.run.glob("*.unread-*"))


# ---- Snapshots ----

@pytest.mark.parametrize("old, new", [(b"snapshot 1", b"snapshot 2"), (b"4321", b"4322")])
def test_a_snapshot_that_has_been_altered_is_not_run(serve, old, new):
    server = serve(pool(MaxQueueSize=4321))
    config = snapshots(server)[0] / "config"
    config.chmod(0o600)
    config.write_bytes(config.read_bytes().replace(old, new))
    assert "the snapshot in RuntimeDir is damaged; reload" in refused(server, "renew")
    server.ask("reload")
    assert server.counters()["settings"]["MaxQueueSize"]["value"] == 4321


# ---- The control socket ----

def exchange(server, monkeypatch, request):
    """The last message of the answer."""
    monkeypatch.chdir(server.folder / "run")  # the whole path may be too long
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(PATIENCE)
        client.connect("control.sock")
        client.sendall(json.dumps(request).encode() + b"\n")
        return [json.loads(line) for line in client.makefile()][-1]


@pytest.mark.parametrize("protocol_number", [2, "1"])
def test_a_command_of_another_protocol_can_only_stop_the_server(server, monkeypatch,
                                                                protocol_number):
    answer = exchange(server, monkeypatch, {"type": "reload", "protocol": protocol_number})
    assert (answer["type"], answer["protocol"]) == ("error", 1)
    assert "of another release" in answer["text"]
    assert server.status()["generation"] == 1
    answer = exchange(server, monkeypatch, {"type": "stop", "protocol": protocol_number})
    assert (answer["type"], server.process.wait(PATIENCE)) == ("result", 0)


@pytest.mark.parametrize("answer, message", [
    (b'{"type": "novelty"}\n', "cannot understand the server's answer"),
    (b'{"type": "result"}\n', "cannot understand the server's answer"),
    (b"novelty\n", "cannot understand the server's answer"),
    (b'{"type": "res', "closed the connection without an answer")])
def test_eagerctl_names_its_protocol_and_misreads_no_answer(prepare, monkeypatch, answer, message):
    server = prepare()
    (server.folder / "run").mkdir()
    monkeypatch.chdir(server.folder / "run")
    with socket.socket(socket.AF_UNIX) as stand_in:
        stand_in.settimeout(PATIENCE)
        stand_in.bind("control.sock")
        stand_in.listen()
        with server.begin("reload") as command:
            with stand_in.accept()[0] as call, call.makefile() as lines:
                assert json.loads(lines.readline()) == {"type": "reload", "protocol": 1}
                call.sendall(answer)
            assert message in command.stdout.read()
    assert command.returncode == 1
