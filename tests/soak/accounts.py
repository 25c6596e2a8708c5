"""Judges a soak from its records alone. Each check returns its complaints."""
import json
import math
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum

COUNTERS = ("submitted", "completed", "cancelled", "rejected", "expired", "active", "queued",
            "offering")


class Outcome(Enum):
    ANSWERED = "answered, and checked"
    CRASHED = "500 for the request that crashed"
    ABANDONED = "abandoned by the client"
    FAILED = "anything else"


RUNS = {Outcome.ANSWERED: {1}, Outcome.CRASHED: {1}, Outcome.ABANDONED: {0, 1},
        Outcome.FAILED: {0, 1}}


@dataclass(slots=True)
class Request:
    """What is asked for, and then what the client saw. Times are monotonic seconds."""
    id: int
    route: str = "whole"
    protocol: str = "http1"
    client: str = ""
    sent: int = 0
    size: int = 0
    is_chunked: bool = False
    connected: float = 0
    began: float = 0
    ended: float = 0
    outcome: Outcome = Outcome.FAILED
    deploy: str = ""  # the build and the config that answered
    closes: bool = False  # by Connection: close or GOAWAY
    detail: str = "it never ended"


@dataclass
class Change:
    """The replacing of a generation, which happened at some point between these times."""
    began: float
    ended: float = math.inf
    deploy: str = ""


@dataclass
class History:
    deploys: list[Change] = field(default_factory=list)
    crashes: list[Change] = field(default_factory=list)

    def in_force(self, began: float, ended: float) -> set[str]:
        """The deploys that may have been serving at some point between these times."""
        ends = [change.ended for change in self.deploys[1:]] + [math.inf]
        return {change.deploy for change, end in zip(self.deploys, ends)
                if change.began <= ended and began <= end}


@dataclass
class Process:
    pid: int
    runs: list[int] = field(default_factory=list)  # the requests' ids
    executors: dict | None = None  # the final figures


class Ledger:
    """What the module has written: `start PID BUILD`, `run PID ID`, `heap PID BYTES` and
    `end PID JSON`. In a long run a pid comes round again."""

    def __init__(self, text: str):
        self.processes: list[Process] = []
        self.heap_bytes = 0
        latest: dict[str, Process] = {}
        for line in text.splitlines():
            what, pid, rest = line.split(" ", 2)
            if what == "start":
                latest[pid] = Process(int(pid))
                self.processes.append(latest[pid])
            elif what == "run":
                latest[pid].runs.append(int(rest))
            elif what == "heap":
                self.heap_bytes = int(rest)
            else:
                latest[pid].executors = json.loads(rest)["executors"]
        self.runs = Counter(number for process in self.processes for number in process.runs)


def objection(request: Request, history: History) -> str | None:
    """Why the manual does not allow what has become of the request."""
    if request.closes:
        return "its connection was closed"
    match request.outcome:
        case Outcome.ANSWERED:
            due = history.in_force(request.began, request.ended)
            return None if request.deploy in due else f"it should have met one of {sorted(due)}"
        case Outcome.CRASHED:
            return None if request.route == "slow/crash" else "it did not crash"
        case Outcome.ABANDONED:
            return None
    return "no such outcome is allowed"


def check_outcomes(requests: list[Request], history: History) -> list[str]:
    return [f"{why}: {request}" for request in requests if (why := objection(request, history))]


def check_runs(requests: list[Request], ledger: Ledger) -> list[str]:
    runs = ledger.runs.copy()
    complaints = [f"it ran {count} times: {request}" for request in requests
                  if (count := runs.pop(request.id, 0)) not in RUNS[request.outcome]]
    return complaints + [f"request {number} ran, but was never sent" for number in runs]


def check_counters(requests: list[Request], ledger: Ledger) -> list[str]:
    """Every generation that did not crash must give final figures."""
    crashed = {request.id for request in requests if request.outcome is Outcome.CRASHED}
    complaints = []
    for process in ledger.processes:
        runs = len(process.runs)
        if process.executors is None:
            if runs and crashed.isdisjoint(process.runs):
                complaints.append(f"process {process.pid} ended without fini, and without a crash")
            continue
        total = {name: sum(executor[name] for executor in process.executors.values())
                 for name in COUNTERS}
        due = dict.fromkeys(COUNTERS, 0) | {
            "submitted": runs + total["cancelled"], "completed": runs,
            "cancelled": total["cancelled"]}
        if total != due:
            complaints.append(f"process {process.pid} ran {runs} requests, but counted {total}")
    return complaints


def check_growth(figures: list[int], allowed: int) -> list[str]:
    if len(figures) < 2:
        return ["the run ended before it was measured twice"]
    growth = max(figures) - figures[0]
    return [f"it grew by {growth}"] * (growth > allowed)
