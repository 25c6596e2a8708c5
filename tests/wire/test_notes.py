"""The notes module, on real SQLite."""
import contextlib
import json
import os
import resource
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from client import PATIENCE
from deploys import allow_crashes, refused
from harness import BUNDLED_MODULES, EVERY_PROTOCOL, is_alive, pool, wait_until
from secure_clients import Pool

pytestmark = EVERY_PROTOCOL

JSON = {"Content-Type": "application/json"}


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


def test_a_database_that_cannot_be_used_fails_the_deploy(notes):
    (notes.folder / "other").write_text("not a database, though long enough to have a header" * 9)
    with outside(notes, "foreign.db") as foreign:
        foreign.execute("PRAGMA user_version = 1")
    for database, cause in [("absent/notes.db", "unable to open"), ("other", "not a database"),
                            ("foreign.db", "no such table: notes")]:
        notes.configure(notes_in(database))
        assert cause in refused(notes, "reload")
    notes.allow_log(r"\[notes:error\]")


@pytest.mark.parametrize("version", [0, 1])
def test_a_stored_file_opens(prepare, version):
    server = prepare(notes_in("notes.db"))
    with outside(server) as database:
        database.executescript(f"""
            CREATE TABLE notes (id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL);
            INSERT INTO notes VALUES (7, 'kept'); PRAGMA user_version = {version}""")
    assert everything(server.start()) == [{"id": 7, "text": "kept"}]
    with outside(server) as database:
        assert [database.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("user_version", "journal_mode")] == [1, "wal"]


def test_a_newer_format_is_refused(notes):
    with outside(notes, "newer.db") as database:
        database.execute("PRAGMA user_version = 2")
        notes.configure(notes_in("newer.db"))
        assert "newer.db: its format is newer than this module" in refused(notes, "reload")
        assert database.execute("PRAGMA user_version").fetchall() == [(2,)]
        assert database.execute("SELECT * FROM sqlite_schema").fetchall() == []
    notes.allow_log(r"\[notes:error\]")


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
        assert len(notes.children()) == 2 and not any(client.has_news() for client in clients)
    written = sorted(json.loads(client.response().body)["id"] for client in clients)
    assert written == [note["id"] for note in everything(notes)] == [1, 2, 3, 4, 5, 6]
    notes.settle()


def test_no_write_is_lost_to_reloads(notes):
    def write(client):
        return [call(client, "POST", text=f"{id(client)} {count}") for count in range(25)]

    with ThreadPoolExecutor(6) as threads:
        writers = [threads.submit(write, Pool(notes.connect)) for _ in range(6)]
        while not all(writer.done() for writer in writers):
            notes.ask("reload")
    results = [result for writer in writers for result in writer.result()]
    assert {status for status, _ in results} == {201}
    assert everything(notes) == sorted((note for _, note in results), key=lambda note: note["id"])


def test_every_acknowledged_write_survives_a_kill(notes):
    allow_crashes(notes)
    acknowledged, pid = [], notes.pid

    def write(client):
        with contextlib.suppress(ConnectionError):
            for count in range(100000):
                acknowledged.append(call(client, "POST", text=str(count))[1])

    clients = [notes.connect() for _ in range(4)]
    assert all(client.request("/").status == 200 for client in clients)
    with ThreadPoolExecutor(4) as threads:
        writers = [threads.submit(write, client) for client in clients]
        try:
            wait_until(lambda: len(acknowledged) > 50)
        finally:
            os.kill(pid, signal.SIGKILL)
    assert [writer.result() for writer in writers] == [None] * 4
    wait_until(lambda: not is_alive(pid))
    stored = everything(notes)
    assert all(note in stored for note in acknowledged)
    with outside(notes) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
