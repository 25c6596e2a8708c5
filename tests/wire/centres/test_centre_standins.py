"""What is particular to Nacos and Apollo, against the stand-ins."""
import time

import pytest

from centre_fixtures import FILE, for_each, stage_fixture, threads  # noqa: F401
from centre_standins import Apollo, NacosV1, NacosV3, WebServer, apollo_signature
from harness import wait_until

BOTH = for_each([NacosV1, NacosV3])
LISTENER, READ_V3 = "/v1/cs/configs/listener", "/v3/client/cs/config"


@for_each([NacosV1, NacosV3, Apollo])
def test_an_open_centre_needs_no_credentials(stage, kind):
    centre = stage.start(kind)
    centre.secret = ""
    assert stage.follow(centre, secret=None).check_write(20)["failed"] == 0
    assert not any("Authorization" in request.headers for request in centre.requests)


@for_each([NacosV1, Apollo])
def test_a_poll_that_ends_with_no_news_is_renewed(stage, kind):
    centre = stage.start(kind)
    centre.hold_s = 0.1
    watcher = stage.follow(centre)
    watcher.check_write(20)
    lapsed = centre.lapsed
    wait_until(lambda: centre.lapsed >= lapsed + 2, "two polls")
    watcher.check_write(21)
    watcher.wait_for(applied=2, failed=0)


@pytest.mark.parametrize("slips", [1, 3])
@for_each([NacosV1, Apollo])
def test_stray_404s_delete_nothing(stage, kind, slips):
    centre = stage.start(kind)
    watcher = stage.follow(centre)
    watcher.check_write(20)
    wait_until(lambda: centre.holding, "the watch")
    centre.slips = slips
    assert (watcher.check_write(21)["applied"], centre.slips) == (2, 0)


# ---- Nacos ----

@pytest.mark.parametrize("apis, missing, used", [
    (["v1"], 404, LISTENER), (["v1", "v3"], 404, LISTENER), (["v3"], 404, READ_V3),
    (["v3"], 410, READ_V3)], ids=["Nacos 2", "Nacos 3.0", "Nacos 3.2", "v1 turned off"])
def test_auto_takes_v1_if_the_server_has_it(stage, apis, missing, used):
    nacos = stage.start(NacosV3)
    nacos.apis, nacos.missing = apis, missing
    nacos.put(nacos.key, threads(20))
    watcher = stage.follow(nacos)
    watcher.wait_for_threads(20)
    watcher.wait_for(applied=1, failed=0)
    wait_until(lambda: nacos.holding or nacos.asked(READ_V3), "the watch")
    assert nacos.requests[-1].path.endswith(used)


@pytest.mark.parametrize("kind, own, other", [(NacosV1, "v1", "v3"), (NacosV3, "v3", "v1")])
def test_an_api_that_the_server_lacks_is_a_failure_and_no_deleted_key(stage, kind, own, other):
    nacos = stage.start(kind)
    nacos.put(nacos.key, threads(20))
    stage.follow(nacos, f"api={own}").wait_for_threads(20)
    watcher = stage.follow(nacos, f"api={other}")
    assert "404" in watcher.wait_for_failures()
    assert "is connected" not in watcher.server.log()


def test_an_upgrade_that_drops_v1_deletes_nothing(stage):
    nacos = stage.start(NacosV3)
    nacos.apis, nacos.hold_s = ["v1"], 0.1
    watcher = stage.follow(nacos)
    watcher.check_write(20)
    nacos.apis = ["v3"]
    wait_until(lambda: nacos.asked(READ_V3), "v3")
    assert watcher.check_write(21)["applied"] == 2


def test_a_key_that_is_being_written_is_read_again(stage):
    nacos = stage.start(NacosV1)
    watcher = stage.follow(nacos)
    watcher.check_write(20)
    wait_until(lambda: nacos.holding, "the watch")
    nacos.conflicts = 2
    state = watcher.check_write(21)
    assert (nacos.conflicts, state["applied"], state["failed"]) == (0, 2, 0)


def test_v3s_not_found_for_a_key_that_is_being_written_deletes_nothing(stage):
    nacos = stage.start(NacosV3)
    watcher = stage.follow(nacos)
    watcher.check_write(20)
    nacos.conflicts = 3
    wait_until(lambda: not nacos.conflicts, "the reads")
    assert watcher.check_write(21)["applied"] == 2


def test_a_new_connections_first_not_found_deletes_nothing(stage):
    nacos = stage.start(NacosV3)
    watcher = stage.follow(nacos, "api=v3")
    watcher.check_write(20)
    assert watcher.server.stop() == 0
    nacos.conflicts = 1
    watcher.server.start()
    assert watcher.wait_for(connected=True).items() >= {"has_value": True, "applied": 0}.items()


@BOTH
def test_a_user_who_may_read_only_that_key_can_watch_it(stage, kind):
    nacos = stage.start(kind)
    nacos.may_read = lambda *resource: resource == ("live", "WEB", nacos.odd_key)
    watcher = stage.follow(nacos, "group=WEB namespace=live", key=nacos.odd_key)
    for count in (20, 21):
        assert watcher.check_write(count, group="WEB", namespace="live")["failed"] == 0
    assert len(nacos.tokens) == 1


@BOTH
def test_a_token_that_has_lapsed_is_replaced(stage, kind):
    nacos = stage.start(kind)
    watcher = stage.follow(nacos)
    watcher.check_write(20)
    with nacos.changing():
        [token] = nacos.tokens
        nacos.tokens[token] = time.monotonic()
    assert watcher.check_write(21)["failed"] == 0
    assert len(nacos.tokens) == 2


@BOTH
def test_group_namespace_and_path_choose_the_key(stage, kind):
    nacos = stage.start(kind)
    nacos.context = "/behind/proxy"
    nacos.put(nacos.key, threads(20))
    nacos.put(nacos.key, threads(21), group="WEB:1")
    nacos.put(nacos.key, threads(22), group="WEB:1", namespace="live")
    there = [nacos.address() + nacos.context]
    stage.follow(nacos, "namespace=public", there).wait_for_threads(20)
    watcher = stage.follow(nacos, "group=WEB:1 namespace=live", there)
    watcher.wait_for_threads(22)
    assert watcher.check_write(23, group="WEB:1", namespace="live")["failed"] == 0


@BOTH
def test_an_address_that_ends_in_a_slash_gets_no_path(stage, kind):
    nacos = stage.start(kind)
    nacos.context = ""
    nacos.put(nacos.key, threads(20))
    assert stage.follow(nacos, addresses=[nacos.address() + "/"]).wait_for_threads(20)["connected"]


# ---- Apollo ----

def test_the_stand_in_signs_like_the_test_vector():
    assert apollo_signature("test-secret", 1700000000000, "/configs/app/default/application"
                            "?releaseKey=r1") == "uGXSFkOFRKPpuf/pbykZ9Jtpj38="


def test_a_namespace_of_text_can_have_sections(stage):
    apollo = stage.start(Apollo)
    watcher = stage.follow(apollo, key="pools.txt")
    version = apollo.put("pools.txt", "# 线程池\n<Executor default>\n  MaxThreads 20\n</Executor>")
    assert watcher.wait_for_threads(20)["version"] == version


def test_app_cluster_and_a_properties_suffix_choose_the_namespace(stage):
    apollo = stage.start(Apollo)
    apollo.put("pools", threads(20))
    apollo.put("pools", threads(21), app="shop", cluster="east")
    watcher = stage.follow(apollo, "app=shop cluster=east", key="pools.properties")
    watcher.wait_for_threads(21)
    apollo.put("pools", threads(22), app="shop", cluster="east")
    assert watcher.wait_for_threads(22)["failed"] == 0


def test_messages_get_a_release_past_a_cache_that_lags(stage):
    apollo = stage.start(Apollo)
    apollo.put(apollo.key, threads(19))
    apollo.is_lagging = True
    apollo.put(apollo.key, threads(20))
    watcher = stage.follow(apollo)
    assert watcher.wait_for_threads(20)["applied"] == 1
    assert watcher.check_write(21)["failed"] == 0


def test_a_slow_web_server_in_apollos_place_deletes_nothing(stage):
    other = stage.make(WebServer).start()
    other.reply, other.delay_s = (404, "<html>Not here</html>"), 0.6
    watcher = stage.follow(stage.make(Apollo), addresses=[other.address()])
    assert "not as from Apollo" in watcher.wait(lambda state: state["failed"], "it")["error"]
    assert "is connected" not in watcher.server.log()


def test_an_item_cannot_smuggle_in_a_second_setting(stage):
    apollo = stage.start(Apollo)
    watcher = stage.follow(apollo)
    watcher.server.allow_log(r":error\].* (pools:1:|is refused)")
    apollo.publish("eagerd+default+pools", {"default.MaxQueueSize": "5\n" + threads(20)})
    watcher.wait_for(refused=1)
    assert watcher.threads() == FILE
