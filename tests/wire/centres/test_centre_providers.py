"""What holds for every provider: against real etcd, ZooKeeper and Consul, and the stand-ins for
Nacos and Apollo."""
import contextlib
import time

import pytest

from centre_fixtures import (ALL, FILE, OVER_HTTP, for_each, stage_fixture,  # noqa: F401
                             threads)
from centre_servers import key_of
from centre_standins import Apollo, NacosV1, WebServer
from deploys import Traffic
from harness import free_port, is_alive, program, run, wait_until
from receivers import Certificate

MOST_BYTES = 256 << 10


@for_each(ALL)
def test_one_write_retunes_three_servers_under_load_whatever_the_centre_goes_through(stage, kind):
    centre = stage.start(kind)
    relay = stage.relay(centre)
    centre.put(centre.key, threads(20))
    fleet = [stage.follow(centre, addresses=[centre.address(relay.port)]) for _ in range(3)]

    def expect(count, **wanted):
        for watcher in fleet:
            watcher.wait_for_threads(count)
            watcher.wait_for(**wanted)

    def write(count):
        began = time.time()
        expect(count, version=centre.put(centre.key, threads(count)), connected=True)
        for watcher in fleet:
            assert watcher.state()["applied_time_ms"] / 1000 - began < 2

    expect(20, connected=True)
    with contextlib.ExitStack() as stack:
        loads = [stack.enter_context(Traffic(watcher.server, 2)) for watcher in fleet]
        wait_until(lambda: all(load.answered for load in loads), "the load")
        write(21)

        centre.put(centre.key, threads(22) + "\ndefault.MaxQueueSize=plenty")
        expect(21, refused=1, connected=True)
        for watcher in fleet:
            assert f'{centre.key}:2: executor "default": MaxQ' in watcher.state()["refusal"]
            watcher.server.expect_log(r":error\].*:2: .*MaxQueueSize")
            watcher.server.expect_log(r":error\].* is refused")

        centre.delete(centre.key)
        expect(None, has_value=False, connected=True, failed=0)
        write(23)

        # The relay keeps the servers away until the change has been made.
        centre.stop()
        expect(23, connected=False)
        relay.cut()
        version = centre.start().put(centre.key, threads(24))
        relay.mend()
        expect(24, version=version, connected=True)

        # A secret is read for each connection, so the right one needs no reload.
        outcast, wrong = fleet[0], "a-password-of-last-year"
        outcast.give(wrong)
        outcast.server.ask("reload")
        outcast.wait_for(connected=False)
        centre.put(centre.key, threads(25))
        assert any(words in outcast.wait_for_failures().lower() for words in ("auth", "401", "403"))
        assert outcast.threads() == (24, centre.name)
        outcast.assert_discreet(wrong)
        outcast.give(centre.secret)
        expect(25, connected=True)

        for watcher in fleet:
            watcher.server.ask("reload")
            assert watcher.threads() == (25, centre.name)
        write(26)


@for_each(ALL)
def test_a_key_that_needs_escaping_is_absent_then_created_then_emptied(stage, kind):
    centre = stage.start(kind)
    centre.put(centre.odd_key + "-sibling", threads(9))
    watcher = stage.follow(centre, key=centre.odd_key)
    watcher.wait_for(connected=True, has_value=False, key=centre.odd_key)
    watcher.check_write(20)
    centre.put(centre.odd_key, "")
    assert watcher.wait_for_threads(None)["failed"] == 0


@for_each(ALL)
def test_the_largest_value_applies_and_a_larger_one_is_refused(stage, kind):
    def value(count, size):
        return f"{threads(count)}\n#".ljust(size, '"')  # which JSON makes twice as long

    centre = stage.start(kind)
    key = "pools.txt" if kind is Apollo else centre.key
    centre.put(key, value(20, MOST_BYTES))
    watcher = stage.follow(centre, key=key)
    watcher.wait_for_threads(20)
    watcher.server.allow_log(r"larger than 256K| is refused")
    for count, size in ((21, MOST_BYTES + 1), (22, 500000)):
        centre.put(key, value(9, size))
        assert "larger than 256K" in watcher.wait(lambda state: "refusal" in state,
                                                  "a refusal")["refusal"]
        assert watcher.threads() == (count - 1, centre.name)
        assert watcher.check_write(count)["failed"] == 0


@for_each(ALL)
def test_addresses_are_tried_in_order_and_a_lost_one_is_left(stage, kind):
    centre = stage.start(kind)
    silent, first, second = stage.relay(), stage.relay(centre), stage.relay(centre)
    addresses = [centre.address(port) for port in (free_port(), silent.port, first.port,
                                                   second.port)]
    watcher = stage.follow(centre, "timeout=1s", addresses)
    assert watcher.check_write(20)["address"] == addresses[2]
    assert silent.count and not second.count
    first.cut()
    assert watcher.check_write(21)["address"] == addresses[3]


@for_each(ALL)
def test_without_credentials_the_key_does_not_count_as_deleted(stage, kind):
    centre = stage.start(kind)
    centre.put(centre.key, threads(20))
    watcher = stage.follow(centre, secret=None)
    error = watcher.wait_for_failures().lower()
    assert any(words in error for words in ("auth", "user name", "401", "403"))
    assert "is connected" not in watcher.server.log()


@pytest.mark.parametrize("kind", [kind for kind in ALL if not kind.polling_s])
def test_a_centre_that_accepts_and_never_answers_delays_nothing(stage, kind):
    """Anything that waited for the timeout would outlast the tests' patience."""
    centre, silent = stage.make(kind), stage.relay()
    watcher = stage.follow(centre, "timeout=5m", [centre.address(silent.port)])
    server = watcher.server
    wait_until(lambda: silent.count == 1, "a connection")
    assert server.request("/").status == 200
    server.ask("reload")
    wait_until(lambda: silent.count == 2, "the next connection")
    assert server.request("/").status == 200
    watcher.wait_for(connected=False, failed=0)
    children, began = server.children(), time.monotonic()
    assert server.stop() == 0
    assert time.monotonic() - began < 2 and not any(map(is_alive, children))


@pytest.mark.parametrize("kind", OVER_HTTP)
def test_a_web_server_in_the_centres_place_deletes_nothing(stage, kind):
    centre = stage.make(kind)
    elsewhere = stage.relay()
    page = "<html><body>Welcome</body></html>\n"
    replies = [(200, page), (404, page), (200, ""), (404, ""), (200, "{}"),
               (302, "", ("Location", centre.address(elsewhere.port)))]
    # With an address for each reply, there is no pause between them.
    others = [stage.make(WebServer).start() for _ in replies]
    for other, reply in zip(others, replies):
        other.reply = reply
    addresses = [other.address() for other in others]
    for secret in (True, None):
        watcher = stage.follow(centre, addresses=addresses, secret=secret)
        watcher.wait(lambda state: state["failed"] >= len(replies), "a round of failures")
        assert "is connected" not in watcher.server.log()
    assert all(other.requests for other in others) and not elsewhere.count


# ---- TLS ----

def certificate(folder, **options):
    folder.mkdir()
    return Certificate(folder, **options)


@for_each(OVER_HTTP)
def test_a_certificate_must_be_trusted_and_for_the_right_name(stage, tmp_path, kind):
    own = certificate(tmp_path / "own", names="IP:127.0.0.1")
    centre = stage.start(kind, certificate=own)
    stage.follow(centre, f"ca={own.path}").check_write(20)
    by_name = [centre.address().replace("127.0.0.1", "localhost")]
    for watcher in (stage.follow(centre), stage.follow(centre, f"ca={own.path}", by_name)):
        assert "not trusted" in watcher.wait(lambda state: state["failed"], "a failure")["error"]
        assert watcher.threads() == FILE


@for_each(OVER_HTTP)
def test_a_client_certificate_is_shown(stage, tmp_path, kind):
    own, client = certificate(tmp_path / "own"), certificate(tmp_path / "client")
    # etcd's gateway refuses one with a common name, once there are users.
    assert run(program("openssl"), "req", "-x509", "-key", key_of(client), "-subj", "/O=eagerd",
               "-out", client.path).returncode == 0
    both = tmp_path / "both.pem"
    both.write_text(client.path.read_text() + key_of(client).read_text())
    centre = stage.start(kind, certificate=own, clients=client)
    centre.put(centre.key, threads(20))
    for options in (f"cert={client.path} cert-key={key_of(client)}", f"cert={both}"):
        stage.follow(centre, f"ca={own.path} {options}").wait_for_threads(20)
    stranger = stage.follow(centre, f"ca={own.path}")
    assert "client certificate" in stranger.wait(lambda state: state["failed"], "it")["error"]
    assert stranger.threads() == FILE


# ---- At rest ----

@pytest.mark.extra
def test_an_idle_watch_outlasts_its_timeouts_and_does_not_spin(stage):
    """Nacos holds a poll for 10 s, however little is asked for."""
    centres = {kind: stage.start(kind) for kind in ALL}
    relays = {kind: stage.relay(centre) for kind, centre in centres.items()}
    watchers = [
        stage.follow(centre, "timeout=2s" + " every=1s" * (kind is not Apollo
                                                           and not kind.polling_s),
                     [centre.address(relays[kind].port)]) for kind, centre in centres.items()]
    for watcher in watchers:
        watcher.check_write(20)
    wait_until(lambda: centres[NacosV1].lapsed, "a whole poll")
    for watcher, relay in zip(watchers, relays.values()):
        assert watcher.check_write(21)["failed"] == 0
        assert relay.pieces < 100


# ---- Timeouts ----

@pytest.mark.parametrize("setting, queue, status", [
    ("QueueTimeout", 1, 503), ("OfferTimeout", 0, 503), ("RunTimeout", 1, 504)])
def test_a_timeout_from_a_centre_fires(stage, setting, queue, status):
    centre = stage.start(NacosV1)
    watcher = stage.follow(centre)
    centre.put(centre.key, f"{threads(1)}\ndefault.MaxQueueSize={queue}\ndefault.{setting}=200ms")
    watcher.wait_for_threads(1)
    began = time.monotonic()
    [running] = watcher.server.hold(1)
    watcher.server.gate.wait()
    [client] = [running] if setting == "RunTimeout" else watcher.server.hold(1)
    assert client.response().status == status
    assert time.monotonic() - began >= 0.2
    watcher.server.gate.release()
