"""The load of a fast route beside a flood on a slow one."""
import time

from control import Report, default_executor
from figures import CPU, ERRORS, Metric, Sample
from load import Client
from pages import sleep
from server import Server
from setting import PATIENCE_S

FLOOD_CLIENTS = 400
SLEEP_MS = 500
FULL_SWING = 0.95  # of the flood's clients, and of the replies that its threads can give

FAST = Client(connections=4, sleeps=True)
FLOOD = Client([sleep(SLEEP_MS)], FLOOD_CLIENTS, sleeps=True)
RUNNING, QUEUED = Metric("of the flood running"), Metric("queued")


def flood_in_full_swing(server: Server, patience_s: float) -> Report:
    """The slow route's counters, once its clients are all there. They are not while a wave of
    replies is on its way back, so one look is not enough."""
    route: Report = {}

    def is_full() -> bool:
        route.update(default_executor(server)["routes"].get("GET /sleep", {}))
        return bool(route) and route["active"] + route["queued"] >= FULL_SWING * FLOOD_CLIENTS
    server.wait_for(is_full, f"did not hold the flood's {FLOOD_CLIENTS} requests",
                    patience_s=patience_s)
    return route


def measure_eagerd(server: Server, seconds: float) -> Sample:
    """Also checks that the flood was there, since a low p99 means nothing without it."""
    before = flood_in_full_swing(server, PATIENCE_S)
    fast = FAST(server, seconds)
    after = flood_in_full_swing(server, SLEEP_MS / 1000)
    completed = after["completed"] - before["completed"]
    waves = seconds * 1000 // SLEEP_MS - 1  # the last may end just too late
    if completed < FULL_SWING * waves * after["active"]:
        raise server.fault(f"completed only {completed} of the flood's requests on "
                           f"{after['active']} threads in {seconds} s")
    return {**fast, RUNNING: after["active"], QUEUED: after["queued"]}


def measure_peer(server: Server, seconds: float) -> Sample:
    time.sleep(SLEEP_MS / 2000)  # for the flood to arrive
    return FAST(server, seconds)


def beside_flood(server: Server, seconds: float) -> Sample:
    measure = measure_eagerd if server.name.startswith("eagerd") else measure_peer
    with FLOOD.running(server, seconds + 2 * PATIENCE_S) as finish:
        fast = measure(server, seconds)
        fast[ERRORS] += finish(True)[ERRORS]
    del fast[CPU]  # it has the flood's share too
    return fast
