"""Runs a PostgreSQL of its own on loopback, with the table of the books example. The wire tests
use it too."""
import contextlib
import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SCHEMA = Path(__file__).resolve().parents[2] / "modules/examples/books/books.sql"
# Debian keeps the server's programs out of PATH.
INITDB = str(max(Path("/usr/lib/postgresql").glob("*/bin/initdb"),
                 default=shutil.which("initdb") or "initdb"))
USER = "books"


@dataclass(frozen=True)
class Postgres:
    folder: Path
    port: int
    password: str

    @property
    def uri(self) -> str:
        return f"postgresql://{USER}:{self.password}@127.0.0.1:{self.port}/postgres?sslmode=disable"

    def run(self, program: str, *arguments: str, text: str = "") -> str:
        """PostgreSQL refuses to run as root."""
        result = subprocess.run(
            [Path(INITDB).with_name(program), *arguments], cwd=self.folder, input=text, text=True,
            capture_output=True, user="nobody" if os.geteuid() == 0 else None, timeout=90,
            env={"PGDATA": f"{self.folder}/data", "LC_ALL": "C"})
        if result.returncode != 0:
            raise subprocess.SubprocessError(f"{program} failed: {result.stderr}")
        return result.stdout

    def sql(self, statements: str) -> str:
        return self.run("psql", "-XAtq", "-vON_ERROR_STOP=1", "-h", str(self.folder), "-U", USER,
                        "-p", str(self.port), "postgres", text=statements)

    def start(self) -> None:
        self.run("pg_ctl", "start", "--log=log", "-o", f"-h 127.0.0.1 -p {self.port} "
                 f"-k {self.folder} -c fsync=off -c autovacuum=off")

    def stop(self) -> None:
        if (self.folder / "data/postmaster.pid").exists():
            self.run("pg_ctl", "stop", "--mode=fast")


@contextlib.contextmanager
def running(port: int) -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory(prefix="eagerd-postgres-") as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
        database = Postgres(Path(folder), port, secrets.token_hex())
        database.run("initdb", "--no-sync", "--encoding=UTF8", f"--username={USER}",
                     "--auth-local=trust", "--auth-host=scram-sha-256")
        try:
            database.start()
            database.sql(f"ALTER USER {USER} PASSWORD '{database.password}';\n"
                         "\\encoding UTF8\n" + SCHEMA.read_text("utf-8"))
            yield database
        finally:
            database.stop()
