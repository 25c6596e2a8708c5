"""`make soak`: runs the phases, measures the server between them, and prints the verdict."""
import argparse
import ctypes
import os
import re
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from accounts import Ledger, Outcome, check_counters, check_growth, check_outcomes, check_runs
from changes import CRASH_LINES, IN_PLACE, REPLACING, Changes
from deploys import snapshots
from harness import SANITIZED, Server, free_port, wait_until
from senders import Load

FAULTS = ("corrupt", "twice", "memory", "descriptor", "process", "log")
PR_SET_CHILD_SUBREAPER = 36
SHOWN_COMPLAINTS = 10
# Each phase's share of the time, and its changes. The first phase warms the supervisor and the
# front up. One generation warms up in the third phase and is measured in the fourth.
PHASES = ((0.10, REPLACING), (0.15, REPLACING), (0.10, IN_PLACE), (0.40, IN_PLACE),
          (0.25, REPLACING))
WHOLE_RUN, ONE_GENERATION = slice(0, 5), slice(2, 4)
# Resident memory includes what malloc caches, and a sanitizer's own.
LIMITS = (
    ("supervisor's memory, KiB", "supervisor_kib", WHOLE_RUN, 16384 if SANITIZED else 1024),
    ("supervisor's descriptors", "supervisor_descriptors", WHOLE_RUN, 0),
    ("front's memory, KiB", "front_kib", WHOLE_RUN, 524288 if SANITIZED else 4096),
    ("front's descriptors", "front_descriptors", WHOLE_RUN, 0),
    ("generation's heap, KiB", "heap_kib", ONE_GENERATION, 1024),
    ("generation's memory, KiB", "generation_kib", ONE_GENERATION, 131072 if SANITIZED else 16384),
    ("generation's descriptors", "generation_descriptors", ONE_GENERATION, 0),
)
EXPECTED_LINES = (
    CRASH_LINES,
    r"\[core:crit\] \[pid [^]]*\]     #\d+ ",
    r"\[core:warn\] .* (crash|reload) alarm ",
    r"\[faulty:warn\] .* no database",
    r"generations in a row have failed",
)


@dataclass
class Rest:
    """The server between two phases."""
    heap_kib: int
    generation_kib: int
    front_kib: int
    supervisor_kib: int
    generation_descriptors: int
    front_descriptors: int
    supervisor_descriptors: int


@dataclass
class Row:
    check: str
    figure: str
    complaints: list[str]


def anonymous_kib(pid: int) -> int:
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def own_children() -> list[int]:
    return [int(pid) for path in Path("/proc/self/task").glob("*/children")
            for pid in path.read_text().split()]


class Soak:
    def __init__(self, folder: Path, options: argparse.Namespace):
        self.seconds = options.seconds
        self.server = Server(folder, probe=False)
        secure = free_port()
        while secure == self.server.port:
            secure = free_port()
        self.load = Load({"http1": self.server.port, "tls": secure, "h2": secure}, options.rate,
                         options.seed)
        self.changes = Changes(self.server, self.load, options.seed, options.gap, options.fault)
        self.rests: list[Rest] = []
        self.mishaps: list[str] = []

    def ledger(self) -> Ledger:
        path = self.server.folder / "ledger"
        return Ledger(path.read_text() if path.exists() else "")

    def fewest_descriptors(self, pid: int) -> int:
        """A process may not yet have closed the connection of the last command or request."""
        counts = []
        for _ in range(20):
            counts.append(len(self.server.descriptors(pid)))
            time.sleep(0.01)
        return min(counts)

    def rest(self) -> Rest:
        """Memory is taken while the connections are open, since they could be what holds it."""
        server = self.server
        self.load.send_one("heap")
        memory = (self.ledger().heap_bytes >> 10, anonymous_kib(server.status()["pid"]),
                  anonymous_kib(server.front_pid))
        self.load.close()
        server.settle()
        wait_until(lambda: server.status()["connections"]["open"] == 0, "the connections closing")
        wait_until(lambda: len(snapshots(server)) <= 2, "old snapshots being removed")
        return Rest(*memory, anonymous_kib(server.process.pid), *map(
            self.fewest_descriptors, (server.pid, server.front_pid, server.process.pid)))

    def go_through_phases(self) -> None:
        self.changes.start()
        front = self.server.front_pid
        for number, (share, weights) in enumerate(PHASES, 1):
            before = self.server.pid
            with self.load.running():
                self.changes.run_for(share * self.seconds, weights)
            self.rests.append(self.rest())
            assert weights is REPLACING or self.server.pid == before, "the generation was replaced"
            assert self.server.front_pid == front, "the front was replaced"
            print(f"phase {number} of {len(PHASES)}: {len(self.load.requests):,} requests so far",
                  file=sys.stderr)
        counted, caused = self.server.status()["crashes"], len(self.changes.history.crashes)
        assert counted == caused, f"the server counts {counted} crashes, and {caused} were caused"

    def run(self) -> None:
        self.server.allow_log("")  # check_log is stricter than finish, and shows only the lines
        for step in (self.go_through_phases, self.load.close, self.server.finish):
            try:
                step()
            except (Exception, KeyboardInterrupt):
                self.mishaps.append(traceback.format_exc(-3)[:3000])

    def check_log(self) -> list[str]:
        """Only a notice, or a line that a crash or a refused deploy explains, may be there."""
        expected = re.compile("|".join({*filter(None, self.server.expected), *EXPECTED_LINES,
                                        r"\[\w+:notice\]"}))
        log = self.server.log()
        logged, caused = len(re.findall(CRASH_LINES, log)), len(self.changes.history.crashes)
        return ([line for line in log.splitlines() if not expected.search(line)]
                + [f"{logged} crashes are logged, and {caused} were caused"] * (logged != caused))

    def end_strays(self) -> list[str]:
        """Whatever has outlived its parent has become a child of this process."""
        strays = own_children()
        for pid in strays:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        return [f"process {pid} has outlived its parent" for pid in strays]

    def judge(self) -> list[Row]:
        requests, ledger, changes = self.load.requests, self.ledger(), self.changes
        ended = sum(process.executors is not None for process in ledger.processes)
        rows = [
            Row("changes, and the stop", f"{changes.done.total():,}", self.mishaps),
            Row("outcomes", f"{len(requests):,} requests",
                check_outcomes(requests, changes.history)),
            Row("runs", f"{ledger.runs.total():,} in the ledger", check_runs(requests, ledger)),
            Row("executors' counters", f"{ended} generations",
                check_counters(requests, ledger))]
        for what, name, span, allowed in LIMITS:
            figures = [getattr(rest, name) for rest in self.rests[span]]
            rows.append(Row(what, f"{' '.join(map(str, figures))} (+{allowed} allowed)",
                            check_growth(figures, allowed)))
        strays, lines = self.end_strays(), self.check_log()
        return rows + [Row("stray processes", str(len(strays)), strays),
                       Row("unexpected log lines", str(len(lines)), lines)]


def report(soak: Soak, rows: list[Row]) -> None:
    for row in rows:
        for complaint in row.complaints[:SHOWN_COMPLAINTS]:
            print(f"{row.check}: {complaint}")
    counts = Counter((request.outcome, request.protocol) for request in soak.load.requests)
    print(f"\n{'':46}{'plain':>9}{'TLS':>9}{'HTTP/2':>9}")
    for outcome in Outcome:
        print(f"{outcome.value:46}"
              + "".join(f"{counts[outcome, protocol]:9,}" for protocol in soak.load.ports))
    print("\n" + ", ".join(f"{count} {name.replace('_', ' ')}"
                           for name, count in soak.changes.done.most_common()))
    times = os.times()
    print(f"CPU: {sum(times[:4]):.0f} s for the clients and the server together\n")
    for row in rows:
        verdict = f"FAILED ({len(row.complaints)})" if row.complaints else "ok"
        print(f"{row.check:28}{row.figure:48}{verdict}")


def positive(text: str) -> float:
    if not float(text) > 0:
        raise argparse.ArgumentTypeError(f"{text} is not above 0")
    return float(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make soak", description="See docs/internals/soak.md.")
    parser.add_argument("--seconds", type=positive, required=True)
    parser.add_argument("--rate", type=positive, required=True, help="requests a second")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--gap", type=positive, default=2,
                        help="the mean seconds between two changes (default: 2)")
    parser.add_argument("--fault", action="append", default=[], choices=FAULTS,
                        help="makes the module misbehave, so that the soak must fail")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))) != 0:
        sys.exit("soak: cannot become a subreaper, so stray processes would go unseen")

    folder = Path(tempfile.mkdtemp(prefix="eagerd-soak-"))
    soak = Soak(folder, options)
    soak.run()
    rows = soak.judge()
    report(soak, rows)
    if not any(row.complaints for row in rows):
        shutil.rmtree(folder)
        return 0
    history = soak.changes.history
    (folder / "requests").write_text("".join(f"{request}\n" for request in soak.load.requests))
    (folder / "changes").write_text("".join(
        f"{'deploy' if change.deploy else 'crash'}: {change}\n"
        for change in sorted(history.deploys + history.crashes, key=lambda change: change.began)))
    print(f"\nThe soak has failed. Its logs and records are in {folder}")
    return 1


if __name__ == "__main__":
    sys.exit(main())
