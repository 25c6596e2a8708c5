"""eagerctl set and reset: layers, sources, and changes that apply whole and at once."""
import json
import re

import pytest

from deploys import Traffic, allow_crashes, put_faulty, refused
from harness import pool, wait_until


def settings(server, *names, executor="default"):
    found = server.counters(executor)["settings"]
    return [(found[name]["value"], found[name]["source"]) for name in names]


def test_a_change_is_shown_and_logged_with_what_follows_from_it(serve):
    server = serve(pool(MaxThreads=100))
    lines = ['executor "default": MaxThreads 100 (file) -> 8 (eagerctl)',
             'executor "default": MaxQueueSize 500 (default) -> 40 (default)',
             'executor "default": QueueTimeout off (default) -> 1500ms (eagerctl)']
    output = server.ask("set", "DEFAULT", "maxthreads=8", "QueueTimeout=1500ms")
    for line in lines:
        assert line in output
        server.expect_log(re.escape(line))
    assert settings(server, "MinSpareThreads", "ReservedThreads", "Growth") == [
        (8, "default"), (0, "default"), ("eager", "default")]
    assert server.ask("set", "default", "MaxThreads=8") == "that changes nothing\n"
    [change] = json.loads(server.ask("reset", "default", "QueueTimeout", "--json"))["changes"]
    assert (change["old"], change["new"], change["source"]) == ("1500ms", "off", "default")
    server.ask("reset", "default")
    assert settings(server, "MaxThreads") == [(100, "file")]


@pytest.mark.parametrize("words, cause", [
    ("set defualt MaxThreads=5", 'did you mean "default"'),
    ("set default MaxThreads=5 MaxThread=6", 'unknown setting "MaxThread"; did you mean'),
    ("set default MaxThreads=5 QueueTimeout=soon", "QueueTimeout needs off or a duration"),
    ("set default MaxQueueSize=1 MaxThreads=0", "MaxThreads must be from 1"),
    ("set default MaxThreads=5 Growth=fast", "Growth takes eager|lazy"),
    ("set default MaxThreads=5 ThreadNice=1", "ThreadNice cannot be changed live"),
    ("set default MaxThreads=5 Timeout=1", "Timeout cannot be changed live"),
    ("set default MaxThreads 5", "write MaxThreads=VALUE"),
    ("set default MaxThreads=5 ReservedThreads=6", "ReservedThreads 6 (eagerctl) is above"),
    ("reset default MaxThreads=5", "without a value"),
])
def test_a_bad_change_is_refused_whole(server, words, cause):
    before = server.counters()["settings"]
    output = refused(server, *words.split())
    assert cause in output and output.endswith("nothing was changed\n")
    assert server.counters()["settings"] == before


def test_both_bounds_move_in_one_step_under_load(serve):
    server = serve(pool(MaxQueueSize=100))
    with Traffic(server):
        for least, most in [(2, 4), (16, 32), (1, 2)]:
            server.ask("set", "default", f"MinSpareThreads={least}", f"MaxThreads={most}")
            wait_until(lambda: least <= len(server.threads("default-")) <= most)
        assert "MinSpareThreads 8 (eagerctl) is above MaxThreads 4" in refused(
            server, "set", "default", "MinSpareThreads=8", "MaxThreads=4")
        assert settings(server, "MinSpareThreads", "MaxThreads") == [
            (1, "eagerctl"), (2, "eagerctl")]


def test_more_threads_start_the_queued_requests_with_none_arriving(serve):
    server = serve(pool(MaxThreads=2, MaxQueueSize=4, OfferTimeout="1h"))
    server.hold(10)
    server.wait_for(active=2, queued=4, offering=4)
    server.ask("set", "default", "MaxThreads=9")
    assert (server.counters()["active"], len(server.gate.wait(9))) == (9, 9)


def test_shrinking_drops_no_request(serve):
    server = serve(pool(MaxThreads=8, MaxQueueSize=8))
    clients = server.hold(16)
    server.wait_for(active=8, queued=8)
    server.ask("set", "default", "MaxThreads=2", "MaxQueueSize=0")
    server.gate.release(8)
    server.wait_for(active=2, queued=6, threads=2)
    server.gate.release(8)
    assert [client.response().status for client in clients] == [200] * 16


@pytest.mark.parametrize("change, outcomes", [
    ("QueueTimeout=1ms", [None, 503, 503]), ("OfferTimeout=0", [None, None, 503]),
    ("RunTimeout=1ms", [504, None, None])])
def test_a_change_applies_to_the_requests_already_there(serve, change, outcomes):
    server = serve(pool(MaxThreads=1, MaxQueueSize=1, OfferTimeout="1h"))
    clients = server.line_up("running", "queued", "offering")
    server.gate.wait()
    server.ask("set", "default", change)
    for client, status in zip(clients, outcomes):
        assert client.response().status == status if status else not client.has_news()


def test_a_change_reaches_the_requests_of_a_draining_generation(serve):
    server = serve(pool(MaxThreads=1))
    server.line_up("running", "queued")
    server.ask("reload")
    server.ask("set", "default", "MaxThreads=2")
    assert server.gate.wait(2) == ["running", "queued"]


def test_the_layer_of_an_executor_that_was_rolled_away_blocks_no_reload(deploy):
    server = deploy()
    server.reconfigure(pool("db"))
    server.ask("reload")
    server.ask("set", "db", "MinSpareThreads=30")
    server.ask("rollback")
    server.reconfigure(pool("db", MaxThreads=16))
    server.ask("reload")
    assert settings(server, "MinSpareThreads", executor="db") == [(10, "default")]


def test_live_values_outlast_reloads_and_crashes(deploy):
    server = deploy(pool(MaxThreads=50))
    allow_crashes(server)
    server.ask("set", "default", "MaxThreads=2", "MaxQueueSize=0")
    server.ask("reload")
    assert server.request("/faulty/segv").status == 500
    wait_until(lambda: server.status()["generation"] == 3)
    server.hold(3)
    server.wait_for(active=2, rejected=1, largest=2)


def test_a_reload_clears_what_it_changes_and_a_rollback_clears_nothing(deploy):
    server = deploy(pool(MaxThreads=50, MaxQueueSize=5) + pool("db"))
    server.ask("set", "default", "MaxThreads=20", "MaxQueueSize=2", "RunTimeout=1h")
    server.ask("set", "db", "MaxThreads=3")
    server.reconfigure(pool(MaxThreads=60, MaxQueueSize=5, RunTimeout="2h"))
    assert "MaxThreads 20 (eagerctl) -> 60 (file)" in server.ask("reload")
    server.expect_log(re.escape("MaxThreads 20 (eagerctl) -> 60 (file)"))
    names = ("MaxThreads", "MaxQueueSize", "RunTimeout")
    assert settings(server, *names) == [(60, "file"), (2, "eagerctl"), (7200000, "file")]
    server.ask("set", "default", "MaxThreads=30")
    server.ask("rollback")
    assert settings(server, *names) == [(30, "eagerctl"), (2, "eagerctl"), (0, "default")]
    assert settings(server, "MaxThreads", executor="db") == [(200, "default")]


def test_a_reload_that_clashes_with_a_live_value_changes_nothing(deploy):
    server = deploy()
    server.ask("set", "default", "MaxThreads=4", "MaxQueueSize=1")
    server.reconfigure(pool(MinSpareThreads=8, MaxQueueSize=9))
    assert "MinSpareThreads 8 (file) is above MaxThreads 4 (eagerctl)" in refused(server, "reload")
    assert settings(server, "MaxQueueSize") == [(1, "eagerctl")]


def test_a_change_made_while_a_generation_loads_reaches_it(deploy):
    server = deploy()
    put_faulty(server, "init", "slow")
    with server.begin("reload") as reload:
        wait_until(lambda: len(server.children()) == 2)
        server.ask("set", "default", "MaxThreads=1", "MaxQueueSize=0")
        assert "generation 2 " in reload.stdout.read()
    server.hold(2)
    server.wait_for(active=1, rejected=1)
