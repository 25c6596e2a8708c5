"""Figures of the front and the generation together, for the tests of what the server holds."""
import re
from pathlib import Path


def pids(server):
    return sorted({server.front_pid, server.pid})


def descriptors(server):
    """What each open descriptor refers to."""
    return [target for pid in pids(server) for target in server.descriptors(pid)]


def memory_bytes(server, *fields):
    """The sum of those fields of /proc/PID/status."""
    return sum(int(kib) << 10 for pid in pids(server) for kib in re.findall(
        rf"(?:{'|'.join(fields)}):\s*(\d+)", Path(f"/proc/{pid}/status").read_text()))
