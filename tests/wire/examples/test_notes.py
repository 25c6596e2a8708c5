"""The notes module, on real SQLite."""
import contextlib
import json
import os
import resource
import shutil
import signal
import sqlite3
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from client import PATIENCE
from deploys import allow_crashes, refused
from harness import BUNDLED_MODULES, EVERY_PROTOCOL, ONCE, SOURCE, is_alive, pool, wait_until

pytestmark = EVERY_PROTOCOL

JSON = {"Content-Type": "application/json"}
FORMAT_1 = (SOURCE / "tests/compat/1.0/notes.sql").read_text(encoding="utf-8")


def notes_in(database):
    return (f'LoadModule notes "{BUNDLED_MODULES}/mod_notes.so"\n' + pool(MaxThreads=8)
            + f"<Location /notes>\nSetHandler notes\nDatabase {database}\n</Location>\n")


@pytest.fixture
def notes(serve):
    return serve(notes_in("notes.db"))


def call(client, method, path="", **fields):
    body = json.dumps(fields).encode() if fields else None
    response = client.request("/notes" + path, method, body, JSON)
    return response.status, json.loads(response.body) if response.status in (200, 201) else None


def everything(client):
    found = []
    while page := call(client, "GET", f"?after={found[-1]['id'] if found else 0}")[1]:
        assert len(page) <= 100
        found += page
    return found


def outside(server, name="notes.db"):
    return contextlib.closing(sqlite3.connect(server.folder / name, PATIENCE, isolation_level=None))


def test_create_list_read_update_and_delete(notes):
    tricky = "'); DROP TABLE notes; -- 中文 <b>\n"
    assert call(notes, "GET") == (200, [])
    assert call(notes, "POST", text="one") == (201, {"id": 1, "text": "one"})
    assert call(notes, "POST", text="") == (201, {"id": 2, "text": ""})
    assert call(notes, "PUT", "/1", text=tricky) == (200, {"id": 1, "text": tricky})
    assert call(notes, "DELETE", "/2") == (204, None)
    assert call(notes, "GET", "/1") == (200, {"id": 1, "text": tricky})
    assert call(notes, "POST", text="three")[1]["id"] == 3, "an id is never used twice"
    assert [note["id"] for note in everything(notes)] == [1, 3]


def test_what_is_missing_or_malformed(notes):
    assert [call(notes, *request, **fields)[0] for request, fields in [
        (("GET", "/7"), {}), (("PUT", "/7"), {"text": "a"}), (("DELETE", "/7"), {}),
        (("GET", "/x"), {}), (("GET", "?after=-1"), {}), (("POST",), {"text": 7}), (("POST",), {}),
    ]] == [404] * 3 + [400] * 4
    assert everything(notes) == []


def store(path, script):
    """Leaves the files as a killed process does, with a write-ahead log not yet merged."""
    with tempfile.TemporaryDirectory() as folder:
        with contextlib.closing(sqlite3.connect(Path(folder) / path.name)) as database:
            database.executescript(script)
            for file in Path(folder).iterdir():
                shutil.copy(file, path.parent)


def bytes_of(path):
    """Without the -shm file, which is only an index."""
    return [file.read_bytes() for file in (path, Path(f"{path}-wal")) if file.exists()]


@ONCE
def test_a_database_that_cannot_be_used_fails_the_deploy_and_is_left_untouched(notes):
    (notes.folder / "text").write_text("not a database, though long enough to have a header" * 9)
    newer = "its format is newer than 1, the latest that this module knows"
    for name, script, cause in [
            ("absent/notes.db", None, "unable to open"), ("text", None, "file is not a database"),
            ("foreign.db", "PRAGMA user_version = 1", "no such table: notes"),
            ("namesake.db", "CREATE TABLE notes (id, body)", "no such column: text"),
            ("newer.db", "PRAGMA user_version = 2", newer),
            ("logged.db", FORMAT_1 + "PRAGMA user_version = 2", newer)]:
        path = notes.folder / name
        if script:
            store(path, script)
        before = bytes_of(path)
        notes.configure(notes_in(name))
        assert f"{name}: {cause}" in refused(notes, "reload")
        assert bytes_of(path) == before, name
    notes.allow_log(r"\[notes:error\]")


@ONCE
def test_a_database_that_can_only_be_read_fails_the_start(prepare):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        path = Path(folder) / "notes.db"
        store(path, FORMAT_1)
        path.chmod(0o444)
        server = prepare("User nobody\n" * (os.geteuid() == 0) + notes_in(path))
        assert "notes.db: the server's user may not write to it" in server.refusal()
    server.allow_log(r"\[notes:error\]")


@ONCE
@pytest.mark.parametrize("script", [None, "CREATE TABLE notes (id INTEGER PRIMARY KEY, text)",
                                    "CREATE TABLE notes (title, id INTEGER PRIMARY KEY, text)"])
def test_a_file_without_a_format_is_given_one(prepare, script):
    server = prepare(notes_in("notes.db"))
    if script:
        store(server.folder / "notes.db", script)
    server.start()
    with outside(server) as database:
        assert [database.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("user_version", "journal_mode")] == [1, "wal"]
    assert call(server, "POST", text="a") == (201, {"id": 1, "text": "a"})


@ONCE
def test_a_file_of_format_1_opens_whole(prepare):
    server = prepare(notes_in("notes.db"))
    store(server.folder / "notes.db", FORMAT_1)
    assert [(note["id"], note["text"]) for note in everything(server.start())] == [
        (1, "Buy milk"), (2, ""), (4, 'it\'s "两行"\n😀'), (5000000000, "an id above 32 bits")]
    assert call(server, "POST", text="new") == (201, {"id": 5000000002, "text": "new"})


@ONCE
def test_a_thread_that_cannot_connect_answers_503_and_tries_again(notes):
    with outside(notes) as database:
        database.execute("PRAGMA user_version = 2")
        assert call(notes, "GET")[0] == 503
        database.execute("PRAGMA user_version = 1")
    assert call(notes, "GET") == (200, [])
    notes.expect_log("its format is newer")
    notes.allow_log("the database is not available")


def test_a_write_whose_commit_fails_is_not_acknowledged(notes):
    resource.prlimit(notes.pid, resource.RLIMIT_FSIZE, (100000, resource.RLIM_INFINITY))
    assert (call(notes, "POST", text="a" * 200000)[0], everything(notes)) == (500, [])
    notes.expect_log("error 500: disk I/O error")
    assert call(notes, "POST", text="a") == (201, {"id": 1, "text": "a"})


def test_writers_in_two_generations_wait_for_each_other(notes):
    def start_writers():
        clients = [notes.connect().start("/notes", "POST", b'{"text": "a"}', JSON)
                   for _ in range(3)]
        notes.wait_for(active=3)
        return clients

    with outside(notes) as database:
        database.execute("BEGIN IMMEDIATE")
        clients = start_writers()
        notes.ask("reload")
        clients += start_writers()
        assert len(notes.status()["draining"]) == 1
        assert not any(client.has_news() for client in clients)
    written = sorted(json.loads(client.response().body)["id"] for client in clients)
    assert written == [note["id"] for note in everything(notes)] == [1, 2, 3, 4, 5, 6]
    notes.settle()


def test_no_write_is_lost_to_reloads(notes):
    def write(client):
        return [call(client, "POST", text=f"{id(client)} {count}") for count in range(25)]

    with ThreadPoolExecutor(6) as threads:
        writers = [threads.submit(write, notes.connect()) for _ in range(6)]
        while not all(writer.done() for writer in writers):
            notes.ask("reload")
    results = [result for writer in writers for result in writer.result()]
    assert {status for status, _ in results} == {201}
    assert everything(notes) == sorted((note for _, note in results), key=lambda note: note["id"])


def test_every_acknowledged_write_survives_a_kill(notes):
    allow_crashes(notes)
    acknowledged, pid = [], notes.pid

    def write(client):
        while is_alive(pid):
            status, note = call(client, "POST", text=str(len(acknowledged)))
            assert status in (201, 500)
            if note:
                acknowledged.append(note)

    clients = [notes.connect() for _ in range(4)]
    assert all(client.request("/").status == 200 for client in clients)
    with ThreadPoolExecutor(4) as threads:
        writers = [threads.submit(write, client) for client in clients]
        try:
            wait_until(lambda: len(acknowledged) > 50)
        finally:
            os.kill(pid, signal.SIGKILL)
    assert [writer.result() for writer in writers] == [None] * 4
    stored = everything(notes)
    assert all(note in stored for note in acknowledged)
    with outside(notes) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
