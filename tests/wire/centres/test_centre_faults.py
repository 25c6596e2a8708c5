"""The providers, given a line that cannot work or a centre that misbehaves."""
import re
import time

import pytest

from centre_fixtures import Watcher, stage_fixture, threads  # noqa: F401
from centre_servers import Consul, Etcd, ZooKeeper, encoded
from centre_standins import Apollo, NacosV1, StandIn
from harness import EAGERD, free_port, run, wait_until
from receivers import ELSEWHERE, NO_PROXIES, Certificate

NEAR, SECURE = "http://127.0.0.1:1", "https://127.0.0.1:1"


@pytest.mark.parametrize("kind, words, complaint", [
    (Etcd, f"{NEAR}/?a=b /pools", "no query or fragment"),
    (Etcd, f"{SECURE} /pools cert-key=/key.pem", "cert-key needs cert"),
    (Etcd, f"{SECURE} /pools cert=cert.pem", "must be absolute paths"),
    (Etcd, f"{SECURE} /pools ca=ca.pem", "ca must be an absolute path"),
    (Consul, f"{NEAR} eagerd/", "the key must name a value"),
    (NacosV1, f"{NEAR} pools api=v2", "api must be auto, v1 or v3"),
    (Apollo, f"{NEAR} a/pools app=a", "a namespace's name"),
    *((ZooKeeper, f"{address} /pools", "an address is HOST or HOST:PORT") for address in (
        "localhost:1/root", "localhost:", "localhost:0", "localhost:65536", "localhost:02181",
        "localhost:zk", ":1", "::1", "[::1", "[::1]1", "[]:1")),
    *((ZooKeeper, f"127.0.0.1:1 {key}", "a node's whole path") for key in (
        "pools", "/", "/pools/", "/a//pools", "/./pools", "/pools/..")),
    *((ZooKeeper, words, None) for words in (
        "localhost,localhost:65535,[::1],[::1]:1 /a", "localhost /.a/.../b./线程"))],
    ids=lambda value: getattr(value, "name", None))
def test_a_line_that_cannot_work_is_refused(prepare, kind, words, complaint):
    server = prepare(f'LoadModule {kind.name} "{kind.module()}"\nConfigCentre {kind.name} {words}')
    result = run(EAGERD, "-t", "-f", server.config)
    assert (result.returncode, (complaint or "") in result.stderr) == (bool(complaint), True)


def test_each_question_goes_through_the_environments_proxy(stage, prepare):
    nacos, address = stage.start(NacosV1), f"http://{ELSEWHERE}:{free_port()}"
    watcher = Watcher(prepare(), nacos, "", [address], None, nacos.secret)
    stage.watchers.append(watcher)
    watcher.server.start(env={**NO_PROXIES, "http_proxy": nacos.address()})
    watcher.check_write(20)
    assert watcher.check_write(21)["failed"] == 0
    assert all(request.target.startswith(f"{address}/nacos/") for request in nacos.requests)


def test_a_file_that_is_no_client_certificate_is_named(stage, tmp_path):
    own = Certificate(tmp_path)
    watcher = stage.follow(stage.start(Apollo, certificate=own), f"ca={own.path} cert={own.path}")
    assert "cert or its key cannot be used" in watcher.wait_for_failures()


def test_a_reply_too_large_to_read_changes_nothing(stage):
    nacos = stage.start(NacosV1)
    watcher = stage.follow(nacos)
    watcher.check_write(20)
    watcher.server.allow_log(r"larger than 256K| is refused")
    nacos.put(nacos.key, f"{threads(21)}\n".ljust((4 << 20) + 1, "#"))
    watcher.server.expect_log("the reply is larger than 4M")
    assert "larger than 256K" in watcher.wait_for(refused=1)["refusal"]
    assert watcher.threads() == (20, "nacos")
    watcher.check_write(22)


def test_a_listener_that_nacos_turns_away_is_a_failure_and_the_value_still_applies(stage):
    nacos = stage.start(NacosV1)
    nacos.listen = lambda request: (503, "too many listeners\n")
    nacos.put(nacos.key, threads(20))
    watcher = stage.follow(nacos)
    watcher.server.expect_log("watching the key: HTTP 503: too many listeners")
    watcher.wait_for_threads(20)


def is_down(watcher):
    return "centre-down" in [alarm["kind"] for alarm in watcher.server.status()["alarms"]["open"]]


@pytest.mark.parametrize("after_s", [0, 1.5], ids=["at once", "after a while"])
def test_a_watch_that_keeps_failing_raises_centre_down_until_it_works(stage, after_s):
    """The hold is longer than any pause between two connections."""
    def refuse(request):
        nacos.hold(lambda: False, after_s)
        return 504, "no upstream"

    nacos = stage.start(NacosV1)
    nacos.listen = refuse
    nacos.put(nacos.key, threads(20))
    watcher = stage.follow(nacos, config="CentreDownAlarmHold 6s\nAlarmClearAfter 500ms")
    wait_until(lambda: is_down(watcher), "the alarm")
    assert "watching the key: HTTP 504" in watcher.server.status()["alarms"]["open"][0]["text"]
    assert (watcher.threads(), watcher.state()["connected"]) == ((20, "nacos"), False)
    nacos.hold_s = 0.1
    del nacos.listen
    wait_until(lambda: not is_down(watcher), "the alarm clearing")
    watcher.check_write(21)


def test_a_quiet_watch_counts_as_mended_once_it_has_outlasted_those_that_failed(stage):
    nacos = stage.start(NacosV1)
    nacos.listen = lambda request: (503, "too many listeners\n")
    nacos.put(nacos.key, threads(20))
    watcher = stage.follow(nacos, "every=5m")
    watcher.wait_for_failures(2)
    del nacos.listen
    watcher.wait_for(connected=True)
    assert (nacos.holding, nacos.lapsed) == (1, 0)


def test_an_address_is_left_alone_for_as_long_as_its_retry_after_says(stage):
    def overloaded(request):
        times.append(time.monotonic())
        return 429, "slow down", ("Retry-After", 2)

    times, nacos = [], stage.start(NacosV1)
    nacos.answer = overloaded
    other = stage.relay()
    other.cut()
    stage.follow(nacos, addresses=[nacos.address(), nacos.address(other.port)])
    wait_until(lambda: len(times) > 1, "a second request")
    assert times[1] - times[0] >= 2
    assert other.count > 1


def test_a_zookeeper_that_never_answers_is_given_up(stage):
    centre = stage.make(ZooKeeper)
    watcher = stage.follow(centre, "timeout=300ms", [centre.address(stage.relay().port)])
    # Whichever clock is first: the client's, the module's or the server's.
    assert re.search("Connection timed out|no answer within", watcher.wait_for_failures())


# ---- etcd ----

class Gateway(StandIn):
    """Answers as etcd's does, except where `replies` say otherwise. None is for no reply, and a
    list gives its replies in turn and then repeats the last."""
    name, key, credentials = Etcd.name, Etcd.key, Etcd.credentials
    replies = {"auth/authenticate": (200, {"token": "a-token"}),
               "kv/range": (200, {"header": {"revision": "7"},
                                  "kvs": [{"value": encoded(threads(20)), "mod_revision": "7"}]}),
               "watch": None}

    def answer(self, request):
        reply = self.replies[request.path.removeprefix("/v3/")]
        if isinstance(reply, list):
            reply = reply.pop(0) if reply[1:] else reply[0]
        self.hold(lambda: reply, None)
        return reply or (503, "")


@pytest.mark.parametrize("path, reply, error", [
    ("auth/authenticate", (200, {"token": "a\r\nX-More: b"}), "a token has a line break"),
    ("kv/range", (200, {"header": {"revision": "7"}, "kvs": [{"value": "!!!!"}]}),
     "reading the key: HTTP 200, but not as from etcd"),
    ("watch", None, "a proxy in between must not buffer"),
    ("watch", (200, {"result": {"created": True}}), "the watch has ended"),
    ("watch", (200, {"result": {"canceled": True, "cancel_reason": "permission denied"}}),
     "the watch is cancelled: permission denied"),
    ("watch", (502, "no upstream"), "watching the key: HTTP 502: no upstream")],
    ids=lambda value: value if isinstance(value, str) else "")
def test_a_fault_of_etcds_gateway_is_named(stage, path, reply, error):
    gateway = stage.make(Gateway)
    gateway.replies = {**Gateway.replies, path: reply}
    watcher = stage.follow(gateway.start(), "" if reply else "timeout=1s every=1s")
    watcher.server.expect_log(error)
    watcher.wait_for_threads(20 if path == "watch" else None)


OLD_REVISION = "etcdserver: revision of auth store is old"


@pytest.mark.parametrize("path, refusal", [
    ("kv/range", (400, {"code": 3, "message": OLD_REVISION})),
    ("watch", (400, {"error": {"grpc_code": 3, "message": OLD_REVISION}})),
    *(("watch", (200, {"result": {"created": True, "canceled": True, "cancel_reason": reason}}))
      for reason in (f"rpc error: code = InvalidArgument desc = {OLD_REVISION}",
                     "rpc error: code = Unauthenticated desc = etcdserver: invalid auth token",
                     "rpc error: code = PermissionDenied desc = etcdserver: permission denied"))])
def test_etcd_is_logged_in_to_again_however_it_says_that_the_token_is_stale(stage, path, refusal):
    gateway = stage.make(Gateway)
    event = (200, {"result": {"events": [{}]}})
    gateway.replies = {**Gateway.replies, "watch": [event, None]}
    gateway.replies[path] = [event if path == "watch" else Gateway.replies[path], refusal,
                             Gateway.replies[path]]
    watcher = stage.follow(gateway.start())
    wait_until(lambda: gateway.holding, "the watch")
    watcher.wait_for(connected=True)
    assert (len(gateway.asked("authenticate")), watcher.state()["failed"]) == (2, 0)


def test_one_empty_answer_from_etcd_deletes_nothing(stage):
    gateway, found = stage.make(Gateway), Gateway.replies["kv/range"]
    gateway.replies = {**Gateway.replies, "watch": [(200, {"result": {"events": [{}]}}), None],
                       "kv/range": [found, (200, {"header": {"revision": "7"}}), found]}
    watcher = stage.follow(gateway.start())
    wait_until(lambda: gateway.holding, "the watch")
    assert watcher.wait_for(has_value=True)["applied"] == 1
