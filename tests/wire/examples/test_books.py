"""The books module, on a real PostgreSQL."""
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BUNDLED_MODULES, SOURCE, free_port, pool

sys.path.append(str(SOURCE / "tests/bench"))
import postgres  # noqa: E402

pytestmark = pytest.mark.extra

TITLE = "Tom & Zoë's <b>\"Guide\"</b> to the Harbour, volume {}"


@pytest.fixture(scope="module")
def database():
    with postgres.running(free_port()) as running:
        yield running


def books_in(database, more="", threads=1):
    """By its Unix socket, since the harness takes an open TCP connection for a leak."""
    where = f"host={database.folder} port={database.port} user={postgres.USER} dbname=postgres"
    return (f'LoadModule books "{BUNDLED_MODULES}/mod_books.so"\n' + pool(MaxThreads=threads)
            + f'<Location /books>\nSetHandler books\nBooksDatabase "{where} {more}"\n</Location>\n')


@pytest.fixture
def books(serve, database):
    return serve(books_in(database))


def get(server, path):
    response = server.request("/books" + path)
    return json.loads(response.body) if response.status == 200 else response.status


def book(number):
    return {"id": number, "title": TITLE.format(number), "copies": number % 7}


def test_books_come_as_json(books):
    assert get(books, "/about") == {"service": "books", "version": 1}
    assert get(books, "/8") == book(8)
    assert get(books, "/5/series") == [book(number) for number in range(5, 25)]
    assert get(books, "/9999/series?count=2") == [book(9999), book(10000)]


def test_a_missing_book_and_a_bad_number_are_refused(books):
    assert [get(books, path) for path in ("/10001", "/9999/series?count=3")] == [404, 404]
    assert {get(books, path) for path in ("/0", "/1%20OR%201=1", "/2147483648", "/table?after=x",
                                          "/1/series?count=101")} == {400}


def test_the_table_is_escaped(books):
    lines = books.request("/books/table?after=7").body.decode().splitlines()
    assert len(lines) == 22 and lines[1] == (
        "<tr><td>8<td>Tom &amp; Zoë&#39;s &lt;b&gt;&quot;Guide&quot;&lt;/b&gt; to the Harbour, "
        "volume 8<td>1")


def test_the_executor_bounds_the_connections(serve, database):
    server = serve(books_in(database, "application_name=bounded", threads=3))
    with ThreadPoolExecutor(12) as clients:
        firsts = list(clients.map(lambda at: get(server, f"/{at}/series")[0], range(1, 61)))
    assert firsts == [book(number) for number in range(1, 61)]
    assert 1 <= int(database.sql(
        "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'bounded'")) <= 3


def test_it_outlives_a_restart_of_the_database(books, database):
    books.allow_log("connection to server on socket")
    assert get(books, "/1") == book(1)
    database.stop()
    database.start()
    assert get(books, "/2") == book(2)
    database.stop()
    while_down = get(books, "/3")
    database.start()
    assert (while_down, get(books, "/4")) == (503, book(4))


def test_it_recovers_from_a_new_connection_that_found_no_table(serve, database):
    server = serve(books_in(database, "application_name=early", threads=1))
    server.allow_log("does not exist")
    assert get(server, "/1") == book(1)
    database.sql("ALTER TABLE books RENAME TO away")
    database.stop()
    database.start()
    while_away = get(server, "/2")
    database.sql("ALTER TABLE away RENAME TO books")
    assert (while_away, get(server, "/3")) == (503, book(3))


def test_a_database_without_the_table_fails_the_start(prepare, database):
    server = prepare(books_in(database, "dbname=template1"))
    server.allow_log("does not exist")
    assert 'relation "books" does not exist' in server.refusal()
