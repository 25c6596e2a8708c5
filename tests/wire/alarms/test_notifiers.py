"""mod_notify's chat services and webhook, against the stand-ins of receivers.py."""
import contextlib
import json
import re
import socket
import time
from email.utils import formatdate
from urllib.parse import unquote

import pytest

from harness import EAGERD, SANITIZED, at, compile_module, is_alive, pool, run, wait_until
from manual import blocks_of
from receivers import (ELSEWHERE, LOAD, NEEDS_MODULE, NO_PROXIES, Certificate, DingTalk, Lark,
                       Slack, WeCom, dingtalk_signature, lark_signature, trial)

pytestmark = NEEDS_MODULE

SERVICES = [DingTalk, WeCom, Lark, Slack]
AT_ONCE = "per-minute=6000"


@pytest.fixture
def listen():
    """listen(Service) gives a running Receiver."""
    with contextlib.ExitStack() as stack:
        yield lambda kind, *arguments, **options: stack.enter_context(
            contextlib.closing(kind(*arguments, **options)))


@pytest.fixture
def receivers(listen):
    """One of each, by its type."""
    return {kind.type: listen(kind) for kind in SERVICES}


@pytest.fixture
def notifying(listen, prepare):
    """notifying({name: receiver or (receiver, options)}) gives a running Server with those lines.
    Its `lines` are what a new config must repeat."""
    servers = []

    def start(lines, config="", env=None):
        servers.append(server := prepare())
        server.lines = LOAD
        for name, line in lines.items():
            receiver, options = line if isinstance(line, tuple) else (line, "")
            server.lines += receiver.line(name, server.folder, f"{AT_ONCE} {options}")
        server.configure(server.lines + config)
        return server.start(env={**NO_PROXIES, **(env or {})})
    yield start
    for server in servers:  # a sender may still come or go, which would confuse the final checks
        assert server.stop() == 0, server.log()


def quoted(name):
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def figures(server, name):
    return server.status()["notifiers"][name]


def test_the_stand_ins_sign_like_the_test_vectors():
    assert dingtalk_signature("test-secret", 1700000000000) == unquote(
        "BYMqUCZnSqbfPf1GCfZftO7Rg2g6P%2BRp3%2F4%2BbLNtSGA%3D")
    assert lark_signature("test-secret", 1700000000) == (
        "mbm4Y4oluIPQ00qlBIhX8vAZ0EKv3nw0LuTb91jPL84=")


# ---- Delivery ----

def test_a_trial_reaches_each_type(notifying, receivers):
    server = notifying(receivers)
    assert trial(server) == {
        "dingtalk": {"type": "dingtalk", "ok": True, "answer": "HTTP 200, errcode 0: ok"},
        "wecom": {"type": "wecom", "ok": True, "answer": "HTTP 200, errcode 0: ok"},
        "lark": {"type": "lark", "ok": True, "answer": "HTTP 200, code 0: success"},
        "webhook": {"type": "webhook", "ok": True, "answer": "HTTP 200: ok"}}
    for receiver in receivers.values():
        [post] = receiver.accepted
        assert socket.gethostname() in receiver.text(post)
    assert re.fullmatch(r"lark\b.*HTTP 200, code 0: success\n", server.ask("alarm-test", "lark"))


def test_a_signature_is_sent_only_with_a_secret_and_a_wrong_one_is_a_failure(notifying, listen):
    plain = {"plain-d": listen(DingTalk, signed=False), "plain-l": listen(Lark, signed=False)}
    wrong = {"wrong-d": listen(DingTalk), "wrong-l": listen(Lark)}
    server = notifying(plain | wrong)
    for name in wrong:
        (server.folder / f"{name}.secret").write_text("an old secret")
    outcomes = trial(server)
    assert {name for name in outcomes if outcomes[name]["ok"]} == set(plain)
    assert set(plain["plain-d"].wait().query) == {"access_token"}
    assert set(plain["plain-l"].wait().json) == {"msg_type", "card"}
    assert "errcode 310000: sign not match" in outcomes["wrong-d"]["answer"]
    assert "code 19021: sign match fail" in outcomes["wrong-l"]["answer"]


def test_dingtalks_signature_is_encoded_once(notifying, listen):
    receiver = listen(DingTalk)
    trial(notifying({"ops": receiver}))
    assert re.search(r"&timestamp=\d{13}&sign=(\w|%2B|%2F){43}%3D$", receiver.wait().target, re.I)


def test_200_with_an_error_code_is_logged_counted_and_retried(notifying, receivers):
    for receiver in receivers.values():
        receiver.replies.append((200, receiver.throttled))
    server = notifying(receivers)
    server.ask("set", "default", "MaxThreads=7")
    for name, code in {"dingtalk": "410100", "wecom": "45009", "lark": "11232",
                       "webhook": "ratelimited"}.items():
        server.expect_log(rf':error\].* notifier "{name}" has failed: HTTP 200 .*{code}')
        receivers[name].wait("MaxThreads")
        wait_until(lambda: figures(server, name)["sent"] == 1, "the count")
        assert (figures(server, name)["failed"], len(receivers[name].posts)) == (1, 2)
    for name, field in (("dingtalk", "msgUuid"), ("webhook", "id")):
        first, second = (post.json[field] for post in receivers[name].posts)
        assert first == second and re.fullmatch("[0-9a-f]{32}", first)


def test_only_the_expected_json_is_a_success(notifying, receivers):
    del receivers["webhook"]
    server = notifying(receivers)
    for status, body, words in [
            (200, b"", "without the expected JSON"),
            (200, b"<html>Log in to this network</html>", "without the expected JSON"),
            (200, {"errcode": "0", "code": None}, "without success"),
            (200, [0], "without success"),
            (200, b'{"errcode": 0, "code": 0}' + b" " * 100000, "without the expected JSON"),
            (503, {"errcode": 0, "code": 0}, "HTTP 503")]:
        for receiver in receivers.values():
            receiver.replies.append((status, body))
        for outcome in trial(server).values():
            assert not outcome["ok"] and words in outcome["answer"], body[:50]


def test_a_webhook_is_judged_by_its_status_unless_the_body_refuses(notifying, listen):
    receiver, elsewhere = listen(Slack), listen(Slack)
    server = notifying({"hook": receiver})
    for reply, ok, answer in [
            ((204, b""), True, "HTTP 204"),
            ((200, b"x" * 100000), True, "HTTP 200"),
            ((200, {"errcode": 7}), False, "HTTP 200 without success, errcode 7"),
            ((410, b"channel_is_archived"), False, "HTTP 410: channel_is_archived"),
            ((404, b"Cannot POST /services"), False, "HTTP 404"),
            ((500, {"error": "one\ntwo"}), False, "HTTP 500: one two"),
            ((500, {"error": "满" * 200}), False, "HTTP 500: " + "满" * 81),
            ((307, b"", ("Location", elsewhere.url)), False,
             "HTTP 307, a redirect, which is not followed")]:
        receiver.replies.append(reply)
        assert trial(server)["hook"] == {"type": "webhook", "ok": ok, "answer": answer}
    assert not elsewhere.posts


def test_a_silent_and_an_absent_receiver_are_told_apart(notifying, listen):
    silent, absent = listen(Slack), listen(Slack)
    silent.is_open.clear()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        absent.url = f"http://127.0.0.1:{closed.getsockname()[1]}/hook"
        outcomes = trial(notifying({"silent": (silent, "timeout=200ms"), "absent": absent}))
    assert outcomes["silent"]["answer"] == "no answer within 200 ms"
    assert outcomes["absent"]["answer"] == "cannot connect: Connection refused"


HANGING_RESOLVER = """
#include <dlfcn.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>
int getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                struct addrinfo **found) {
    typeof(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    while (host && strstr(host, ".invalid"))
        pause();
    return real(host, port, hints, found);
}
"""


@pytest.mark.skipif(SANITIZED, reason="a sanitizer must be the first library")
def test_the_timeout_also_ends_a_lookup_that_hangs(notifying, listen, tmp_path):
    if run("pkg-config", "--atleast-version=7.87", "libcurl").returncode:
        pytest.skip("libcurl before 7.87 waits for its resolver")
    receiver = listen(Slack)
    receiver.url = "http://hook.invalid/"
    resolver = compile_module(tmp_path / "resolver.so", HANGING_RESOLVER)
    server = notifying({"hook": (receiver, "timeout=200ms")}, env={"LD_PRELOAD": str(resolver)})
    assert trial(server)["hook"]["answer"] == "no answer within 200 ms"


def test_a_webhook_that_never_answers_delays_no_request_reload_or_stop(notifying, listen):
    receiver = listen(Slack)
    receiver.is_open.clear()
    server = notifying({"hook": (receiver, "timeout=5m")})  # far beyond the patience of each step
    server.ask("set", "default", "MaxThreads=7")
    wait_until(lambda: receiver.posts, "the attempt")
    assert server.request("/").status == 200
    server.ask("reload")
    assert server.request("/").status == 200
    assert figures(server, "hook")["failed"] == 0
    children = server.children()
    assert server.stop() == 0
    wait_until(lambda: not any(map(is_alive, children)), "the sender ending")
    server.expect_log('notifier "hook".* undelivered: 1')


@pytest.mark.parametrize("way", ["file", "eagerctl"])
def test_each_timeout_fires_its_alarm(notifying, listen, way):
    receiver = listen(DingTalk)
    timeouts = {"queue": "QueueTimeout", "run": "RunTimeout"}
    server = notifying({"ops": receiver}, at("/hold", "Executor queue")
                       + at("/until-asked", "Executor run") + "".join(
        pool(name, MaxThreads=1, MinSpareThreads=1, **{setting: "50ms" if way == "file" else "off"})
        for name, setting in timeouts.items()))
    server.allow_log("RunTimeout")
    if way == "eagerctl":
        for name, setting in timeouts.items():
            server.ask("set", name, f"{setting}=50ms")
    server.hold(1)
    server.gate.wait()
    assert [server.request(path).status for path in ("/hold", "/until-asked")] == [503, 504]
    for name in timeouts:
        receiver.wait(f'executor "{name}": {name}-timeout alarm raised')
    server.gate.release()


def test_each_type_keeps_to_its_rate_and_merges_the_rest(receivers, prepare):
    server = prepare()
    names = ["first", "second", "third"]
    server.configure(LOAD + "".join(map(pool, names)) + "".join(
        receiver.line(kind, server.folder) for kind, receiver in receivers.items()))
    for receiver in receivers.values():
        receiver.is_open.clear()
    server.start(env=NO_PROXIES)
    server.ask("set", "default", "MaxThreads=7")
    wait_until(lambda: all(receiver.posts for receiver in receivers.values()), "the first message")
    for name in names:
        server.ask("set", name, "MaxThreads=7")
    wait_until(lambda: all(figures(server, kind)["queued"] == 4 for kind in receivers), "notices")
    opened = time.monotonic()
    for receiver in receivers.values():
        receiver.is_open.set()
    for receiver in receivers.values():
        post = receiver.wait('"first"')
        assert re.findall(r'executor "(\w+)"', receiver.text(post)) == names
        assert post.time - opened >= 60 / receiver.per_minute
    wait_until(lambda: all(figures(server, kind)["sent"] == 2 for kind in receivers), "the counts")


# ---- Refusals ----

def test_a_message_whose_mentions_are_refused_goes_without_them(notifying, receivers):
    for receiver in receivers.values():
        receiver.banned = b"ou_gone"
    server = notifying({name: (receivers[name], "mention=ou_gone") for name in receivers})
    server.allow_log("Nonsense|reload")
    server.configure(server.lines + "Nonsense")
    assert server.control("reload").returncode == 1
    for name, receiver in receivers.items():
        assert "reload alarm raised" in receiver.text(receiver.wait("Nonsense"))
        server.expect_log(f':warn\\].* notifier "{name}" has delivered: .*without the mentions')
    assert trial(server)["lark"]["answer"] == (
        "HTTP 200 without success, code 11246: there is an invalid user resource in your card; "
        "then without the mentions: HTTP 200, code 0: success")


def test_an_alarm_whose_text_is_refused_goes_as_its_title(notifying, receivers):
    for receiver in receivers.values():
        receiver.banned = b"RunTimeout"
    server = notifying(receivers, pool("db"))
    server.allow_log("has failed")
    server.ask("set", "db", "RunTimeout=7")
    for receiver in receivers.values():
        assert "text was refused" in receiver.text(receiver.wait('"db": settings changed'))
    server.ask("set", "default", "MaxThreads=7")
    for name, receiver in receivers.items():
        receiver.wait("MaxThreads")
        assert figures(server, name)["dropped"] == 0


def test_an_alarm_that_is_refused_in_any_form_takes_no_other_with_it(notifying, receivers):
    names = ["first", "second", "banned", "fourth", "fifth"]
    for receiver in receivers.values():
        receiver.banned = b"banned"
        receiver.is_open.clear()
    server = notifying(receivers, "".join(map(pool, names)))
    server.allow_log("has failed")
    for name in ["default", *names]:
        server.ask("set", name, "MaxThreads=7")
    wait_until(lambda: all(figures(server, kind)["queued"] == 6 for kind in receivers), "notices")
    for name, receiver in receivers.items():
        receiver.is_open.set()
        wait_until(lambda: not figures(server, name)["queued"], "an empty queue")
        text = "\n\n".join(map(receiver.text, receiver.accepted))
        assert re.findall(r'executor "(\w+)"(?:.+\n)+?MaxThreads', text) == [
            "default", "first", "second", "fourth", "fifth"]
        assert text.count("refused for its content") == figures(server, name)["dropped"] == 1


def test_a_receiver_that_refuses_everything_loses_nothing(notifying, listen):
    receiver = listen(Slack)
    receiver.banned = b"{"
    server = notifying({"hook": receiver})
    server.allow_log("has failed")
    server.ask("set", "default", "MaxThreads=7")
    wait_until(lambda: sum(b"MaxThreads" in post.body for post in receiver.posts) > 1, "a retry")
    receiver.banned = None
    receiver.wait("MaxThreads")
    assert (len(receiver.accepted), figures(server, "hook")["dropped"]) == (1, 0)


@pytest.mark.parametrize("status, form", [(429, "seconds"), (503, "date")])
def test_retry_after_is_obeyed_also_across_a_reload(notifying, receivers, status, form):
    server = notifying(receivers)
    server.allow_log("has failed")
    began = time.monotonic()
    wait = 3 if form == "seconds" else formatdate(time.time() + 4, usegmt=True)
    for receiver in receivers.values():
        receiver.replies.append((status, b"", ("Retry-After", wait)))
    server.ask("set", "default", "MaxThreads=7")
    wait_until(lambda: all(figures(server, name)["failed"] for name in receivers), "the failures")
    server.ask("reload")
    for receiver in receivers.values():
        assert receiver.wait("MaxThreads").time - began >= 3


@pytest.mark.parametrize("remedy", ["alarm-test", "reload"])
def test_a_long_retry_after_is_bounded_and_ends_with_a_trial_or_a_changed_line(notifying, listen,
                                                                               remedy):
    receiver = listen(Slack)
    receiver.replies.append((429, b"", ("Retry-After", 1 << 62)))
    server = notifying({"hook": receiver})
    server.ask("set", "default", "MaxThreads=7")
    server.expect_log("has failed: HTTP 429; it is tried again in 600 s")
    server.configure(LOAD + receiver.line("hook", server.folder, "mention=all"))
    server.ask(remedy)
    receiver.wait("MaxThreads")


@pytest.mark.parametrize("wait", ["soon", "-5", "Thu, 01 Jan 2015 00:00:00 GMT", "0"])
def test_a_retry_after_that_asks_for_no_wait_leaves_the_usual_pause(notifying, listen, wait):
    receiver = listen(Slack)
    receiver.replies.append((429, b"", ("Retry-After", wait)))
    server = notifying({"hook": receiver})
    server.allow_log("has failed")
    server.ask("set", "default", "MaxThreads=7")
    assert receiver.wait("MaxThreads").time - receiver.posts[0].time >= 1


# ---- What a message says ----

def test_a_webhook_gets_the_alarms_as_data(notifying, listen):
    receiver = listen(Slack)
    server = notifying({"hook": receiver})
    server.ask("set", "default", "MaxThreads=7")
    body = receiver.wait().json
    assert body["alarms"] == server.status()["alarms"]["recent"]
    assert body["host"] == socket.gethostname()
    alarm = body["alarms"][0]
    when = time.strftime("%b %d %T %Z", time.localtime(alarm["time_ms"] // 1000))
    assert body["text"].startswith(f"{alarm['title']} ({when})\n")


def test_text_cannot_become_markup(notifying, receivers):
    name = "<!channel> <@bo> <at id=all> @all [a](b) &lt;"
    server = notifying(receivers, pool(quoted(name)))
    server.ask("set", name, "MaxThreads=7")
    defused = "＜!channel> ＜＠bo> ＜at id=all> ＠all [a](b) &lt;"
    for kind in ("dingtalk", "wecom", "lark"):
        assert not re.search(b"[<@]", receivers[kind].wait(defused).body)
    body = receivers["webhook"].wait(
        "&lt;!channel&gt; &lt;＠bo&gt; &lt;at id=all&gt; ＠all [a] (b) &amp;lt;").json
    assert not (body["mrkdwn"] or body["unfurl_links"] or body["unfurl_media"])
    assert body["alarms"][0]["executor"] == name


def test_people_are_mentioned_for_trouble_only(notifying, receivers):
    people = {"dingtalk": "mention=ann,all mention-phones=+86-138,139",
              "wecom": "mention=ann,all mention-phones=138", "lark": "mention=ou_1,all",
              "webhook": "'mention=U1 , here,all'"}
    server = notifying({name: (receivers[name], people[name]) for name in people})

    def called(words):
        dingtalk, wecom, lark, slack = (receivers[name].wait(words).json for name in people)
        return [dingtalk["at"], wecom["text"]["mentioned_list"],
                wecom["text"]["mentioned_mobile_list"], lark["card"]["header"]["template"],
                [element["text"] for element in lark["card"]["elements"][1:]],
                re.findall("<.*?>", slack["text"])]

    server.ask("set", "default", "MaxThreads=7")
    assert called("MaxThreads") == [{"atUserIds": [], "atMobiles": [], "isAtAll": False},
                                    [], [], "green", [], []]
    server.configure(server.lines + "Nonsense")
    server.allow_log("Nonsense|reload")
    assert server.control("reload").returncode == 1
    server.configure(server.lines)
    assert called("reload alarm raised") == [
        {"atUserIds": ["ann"], "atMobiles": ["+86-138", "139"], "isAtAll": True},
        ["ann", "@all"], ["138"], "red",
        [{"tag": "lark_md", "content": "<at id=ou_1></at> <at id=all></at> "}],
        ["<@U1>", "<!here>", "<!channel>"]]
    assert receivers["dingtalk"].wait("@ann @+86-138 @139 " + socket.gethostname())
    trial(server, "wecom")
    assert receivers["wecom"].accepted[-1].json["text"]["mentioned_list"] == ["ann", "@all"]


def merged(notifying, receivers, names):
    """Changes each of those executors while the lines are busy. Returns the server."""
    for receiver in receivers.values():
        receiver.is_open.clear()
    server = notifying(receivers, "".join(pool(quoted(name)) for name in names))
    server.ask("set", "default", "MaxThreads=7")
    wait_until(lambda: all(receiver.posts for receiver in receivers.values()), "the first message")
    server.configure(server.lines + "".join(
        pool(quoted(name), MaxThreads=9, MinSpareThreads=0, MaxQueueSize=9, QueueTimeout="9s",
             RunTimeout="9s", StuckThreshold="99s", LivenessAlarm=99, CapacityAlarm=99)
        for name in names))
    server.ask("reload")
    wait_until(lambda: all(line["queued"] + line["dropped"] == 1 + len(names)
                           for line in server.status()["notifiers"].values()), "the notices")
    for receiver in receivers.values():
        receiver.is_open.set()
    wait_until(lambda: all(len(each.accepted) == 2 for each in receivers.values()), "the second")
    return server


def test_a_message_above_the_size_is_cut_and_still_valid_and_signed(notifying, receivers):
    names = [f'{number:02}"订单"\\库存\'服务😀&&&&&&&&@@@@@@@@@@@@@@@@@@@@@@' for number in range(90)]
    merged(notifying, receivers, names)
    alarms = receivers["webhook"].accepted[1].json["alarms"]
    assert sorted(alarm["executor"] for alarm in alarms) == names
    numbers = [alarm["executor"][:2] for alarm in alarms]
    for kind, receiver in receivers.items():
        post = receiver.accepted[1]
        text, limit = receiver.text(post), receiver.limit - (2000 if kind == "webhook" else 0)
        assert 0.85 * limit < receiver.size(post) <= limit
        shown = re.findall(r'(\d\d)"订单"\\库存\'服务😀', text)
        assert shown == numbers[-len(shown):]
        assert (len(shown) == 90) == (kind != "wecom")
        rest = f", without {90 - len(shown)} older" if kind == "wecom" else ""
        assert text.endswith(f"\nCut to fit{rest}. The error log has it all.")
    assert receivers["webhook"].text(receivers["webhook"].accepted[1]).count("…") == 90


def test_a_detail_is_cut_between_characters(notifying, listen):
    """The text of a failed reload quotes the config. One of three shifts puts the limit inside a
    character."""
    receiver = listen(WeCom)
    server = notifying({"ops": (receiver, "kinds=reload")}, "ReloadAlarmSilence 0")
    server.allow_log("满|reload")
    good = server.config.read_text()
    for shift in range(3):
        server.config.write_text(good + f"{'x' * shift}{'满' * 60}\n" * 20)
        assert server.control("reload").returncode == 1
        post = receiver.wait(f"\"{'x' * shift}满")
        assert receiver.size(post) > receiver.limit - 3
        assert "…\n\nCut to fit." in receiver.text(post)
        server.config.write_text(good)
        server.ask("reload")
        wait_until(lambda: len(receiver.accepted) == 2 * shift + 2, "the alarm clearing")


def test_a_cut_keeps_the_notice_of_what_was_dropped(notifying, listen):
    receivers = {"wecom": listen(WeCom), "webhook": listen(Slack)}
    merged(notifying, receivers, [f"pool{number}" for number in range(110)])
    alarms = receivers["webhook"].accepted[1].json["alarms"]
    lines = receivers["wecom"].text(receivers["wecom"].accepted[1]).splitlines()
    assert alarms[0]["kind"] == "dropped" and "dropped" in lines[0]
    shown = sum("settings" in line for line in lines)
    assert f"without {len(alarms) - 1 - shown} older" in lines[-1]


# ---- TLS, proxies and secrets ----

def test_https_needs_a_trusted_certificate_for_that_host(notifying, listen, tmp_path):
    (tmp_path / "other").mkdir()
    right, other = Certificate(tmp_path), Certificate(tmp_path / "other", "DNS:other.invalid")
    receiver, misnamed = listen(Slack, right), listen(Slack, other)
    outcomes = trial(notifying({
        "path": (receiver, f"ca={right.path}"), "none": receiver,
        "wrong": (receiver, f"ca={other.path}"),
        "misnamed": (misnamed, f"ca={other.path}"), "lost": (receiver, f"ca={tmp_path}/lost")}))
    assert {name for name in outcomes if outcomes[name]["ok"]} == {"path"}
    assert (len(receiver.posts), misnamed.posts) == (1, [])
    for name in ("none", "wrong", "misnamed"):
        assert "the certificate is not trusted" in outcomes[name]["answer"]
    assert "cannot be read; check ca" in outcomes["lost"]["answer"]


def test_the_environments_proxy_is_used_but_not_for_loopback(notifying, listen):
    proxy, near, far, secure = (listen(Slack) for _ in range(4))
    far.url = proxy.url.replace(proxy.origin, far.origin.replace("127.0.0.1", ELSEWHERE))
    secure.url = secure.url.replace("http://127.0.0.1", f"https://{ELSEWHERE}")
    server = notifying({"near": near, "far": far, "secure": secure},
                       env={"http_proxy": proxy.origin, "https_proxy": proxy.origin})
    assert all(outcome["ok"] for outcome in trial(server, "near", "far").values())
    assert ([post.target for post in proxy.posts], len(near.posts)) == ([far.url], 1)
    proxy.replies.append((403, b""))
    assert trial(server, "secure")["secure"]["answer"] == "the proxy has refused with HTTP 403"


def test_secrets_show_nowhere(listen, prepare):
    by_file, by_variable = listen(DingTalk), listen(Lark)
    server = prepare()
    server.configure(LOAD + "LogLevel debug\n" + by_file.line("one", server.folder, AT_ONCE)
                     + f"Notify two lark url=env:HOOK_URL secret=env:HOOK_KEY {AT_ONCE}")
    env = {**NO_PROXIES, "HOOK_URL": by_variable.url, "HOOK_KEY": by_variable.secret}
    for receiver in (by_file, by_variable):
        receiver.replies += [(200, {"msg": f"no {receiver.url} for {receiver.secret}"})] * 2
    server.start(env=env)
    shown = [server.control("alarm-test").stdout]
    server.ask("set", "default", "MaxThreads=7")
    for name in ("one", "two"):
        server.expect_log(f'notifier "{name}" has failed')
    shown += [json.dumps(server.status()), server.ask("status"), server.log()]
    for flag in ("-t", "-L", "-M"):
        result = run(EAGERD, flag, "-f", server.config, env=env)
        assert result.returncode == 0, result.stderr
        shown += [result.stdout, result.stderr]
    shown += [path.read_text(errors="replace") for path in (server.folder / "run").rglob("*")
              if path.is_file()]
    assert server.stop() == 0
    assert "without success: no " in shown[0]
    for receiver in (by_file, by_variable):
        for secret in (receiver.token, receiver.secret, receiver.origin):
            assert not [text for text in shown if secret[-12:] in text]


@pytest.mark.parametrize("line, url, problem", [
    ("webhook url=file:url", "file:///hidden", "url must hold one URL"),
    ("wecom url=file:url", "smtp://127.0.0.1/hidden", "url must hold one URL"),
    ("lark url=file:url", "127.0.0.1/hidden", "url must hold one URL"),
    ("dingtalk url=file:url", "http://127.0.0.1/a hidden", "url must hold one URL"),
    ("webhook url=http://127.0.0.1/hidden", None, "env:"),
    ("lark url=file:url secret=hidden", None, "env:"),
    ("lark url=file:url mention=a><b", None, "mention must be"),
    ("lark url=file:url mention=a,,b", None, "mention must be"),
    ("lark url=file:url mention=" + "a" * 65, None, "mention must be"),
    ("webhook url=file:url mention=a" + ",a" * 20, None, "mention must be"),
    ("wecom url=file:url mention-phones=ann", None, "mention-phones must be"),
    ("webhook url=file:url ca=ca.pem", None, "ca must be an absolute path")],
    ids=lambda value: str(value)[:32])
def test_a_bad_option_is_refused_without_showing_a_secret(prepare, line, url, problem):
    server = prepare(f"{LOAD}Notify ops {line}")
    (server.folder / "url").write_text(url or "http://127.0.0.1/hidden")
    result = run(EAGERD, "-t", "-f", server.config)
    assert result.returncode == 1 and problem in result.stderr
    assert "hidden" not in result.stdout + result.stderr


# ---- The manual ----

def test_the_manuals_config_is_valid(prepare):
    config = blocks_of("docs/operating/notifiers.md")[0].text
    server = prepare(re.sub("LoadModule .*\n", LOAD, config))
    (server.folder / "secrets").mkdir()
    for name in ("ops.url", "ops.key", "smtp"):
        (server.folder / "secrets" / name).write_text("http://127.0.0.1/")
    result = run(EAGERD, "-t", "-f", server.config, env={"SLACK_URL": "http://127.0.0.1/"})
    assert result.returncode == 0, result.stderr


def test_the_manuals_notifier_delivers(prepare, tmp_path):
    *_, module, config = blocks_of("docs/operating/notifiers.md")
    spool = tmp_path / "spool"
    server = prepare(config.text.replace("/var/spool/sms", f"{spool} {AT_ONCE}"))
    compile_module(server.folder / "mod_spool.so", module.text)
    server.start()
    assert trial(server)["sms"]["answer"] == "cannot write: No such file or directory"
    spool.mkdir()
    assert trial(server)["sms"] == {"type": "spool", "ok": True, "answer": "spooled"}
    [file] = spool.iterdir()
    assert file.suffix == ".txt" and socket.gethostname() in file.read_text()
