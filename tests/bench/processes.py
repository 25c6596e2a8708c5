"""Reads from the kernel what a server costs, over all of its processes."""
import contextlib
import ctypes
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

LIBC = ctypes.CDLL(None)


def tree(root: int) -> list[int]:
    """That process and all below it."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):  # it has ended, or is another user's and hidden
            parents[int(stat.parent.name)] = int(stat.read_bytes().rpartition(b")")[2].split()[1])
    members = [root]
    for member in members:
        members.extend(pid for pid, parent in parents.items() if parent == member)
    return members


def cpu_seconds(pids: list[int]) -> float:
    """Used so far, ended threads included. /proc has this only in ticks of 10 ms."""
    total = 0.0
    for pid in pids:
        clock = ctypes.c_int()
        if LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
            raise ProcessLookupError(f"process {pid} ended while it was measured")
        total += time.clock_gettime(clock.value)
    return total


def fields(root: int, files: str, name: str) -> Iterator[int]:
    for pid in tree(root):
        for file in Path(f"/proc/{pid}").glob(files):
            yield from map(int, re.findall(rf"(?m)^{name}:\s+(\d+)", file.read_text()))


def memory_bytes(root: int, kind: str) -> int:
    """The kind is Pss or Rss."""
    return sum(fields(root, "smaps_rollup", kind)) * 1024


def context_switches(root: int) -> int:
    """Of the threads that are still there."""
    return sum(fields(root, "task/*/status", r"\w+_ctxt_switches"))


def threads_started() -> int:
    """Since the machine booted, by all its programs: the kernel keeps no count by process."""
    return int(Path("/proc/stat").read_text().partition("\nprocesses ")[2].split()[0])


def stolen_seconds() -> float:
    """So far and for each CPU: the time that a virtual machine's host has given to others."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return ticks / os.sysconf("SC_CLK_TCK") / (os.cpu_count() or 1)
