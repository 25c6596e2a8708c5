"""The books example on PostgreSQL, and the same service in Go and in Tomcat."""
import html
import json
import os
from pathlib import Path

import postgres
import programs
import recipes
from experiment import Case
from pages import Page
from server import free_port
from setting import JARS, PGX, BenchError, Setting, not_installed, require

POOL_SIZE = 16
JAVA_LIBRARIES = ("HikariCP", "postgresql", "jackson-databind", "jackson-core",
                  "jackson-annotations", "slf4j-api", "slf4j-nop")
DATABASES: list[postgres.Postgres] = []  # the one of this run, once it has started


# ---- What all three must answer, by books.sql ----

def book(number: int) -> dict[str, int | str]:
    title = f"Tom & Zoë's <b>\"Guide\"</b> to the Harbour, volume {number}"
    return {"id": number, "title": title, "copies": number % 7}


def as_json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def about(_number: int) -> Page:
    return Page("/about", as_json({"service": "books", "version": 1}))


def query(number: int) -> Page:
    return Page(f"/{number}", as_json(book(number)))


def queries(number: int) -> Page:
    return Page(f"/{number}/series?count=20", as_json([book(number + at) for at in range(20)]))


def table(number: int) -> Page:
    rows = "".join(f"<tr><td>{one['id']}<td>{html.escape(str(one['title']))}<td>{one['copies']}\n"
                   for one in map(book, range(number + 1, number + 21))).replace("&#x27;", "&#39;")
    return Page(f"/table?after={number}",
                f"<!DOCTYPE html><title>Books</title><table>\n{rows}</table>\n".encode())


ROUTES = {route.__name__: [route(number) for number in range(1, 9900, 99)]
          for route in (about, query, queries, table)}
MIX = [page for pages in zip(*ROUTES.values()) for page in pages]


# ---- The servers ----

def database(setting: Setting) -> postgres.Postgres:
    """It may use the server's CPU and the client's, and lasts until the run ends."""
    if not DATABASES:
        if not Path(postgres.INITDB).exists():
            raise not_installed(["postgresql"])
        before = os.sched_getaffinity(0)
        os.sched_setaffinity(0, setting.server_cpus + setting.client_cpus)
        try:
            DATABASES.append(setting.cleanups.enter_context(postgres.running(free_port())))
        finally:
            os.sched_setaffinity(0, before)
    return DATABASES[0]


def eagerd(setting: Setting, folder: Path, port: int) -> list[str]:
    if not (setting.build / "modules/.libs/mod_books.so").exists():
        raise BenchError("mod_books is not built; install libpq-dev, and configure again")
    site = recipes.mount(setting, "books", lines=f'BooksDatabase "{database(setting).uri}"')
    return recipes.eagerd(setting, folder, port,
                          f"<Executor default>\nMaxThreads {POOL_SIZE}\n</Executor>", site)


def go(setting: Setting, folder: Path, port: int) -> list[str]:
    require(PGX)
    (folder / "database").write_text(f"{database(setting).uri}&pool_max_conns={POOL_SIZE}")
    return [str(programs.go(setting, "go_books")), str(port)]


def tomcat(setting: Setting, folder: Path, port: int) -> list[str]:
    require(*(f"{JARS}/{jar}.jar" for jar in JAVA_LIBRARIES))
    (folder / "database").write_text(
        f"jdbcUrl=jdbc:postgresql://127.0.0.1:{database(setting).port}/postgres?sslmode=disable"
        f"&prepareThreshold=1\nusername={postgres.USER}\npassword={database(setting).password}\n"
        f"maximumPoolSize={POOL_SIZE}\n")
    return [*programs.java(setting, "TomcatBooks", *recipes.TOMCAT_JARS, *JAVA_LIBRARIES),
            str(port)]


CASES = [Case("eagerd", eagerd), Case("Go", go), Case("Tomcat", tomcat)]
