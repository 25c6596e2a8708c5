"""Counts what a keep-alive request takes. These figures repeat where timings do not."""
import os
import re
import signal
from pathlib import Path

from figures import Metric, Sample
from load import H2load
from processes import context_switches
from server import Server, program_of, running
from setting import PATIENCE_S, Setting, locate

LOAD = H2load()
SHORT, LONG = 1280, 7680  # requests; what the two runs have in common cancels
UNTRACED = 64000
ONE_PROCESS = {"eagerd": ["-X"], "nginx": ["-g", "master_process off;"], "h2o": []}
ALLOCATORS = {"malloc", "calloc", "realloc", "reallocarray", "memalign", "posix_memalign",
              "aligned_alloc"}
STRACE = ["strace", "--follow-forks", "--summary-only", "--summary-columns=calls", "--output=trace"]
CALLGRIND = ["valgrind", "--tool=callgrind", "--callgrind-out-file=trace", "--compress-strings=no",
             "--separate-recs=1", "--vgdb=no", "--child-silent-after-fork=yes"]

INSTRUCTIONS = Metric("instructions")
SYSTEM_CALLS = Metric("system calls", 2)
ALLOCATIONS = Metric("allocations", 2)
SWITCHES = Metric("context switches", 3)


def trace(model: Server, tool: list[str], requests: int) -> str:
    """What the tool writes about the whole life of a server like that one."""
    def recipe(setting: Setting, folder: Path, port: int) -> list[str]:
        program, *arguments = model.recipe(setting, folder, port)
        return [*tool, locate(program), *arguments, *ONE_PROCESS[program_of(model.name)]]

    with running(model.name, recipe, model.setting) as server:
        LOAD.send(server, requests)
        os.killpg(server.process.pid, signal.SIGTERM)  # strace would not pass it on
        server.process.wait(PATIENCE_S)
        return (server.folder / "trace").read_text(errors="replace")


def allocations(profile: str) -> int:
    """Calls from one allocator to another are not counted again."""
    caller, total = "", 0
    for function, callee, calls in re.findall(r"(?m)^(?:fn=(.*)|cfn=(.*)\ncalls=(\d+))", profile):
        caller = function or caller
        if callee in ALLOCATORS and caller not in ALLOCATORS:
            total += int(calls)
    return total


def totals(server: Server, requests: int) -> Sample:
    calls = re.search(r"(?m)^ *(\d+) total$", trace(server, STRACE, requests))
    profile = trace(server, CALLGRIND, requests)
    instructions = re.search(r"(?m)^totals: (\d+)", profile)
    if not (calls and instructions and allocations(profile)):
        raise server.fault("gave strace or callgrind no totals")
    return {SYSTEM_CALLS: int(calls[1]), INSTRUCTIONS: int(instructions[1]),
            ALLOCATIONS: allocations(profile)}


def counts(server: Server, _seconds: float) -> Sample:
    """Context switches are counted without a tool, which would add its own."""
    LOAD.send(server, LONG)
    before = context_switches(server.process.pid)
    LOAD.send(server, UNTRACED)
    switches = context_switches(server.process.pid) - before
    short, long = totals(server, SHORT), totals(server, LONG)
    return {SWITCHES: switches / UNTRACED,
            **{metric: (long[metric] - short[metric]) / (LONG - SHORT) for metric in long}}
