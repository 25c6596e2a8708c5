"""What a full executor does: growth, policies, timeouts, lanes and the reserve."""
import os
import time
from pathlib import Path

import pytest

from harness import EVERY_PROTOCOL, HTTP1_ONLY, SANITIZED, answered, api_at, pool, wait_until

pytestmark = EVERY_PROTOCOL


@pytest.fixture(params=["file", "eagerctl"])
def with_settings(request, serve):
    """Gives a server whose default executor has got its settings in either way."""
    def start(config="", **settings):
        if request.param == "file":
            return serve(config + pool(**settings))
        server = serve(config)
        server.ask("set", "default", *(f"{name}={value}" for name, value in settings.items()))
        return server
    return start


def statuses(clients):
    return [client.response().status for client in clients]


def test_lazy_growth_fills_the_queue_before_it_starts_a_thread(with_settings):
    server = with_settings(Growth="lazy", MinSpareThreads=2, MaxThreads=4, MaxQueueSize=3,
                           MaxIdleTime="1ms")
    server.wait_for(threads=2)
    server.hold(5)
    server.wait_for(active=2, queued=3, threads=2)
    server.hold(3)
    server.wait_for(active=4, queued=3, threads=4, rejected=1)


def test_discard_closes_without_a_word(with_settings):
    server = with_settings("CustomLog access.log %s\n", MaxThreads=1, MaxQueueSize=0,
                           RejectPolicy="discard")
    _, refused = server.line_up("a", "b")
    assert refused.is_cut() and server.counters()["rejected"] == 1
    wait_until(lambda: (server.folder / "access.log").read_text() == "444\n")


def test_discard_oldest_gives_the_503_to_the_oldest_waiter(with_settings):
    server = with_settings(MaxThreads=1, MaxQueueSize=2, RejectPolicy="discard-oldest")
    clients = server.line_up("a", "b", "c", "d")
    assert server.gate.pass_through(3) == ["a", "c", "d"]
    assert statuses(clients) == [200, 503, 200, 200]


def test_caller_runs_holds_senders_back_and_refuses_none(with_settings):
    server = with_settings("IOThreads 1\n", MaxThreads=1, MaxQueueSize=1,
                           RejectPolicy="caller-runs")
    clients = server.line_up("a", "b", "c", "d")
    server.wait_for(active=1, queued=1, offering=2, rejected=0)
    assert server.request("/absent").status == 404, "the loop is free"
    assert server.gate.pass_through(4) == ["a", "b", "c", "d"]
    assert statuses(clients) == [200] * 4


def test_an_offer_gets_room_that_comes_in_time(with_settings):
    server = with_settings(MaxThreads=1, MaxQueueSize=0, OfferTimeout="1h")
    clients = server.line_up("a", "b")
    server.wait_for(offering=1)
    server.gate.release(2)
    assert statuses(clients) == [200, 200]


@pytest.mark.parametrize("setting, queue, counter", [
    ("OfferTimeout", 0, "rejected"), ("QueueTimeout", 1, "expired")])
def test_a_wait_that_times_out_gets_503_and_never_runs(with_settings, setting, queue, counter):
    server = with_settings(MaxThreads=1, MaxQueueSize=queue, **{setting: "1s"})
    server.line_up("first")
    server.gate.wait()
    begun = time.monotonic()
    response = server.request("/hold?tag=late")
    assert time.monotonic() - begun >= 1
    assert (response.status, response.headers["retry-after"]) == (503, "1")
    server.gate.release()
    server.wait_for(completed=1, submitted=2, **{counter: 1})


def test_codel_sheds_a_standing_queue_and_then_serves_the_newest_first(with_settings):
    server = with_settings(MaxThreads=1, MaxQueueSize=10, QueuePolicy="codel",
                           CodelTarget="600ms", CodelInterval="1500ms")
    begun = time.monotonic()
    _, stale = server.line_up("first", "stale")
    assert stale.response().status == 503
    assert time.monotonic() - begun >= 1.5
    server.line_up("older", "newer")
    assert server.gate.pass_through(2) == ["first", "newer"]
    server.expect_log('requests wait too long in executor "default"')


@HTTP1_ONLY
def test_a_half_closed_client_in_the_queue_is_served_and_a_reset_one_is_not(serve):
    server = serve(pool(MaxThreads=1, MaxQueueSize=2, OfferTimeout="1h"))
    _, closed, queued, offering = server.line_up("a", "closed", "queued", "offering")
    closed.half_close()
    offering.half_close()
    offering.reset()
    queued.reset()
    server.wait_for(cancelled=2, queued=1)
    assert server.gate.pass_through(2) == ["a", "closed"]
    assert closed.response().status == 200
    server.wait_for(completed=2, active=0)


@HTTP1_ONLY
def test_after_a_504_the_connection_goes_on_and_late_writes_fail(with_settings):
    server = with_settings('CustomLog access.log "%s %U"\n', RunTimeout="500ms")
    begun = time.monotonic()
    client = server.connect().start("/hold", "POST", b"body").start("/echo", "POST", b"next")
    assert client.response().status == 504
    assert time.monotonic() - begun >= 0.5
    assert client.response().text == "next"
    server.wait_for(timed_out=1, active=1, completed=1)
    server.gate.release()
    server.expect_log("late write: the client has gone, or has been answered")
    server.wait_for(timed_out=1, active=0, completed=2)
    assert client.request("/").text == "Hello, World!"
    log = server.folder / "access.log"
    wait_until(lambda: log.read_text() == "504 /hold\n200 /echo\n200 /\n")


@pytest.mark.parametrize("path", ["/until-asked", "/use-up-time"])
def test_a_handler_that_gives_up_in_time_gives_504_and_no_error(serve, path):
    server = serve(pool(RunTimeout="20ms"))
    client = server.connect()
    assert {client.request(path).status for _ in range(20)} == {504}
    server.wait_for(timed_out=20, completed=20)


def test_a_handler_can_ask_how_long_it_has(serve):
    server = serve()
    assert int(server.request("/time-left").text) == 2**31 - 1
    server.ask("set", "default", "RunTimeout=1h")
    assert 3500000 < int(server.request("/time-left").text) <= 3600000


def test_fini_waits_for_a_handler_that_has_had_its_504(serve):
    server = serve(api_at("/api") + pool(RunTimeout="300ms"))
    client = server.connect()
    assert client.request("/hold").status == 504
    server.ask("reload")
    assert client.request("/").status == 200
    wait_until(lambda: [old["connections"]["open"] for old in server.status()["draining"]] == [0])
    assert "life: fini" not in server.log()
    server.gate.release()
    server.expect_log("life: fini")
    server.settle()


def test_by_default_a_flood_leaves_threads_for_the_other_routes(serve):
    server = serve("RequestReadTimeout header=0")  # the first client waits for 399 handshakes
    server.hold(400)
    server.wait_for(active=196, queued=204)
    assert server.request("/").status == 200
    server.hold(3, "/hold/other")
    server.wait_for(active=198, queued=205, rejected=0)


def test_lanes_are_served_in_turn(serve):
    server = serve(pool(MaxThreads=1, MaxQueueSize=10))
    server.line_up("a0", "a1", "a2", "a3")
    server.line_up("b1", "b2", path="/hold/other")
    assert server.gate.pass_through(6) == ["a0", "a1", "b1", "a2", "b2", "a3"]


def test_a_short_lane_displaces_the_newest_of_the_longest(serve):
    server = serve(pool(MaxThreads=1, MaxQueueSize=4))
    flood = server.line_up("a0", "a1", "a2", "a3", "a4")
    others = server.line_up("b1", "b2", "b3", path="/hold/other")
    refused, _ = answered(flood + others, 3)
    assert refused == [flood[3], flood[4], others[2]]
    assert statuses(refused) == [503] * 3


def test_the_threads_have_their_name_nice_value_and_stack(serve):
    server = serve(pool(ThreadNamePrefix="web", ThreadNice=19, ThreadStackSize="8M",
                        MinSpareThreads=0) + pool("admin", ThreadNamePrefix="é" * 10))
    size = int(server.request("/stack-size").text)
    assert size == 8 << 20 or (SANITIZED and size > 8 << 20)
    wait_until(lambda: server.threads("é") == ["é" * 6 + "-1"])
    nice = {(task / "comm").read_text(): os.getpriority(os.PRIO_PROCESS, int(task.name))
            for pid in (server.pid, server.front_pid)
            for task in Path(f"/proc/{pid}/task").iterdir()}
    assert (nice["web-1\n"], nice["dispatch-1\n"], nice["io-1\n"]) == (19, os.nice(0), os.nice(0))
