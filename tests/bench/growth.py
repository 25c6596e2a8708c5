"""Shows how instructions and peak memory grow from a usual size of each input to ten times that.

    python3 tests/bench/growth.py --build build [CASE...]

Both figures are counts under valgrind, less those of the same run at size 0, so a busy machine
does not change them. It exits with 1 if one grows faster than docs/reference/limits.md allows."""
import argparse
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from setting import SOURCE, BenchError, locate, output_of

PATIENCE_S = 600  # since valgrind takes that long over a fault that this is meant to show
MOST_INSTRUCTIONS_RATIO = 14  # 10, and the logarithm of a sort
MOST_MEMORY_RATIO = 20  # 10, and an array that has just doubled
BLOCK_BYTES = 8192  # memory grows by the blocks of an arena, so less than one tells nothing

CALLGRIND = ["--tool=callgrind", "--callgrind-out-file=counts"]
MASSIF = ["--tool=massif", "--massif-out-file=counts", "--peak-inaccuracy=0", "--depth=1"]

# Each handler reads every value, as the dearest use of its input, and answers with their number.
MODULE = r"""
#include <eagerd.h>
#include <stdio.h>
#include <stdlib.h>

struct settings {
    int routes;
};

static const eg_directive directives[] = {
    {"Routes", EG_NUMBER, EG_FIELD(struct settings, routes)}, {0}};

/* Lifts the heap while the request lives, since a peak at another time would hide a small one. */
static void add_ballast(eg_request *req) {
    eg_add_cleanup(req, free, malloc(100000));
}

static int count(eg_request *req) {
    add_ballast(req);
    size_t headers = 0, values = 0;
    while (eg_header_at(req, "X-Item", headers))
        headers++;
    while (eg_query_at(req, "item", values))
        values++;
    return eg_textf(req, 200, "[%zu]", headers + values);
}

static int form(eg_request *req) {
    add_ballast(req);
    size_t parts = 0;
    const char *value;
    while (eg_form_at(req, "item", parts, &value) == 0 && value)
        parts++;
    return eg_textf(req, 200, "[%zu]", parts);
}

static int body(eg_request *req) {
    add_ballast(req);
    const void *data;
    size_t size;
    return eg_body(req, &data, &size) ? EG_EIO : eg_textf(req, 200, "[%zu]", size);
}

static int chore(void *data) {
    return data != NULL;
}

static int init(eg_mount *mount) {
    for (int left = ((struct settings *)eg_mount_state(mount))->routes; left > 0; left--) {
        char pattern[64];
        snprintf(pattern, sizeof pattern, "GET /api/route%06d/{name}", left);
        eg_route(mount, pattern, count);
    }
    eg_add_job(mount, "chore", NULL, chore, NULL);
    return eg_route(mount, "GET /", count) || eg_route(mount, "POST /form", form) ||
           eg_route(mount, "POST /body", body);
}

EG_MODULE(growth, .init = init, .directives = directives, .state_size = sizeof(struct settings));
"""

CONFIG = """
Listen unix:socket
ErrorLog error.log
IOThreads 1
LimitRequestFields 0
LoadModule growth mod_growth.so
LoadModule headers "{build}/modules/.libs/mod_headers.so"
LoadModule token "{build}/modules/.libs/mod_token.so"
<Location />
SetHandler growth
</Location>
<Executor default>
MaxThreads 1
</Executor>
"""


@dataclass(frozen=True)
class Exchange:
    """What is sent at once, and the bodies that must come back."""
    requests: str
    answer: int
    answers: int = 1


@dataclass(frozen=True)
class Case:
    name: str
    usual: int
    config: Callable[[int], str] = lambda size: ""
    exchange: Callable[[int], Exchange] | None = None  # without one, it is `eagerd -t`
    repeats: int = 1  # of the exchange, so that the timers' few instructions do not count


def request(line: str = "GET /", headers: str = "", body: str = "") -> str:
    return f"{line} HTTP/1.1\r\nHost: a\r\n{headers}\r\n{body}"


def form(size: int) -> Exchange:
    body = "--b\r\nContent-Disposition: form-data; name=item\r\n\r\nvalue\r\n" * size + "--b--\r\n"
    headers = f"Content-Type: multipart/form-data; boundary=b\r\nContent-Length: {len(body)}\r\n"
    return Exchange(request("POST /form", headers, body), size)


def chunks(size: int) -> Exchange:
    body = "1\r\nx\r\n" * size + "0\r\n\r\n"
    return Exchange(request("POST /body", "Transfer-Encoding: chunked\r\n", body), size)


def numbered(text: str) -> Callable[[int], str]:
    """That many copies, each with its number for the #."""
    return lambda size: "".join(text.replace("#", str(number)) + "\n" for number in range(size))


def locations(lines: str) -> Callable[[int], str]:
    return numbered(f"<Location /place#>\n{lines}\n</Location>")


def hosts(lines: str) -> Callable[[int], str]:
    return numbered(f"<VirtualHost *>\nServerName host#.example\n{lines}\n</VirtualHost>")


def one_request(_size: int) -> Exchange:
    return Exchange(request(), 0)


CASES = [
    Case("headers", 20, repeats=200,
         exchange=lambda size: Exchange(request(headers="X-Item: value\r\n" * size), size)),
    Case("query-values", 100, repeats=50,
         exchange=lambda size: Exchange(request("GET /?" + "item=1&" * size), size)),
    Case("form-parts", 100, exchange=form, repeats=20),
    Case("one-byte-chunks", 10000, exchange=chunks, repeats=3),
    Case("pipelined-requests", 100, repeats=5,
         exchange=lambda size: Exchange(request() * (size + 1), 0, size + 1)),
    Case("routes", 1000, lambda size: f"Routes {size}\n", one_request),
    Case("mounts", 300, locations("SetHandler growth\nRoutes 1"), one_request),
    Case("config-lines", 1000, numbered("Redirect /old# /new#")),
    Case("require-lines", 300, locations("Require ip 10.0.0.0/8\nRequire local")),
    Case("filters", 300, locations("Filter token\nToken token-number-#")),
    Case("header-lines", 300, locations("Header set X-Place #")),
    Case("hosts", 300, hosts("Routes 1\n<Location /a>\nSetHandler growth\n</Location>")),
    Case("host-logs", 200, hosts('LogFormat "%h" own\nCustomLog log# own')),
]


def connect(server: subprocess.Popen[bytes], path: Path) -> socket.socket:
    client = socket.socket(socket.AF_UNIX)
    deadline = time.monotonic() + PATIENCE_S
    while client.connect_ex(str(path)) != 0:
        if server.poll() is not None or time.monotonic() > deadline:
            client.close()
            raise BenchError("the server does not listen")
        time.sleep(0.02)
    client.settimeout(PATIENCE_S)
    return client


def converse(client: socket.socket, exchange: Exchange) -> None:
    """The bodies are checked, since a refusal would be cheap at any size."""
    client.sendall(exchange.requests.encode())
    received, body = b"", b"[%d]" % exchange.answer
    while received.count(b"]") < exchange.answers:
        data = client.recv(1 << 20)
        received += data
        if not data or not b"HTTP/1.1 200".startswith(received[:12]):
            break
    if received.count(body) != exchange.answers:
        raise BenchError(f"the answer is not {body!r} but {received[:300]!r}")


def run(case: Case, size: int, tool: list[str], build: Path, folder: Path) -> str:
    """What the tool writes about the whole life of the process."""
    (folder / "growth.conf").write_text(CONFIG.format(build=build) + case.config(size))
    output = folder / "output"
    command = [locate("valgrind"), "--quiet", "--vgdb=no", *tool, str(build / "eagerd"),
               "-X" if case.exchange else "-t", "-f", "growth.conf"]
    with output.open("w") as log, subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL,
                                                   stdout=log, stderr=log) as server:
        try:
            if case.exchange:
                with connect(server, folder / "socket") as client:
                    for _ in range(case.repeats):
                        converse(client, case.exchange(size))
                server.terminate()
            if server.wait(PATIENCE_S) != 0:
                raise BenchError("the server failed")
        except (BenchError, OSError, subprocess.TimeoutExpired) as error:
            raise BenchError(f"{case.name} at {size}: {error}\n{output.read_text()}") from error
        finally:
            server.kill()
    return (folder / "counts").read_text(errors="replace")


def added(case: Case, tool: list[str], figure: str, build: Path, folder: Path) -> tuple[int, int]:
    """What the usual size, and ten times that, add to the largest such figure."""
    none, usual, tenfold = (
        max(map(int, re.findall(rf"(?m)^{figure}(\d+)", run(case, size, tool, build, folder))))
        for size in (0, case.usual, 10 * case.usual))
    return max(usual - none, 0), max(tenfold - none, 0)


def measure(case: Case, build: Path, folder: Path) -> bool:
    """Prints the case's row, and returns whether it grows as it should."""
    usual, tenfold = added(case, CALLGRIND, "totals: ", build, folder)
    usual_bytes, tenfold_bytes = added(case, MASSIF, "mem_heap_B=", build, folder)
    ratio, memory_ratio = tenfold / max(usual, 1), tenfold_bytes / max(usual_bytes, BLOCK_BYTES)
    is_linear = ratio <= MOST_INSTRUCTIONS_RATIO and memory_ratio <= MOST_MEMORY_RATIO
    print(f"| {case.name} | {case.usual:,} | {usual // case.repeats // case.usual:,} | {ratio:.1f} "
          f"| {usual_bytes // 1024:,}K | {tenfold_bytes // 1024:,}K "
          f"| {f'{memory_ratio:.1f}' if usual_bytes >= BLOCK_BYTES else '-'} |"
          + ("" if is_linear else " TOO FAST"), flush=True)
    return is_linear


def main() -> int:
    names = [case.name for case in CASES]
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--build", type=Path, default=SOURCE / "build", help="the build's folder")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"all, or: {', '.join(names)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(names):
        parser.error(f"no case is named {min(unknown)}; there are {', '.join(names)}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "mod_growth.c").write_text(MODULE)
        output_of("cc", "-O2", "-shared", "-fPIC", f"-I{SOURCE}/include", folder / "mod_growth.c",
                  "-o", folder / "mod_growth.so")
        print("| Case | Usual size | Instructions for each | Ratio | Peak heap | At ten times "
              "| Ratio |\n|---|--:|--:|--:|--:|--:|--:|")
        verdicts = [measure(case, arguments.build.resolve(), folder) for case in CASES
                    if case.name in (arguments.cases or names)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as problem:
        sys.exit(f"growth.py: {problem}")
