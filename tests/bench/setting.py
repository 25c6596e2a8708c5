"""What every experiment is given: the machine, its programs, and how long to measure."""
import contextlib
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1]
JARS = Path("/usr/share/java")
GO_PATH = Path("/usr/share/gocode")
PGX = f"{GO_PATH}/src/github.com/jackc/pgx/v4"
LIBURING = "/usr/include/liburing.h"
PATIENCE_S = 30

# By program or file, Debian's package.
PACKAGES = {
    "apache2": "apache2-bin", "apxs": "apache2-dev", "cc": "gcc", "h2load": "nghttp2-client",
    "java": "default-jdk-headless", "javac": "default-jdk-headless", "taskset": "util-linux",
    "go": "golang-go", "htpasswd": "apache2-utils", LIBURING: "liburing-dev",
    PGX: "golang-github-jackc-pgx-v4-dev", f"{JARS}/HikariCP.jar": "libhikaricp-java",
    f"{JARS}/postgresql.jar": "libpostgresql-jdbc-java",
    **{f"{JARS}/slf4j-{part}.jar": "libslf4j-java" for part in ("api", "nop")},
    **{f"{JARS}/jackson-{part}.jar": f"libjackson2-{part}-java"
       for part in ("core", "databind", "annotations")},
    f"{JARS}/jetty9-server.jar": "libjetty9-java",
    f"{JARS}/tomcat10-annotations-api.jar": "libtomcat10-java",
    f"{JARS}/tomcat10-embed-core.jar": "libtomcat10-embed-java",
}


class BenchError(Exception):
    """A measurement cannot be made. The text tells the user why."""


@dataclass(frozen=True)
class Setting:
    build: Path
    scratch: Path  # removed after the run
    rounds: int
    seconds: int
    peers: tuple[str, ...]
    server_cpus: tuple[int, ...]
    client_cpus: tuple[int, ...]
    absent_peers: tuple[str, ...] = ()  # left out because they are not installed
    cleanups: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)  # after the run


def not_installed(packages: list[str]) -> BenchError:
    return BenchError(f"on Debian, install {' '.join(sorted(set(packages)))}; `./bootstrap deps "
                      "bench` does that without starting a service, and --peers leaves peers out")


def find(name: str) -> str | None:
    """A file's path, or a program's. Servers are in sbin, which a user's PATH lacks."""
    if name.startswith("/"):
        return name if Path(name).exists() else None
    return shutil.which(name) or shutil.which(name, path="/usr/local/sbin:/usr/sbin:/sbin")


def require(*names: str) -> None:
    """Takes programs and files, and names the packages of all the missing ones at once."""
    if missing := [PACKAGES.get(name, name) for name in names if not find(name)]:
        raise not_installed(missing)


def locate(name: str) -> str:
    require(name)
    return str(find(name))


def output_of(program: str, *arguments: str | Path) -> str:
    result = subprocess.run([locate(program), *arguments], stdin=subprocess.DEVNULL,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                            timeout=PATIENCE_S)
    if result.returncode != 0:
        raise BenchError(f"`{' '.join(map(str, result.args))}` failed:\n{result.stdout}")
    return result.stdout


def pinned(cpus: tuple[int, ...], program: str, *arguments: str) -> list[str]:
    """A command that runs on those CPUs alone, as do its threads and children."""
    return [locate("taskset"), "--cpu-list", ",".join(map(str, cpus)), locate(program), *arguments]
