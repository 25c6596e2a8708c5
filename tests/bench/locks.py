"""How long the executor's lock is held, and how often a thread finds it taken."""
import struct
from pathlib import Path

import programs
import recipes
from figures import REQUESTS, Metric, Sample
from load import Client
from server import Server
from setting import Setting

METER = struct.Struct("8x4Q24x")  # as in lock_meter.c

HELD, HOLDS = Metric("ns held/request"), Metric("holds/request", 2)
CONTENDED, INTERRUPTED = Metric("% contended", 2), Metric("% interrupted", 2)


def metered(setting: Setting, folder: Path, port: int, io_threads: int) -> list[str]:
    meter = programs.library(setting, "lock_meter")
    return ["env", f"LD_PRELOAD={meter}",
            *recipes.eagerd(setting, folder, port, f"IOThreads {io_threads}"), "-X"]


def busiest_lock(server: Server, seconds: float) -> Sample:
    """The busiest lock is the executor's, since no other is taken for every request."""
    sample = Client(sleeps=True)(server, seconds)
    holds, contended, interrupted, held_ns = max(
        METER.iter_unpack((server.folder / "locks").read_bytes()))
    if holds < sample[REQUESTS]:
        raise server.fault(f"took no lock more than {holds:,} times")
    holds_each = holds / sample[REQUESTS]
    return {**sample, HOLDS: holds_each, HELD: holds_each * held_ns / (holds - interrupted),
            CONTENDED: 100 * contended / holds, INTERRUPTED: 100 * interrupted / holds}
