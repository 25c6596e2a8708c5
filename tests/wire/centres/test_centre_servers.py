"""What is particular to etcd, ZooKeeper and Consul, against the real ones."""
import json
import os
import signal

import pytest

from centre_fixtures import for_each, stage_fixture, threads  # noqa: F401
from centre_servers import Consul, Etcd, ZooKeeper
from certificates import Signed, openssl
from harness import SANITIZED, compile_module, program, wait_until
from receivers import Certificate

pytestmark = pytest.mark.extra


@for_each([Etcd, ZooKeeper, Consul])
def test_a_frozen_node_is_left(stage, kind):
    frozen, other = stage.start(kind), stage.make(kind)
    other.secret = frozen.secret
    other.start().put(other.key, threads(21))
    watcher = stage.follow(frozen, "timeout=1s every=1s", [frozen.address(), other.address()])
    assert watcher.check_write(20)["address"] == frozen.address()
    frozen.freeze()
    assert watcher.wait_for_threads(21)["address"] == other.address()


# ---- etcd ----

def elected(nodes):
    return wait_until(lambda: next(filter(Etcd.is_leader, nodes), None), "an election")


@pytest.fixture
def cluster(stage):
    """Three nodes, the leader first."""
    Etcd.module()
    nodes = [stage.make(Etcd) for _ in range(3)]
    for node in nodes:
        node.members = nodes
    leader = elected(nodes[0].start().members)
    return sorted(nodes, key=lambda node: node is not leader)


@pytest.mark.parametrize("fate", [Etcd.stop, Etcd.freeze])
def test_etcd_loses_the_node_that_is_watched_and_the_next_write_applies(stage, cluster, fate):
    watched, *others = cluster
    watcher = stage.follow(watched, "timeout=2s every=1s", [node.address() for node in cluster])
    assert watcher.check_write(20)["address"] == watched.address()
    fate(watched)
    watcher.centre = elected(others)
    assert watcher.check_write(21)["address"] != watched.address()


def test_an_etcd_node_without_a_leader_counts_as_down(stage, cluster):
    """With `every` so long, only the watch can tell."""
    watcher = stage.follow(cluster[0], "every=5m")
    watcher.check_write(20)
    wait_until(cluster[0].watchers, "the watch")
    for node in cluster[1:]:
        node.stop()
    assert "leader" in watcher.wait_for(connected=False)["error"]
    assert watcher.threads() == (20, "etcd")


def test_a_change_that_is_compacted_away_while_the_watch_is_cut_applies(stage):
    etcd = stage.start(Etcd)
    relay = stage.relay(etcd)
    watcher = stage.follow(etcd, addresses=[etcd.address(relay.port)])
    watcher.check_write(20)
    wait_until(etcd.watchers, "the watch")
    relay.cut()
    watcher.wait_for(connected=False)
    version = etcd.put(etcd.key, threads(21))
    etcd.put("/other", "a")
    etcd.compact(etcd.put("/other", "b"))
    relay.mend()
    assert watcher.wait_for_threads(21)["version"] == version
    watcher.check_write(22)


def test_a_token_that_etcd_has_dropped_is_replaced(stage):
    """Setting the password drops the user's tokens, as five idle minutes do."""
    etcd = stage.start(Etcd)
    watcher = stage.follow(etcd)
    watcher.check_write(20)
    wait_until(etcd.watchers, "the watch")
    etcd.call("auth/user/changepw", name="eagerd", password=etcd.secret)
    watcher.check_write(21)
    watcher.check_write(22)


def test_etcd_needs_no_user_if_it_has_none(stage):
    etcd = stage.start(Etcd)
    etcd.call("auth/disable")
    etcd.has_users = False
    assert stage.follow(etcd, secret=None).check_write(20)["failed"] == 0


def test_a_jwt_from_before_a_change_of_users_is_replaced(stage, tmp_path):
    openssl("genrsa", "-traditional", "-out", tmp_path / "jwt.key", 2048)
    etcd = stage.make(Etcd)
    etcd.flags = ["--auth-token", f"jwt,priv-key={tmp_path}/jwt.key,sign-method=RS256"]
    watcher = stage.follow(etcd.start())
    watcher.check_write(20)
    wait_until(etcd.watchers, "the watch")
    etcd.call("auth/user/add", name="other", password="other")
    watcher.check_write(21)
    assert watcher.check_write(22)["failed"] == 0


def test_etcds_authentication_can_be_turned_off_and_on_under_a_watch(stage):
    etcd = stage.start(Etcd)
    watcher = stage.follow(etcd)
    watcher.check_write(20)
    for count, switch in ((21, "disable"), (22, "enable")):
        wait_until(etcd.watchers, "the watch")
        etcd.call(f"auth/{switch}")
        etcd.has_users = switch == "enable"
        assert watcher.check_write(count)["failed"] == 0


def test_missing_and_wrong_credentials_for_etcd_are_told_with_the_remedy(stage):
    etcd = stage.start(Etcd)
    assert "set user and password" in stage.follow(etcd, secret=None).wait_for_failures()
    assert "check user and password" in stage.follow(etcd, secret="mistaken").wait_for_failures()
    assert "grant" in stage.follow(etcd, key="/other").wait_for_failures()


def test_a_client_certificate_with_a_common_name_is_told_with_the_remedy(stage, tmp_path):
    own, client = Certificate(tmp_path), Signed("eagerd", None, "extendedKeyUsage=clientAuth")
    etcd = stage.start(Etcd, certificate=own, clients=client)
    for secret in (True, None):
        watcher = stage.follow(etcd, f"ca={own.path} cert={client.path} cert-key={client.key}",
                               secret=secret)
        assert "one whose subject has no CN" in watcher.wait_for_failures()


class GatewayOff(Etcd):
    """Before 3.5, a config file turns the gateway off unless it says otherwise."""

    def command(self):
        (self.folder / "etcd.yml").write_text(json.dumps({
            "name": "one", "data-dir": "data", "enable-grpc-gateway": False,
            "listen-client-urls": self.address(), "advertise-client-urls": self.address(),
            "listen-peer-urls": self.peer, "initial-advertise-peer-urls": self.peer,
            "initial-cluster": f"one={self.peer}"}))
        return [program("etcd"), "--config-file", "etcd.yml"]

    def add_users(self):
        pass


def test_an_etcd_without_its_gateway_is_told_with_the_remedy(stage):
    etcd = stage.start(GatewayOff)
    for secret in (True, None):
        assert "enable-grpc-gateway: true" in stage.follow(etcd, secret=secret).wait_for_failures()
    assert "client port" in stage.follow(etcd, addresses=[etcd.peer]).wait_for_failures()


# ---- ZooKeeper ----

def test_an_expired_session_recovers(stage):
    zookeeper = stage.start(ZooKeeper)
    watcher = stage.follow(zookeeper, "timeout=1s")
    watcher.check_write(20)
    expired = wait_until(zookeeper.sessions, "the watch")
    [connection] = watcher.server.watchers()
    os.kill(connection, signal.SIGSTOP)
    try:
        wait_until(lambda: not zookeeper.sessions(), "the session expiring")
        zookeeper.put(zookeeper.key, threads(21))
    finally:
        os.kill(connection, signal.SIGCONT)
    watcher.wait_for_threads(21)
    assert wait_until(zookeeper.sessions, "a new watch").isdisjoint(expired)
    watcher.check_write(22)


def test_a_closed_port_is_told_plainly(stage):
    watcher = stage.follow(stage.make(ZooKeeper))
    assert watcher.wait_for_failures().endswith(": cannot connect: Connection refused")


def test_an_ipv6_address_is_written_in_brackets(stage):
    zookeeper = stage.start(ZooKeeper)
    watcher = stage.follow(zookeeper, addresses=[f"[::ffff:127.0.0.1]:{zookeeper.port}"])
    assert watcher.check_write(20)["failed"] == 0


FAILING_RESOLVER = """
#include <dlfcn.h>
#include <netdb.h>
#include <unistd.h>
int getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                struct addrinfo **found) {
    typeof(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    return access(SWITCH, F_OK) == 0 ? EAI_AGAIN : real(host, port, hints, found);
}
"""


@pytest.mark.skipif(SANITIZED, reason="a sanitizer must be the first library")
def test_a_session_outlasts_the_name_service(stage, tmp_path, monkeypatch):
    zookeeper, switch = stage.start(ZooKeeper), tmp_path / "outage"
    resolver = compile_module(tmp_path / "resolver.so", FAILING_RESOLVER, f'-DSWITCH="{switch}"')
    monkeypatch.setenv("LD_PRELOAD", str(resolver))
    watcher = stage.follow(zookeeper)
    watcher.check_write(20)
    switch.touch()
    watcher.check_write(21)
    assert watcher.check_write(22)["failed"] == 0


def test_a_node_may_come_after_its_parent_and_have_no_data(stage):
    zookeeper = stage.start(ZooKeeper)
    watcher = stage.follow(zookeeper, key="/eagerd/web/pools")
    watcher.wait_for(connected=True, has_value=False)
    zookeeper.create("/eagerd/web", -1)
    watcher.check_write(20)
    zookeeper.put(watcher.key, -1)
    assert watcher.wait_for_threads(None)["failed"] == 0


# ---- Consul ----

def test_consul_is_asked_for_the_datacenter(stage):
    consul = stage.start(Consul)
    stage.follow(consul, "datacenter=here").check_write(20)
    assert "No path to datacenter" in stage.follow(consul, "datacenter=there").wait_for_failures()


def test_a_key_that_the_token_may_not_read_does_not_count_as_deleted(stage):
    consul = stage.start(Consul)
    consul.put("other/pools", threads(20))
    watcher = stage.follow(consul, key="other/pools")
    assert "403" in watcher.wait_for_failures()
    assert "is connected" not in watcher.server.log()


def test_an_index_that_goes_back_in_a_restore_loses_no_write(stage):
    consul = stage.start(Consul)
    consul.put(consul.key, threads(20))
    token = {"X-Consul-Token": consul.master}
    status, snapshot = consul.exchange("GET", "/v1/snapshot", None, token)
    watcher = stage.follow(consul, "every=1s")
    watcher.check_write(21)
    assert (status, consul.exchange("PUT", "/v1/snapshot", snapshot, token)[0]) == (200, 200)
    watcher.wait_for_threads(20)
    watcher.check_write(22)
