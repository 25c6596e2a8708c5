"""mod_notify's mail, against aiosmtpd."""
import base64
import contextlib
import os
import re
import signal
import socket
import time

import pytest

from deploys import allow_crashes, refused
from harness import EAGERD, free_port, pool, run
from receivers import ELSEWHERE, LOAD, NEEDS_MODULE, NO_PROXIES, Certificate, Mailbox, trial

pytestmark = NEEDS_MODULE

PASSWORD = "correct horse: 电池"
ADDRESSES = "from=eagerd@example.com to=ann@example.com,bo+ops@example.com"
LOGIN = "user=eagerd password=env:MAIL_PASSWORD"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("certificate"))


@pytest.fixture
def mailbox():
    """mailbox() gives a running Mailbox."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            contextlib.closing(Mailbox(*arguments, **options)))


@pytest.fixture
def mailing(mailbox, serve):
    """mailing(name="URL OPTIONS") gives a running Server with those lines."""
    servers = []

    def start(config="", env=None, **lines):
        for name, line in lines.items():
            config += f"Notify {name} mail per-minute=6000 {ADDRESSES} server={line}\n"
        env = {**NO_PROXIES, "MAIL_PASSWORD": PASSWORD, **(env or {})}
        servers.append(serve(LOAD + config, env=env))
        return servers[-1]
    yield start
    for server in servers:  # a sender may still come or go, which would confuse the final checks
        assert server.stop() == 0, server.log()


def remote(box):
    return box.url.replace("127.0.0.1", ELSEWHERE)


def test_a_mail_has_its_headers_and_reaches_every_recipient(mailing, mailbox):
    box = mailbox()
    server = mailing(ops=box.url, env={"TZ": "CST-8"})
    assert trial(server) == {"ops": {"type": "mail", "ok": True, "answer": "250 queued"}}
    mail, [envelope] = box.wait(), box.envelopes
    assert envelope.mail_from == mail["From"].addresses[0].addr_spec == "eagerd@example.com"
    assert envelope.rcpt_tos == [address.addr_spec for address in mail["To"].addresses] == [
        "ann@example.com", "bo+ops@example.com"]
    assert abs(mail["Date"].datetime.timestamp() - time.time()) < 600
    assert re.fullmatch(r"<[0-9a-f]{32}@example\.com>", mail["Message-ID"])
    assert mail["Auto-Submitted"] == "auto-generated"
    assert socket.gethostname() in mail["Subject"]
    assert mail.get_content().startswith(mail["Subject"])


def test_a_crash_leads_the_subject_of_merged_alarms(mailing, mailbox):
    box, nowhere = mailbox(), f"smtp://127.0.0.1:{free_port()}"
    server = mailing(ops=nowhere)
    allow_crashes(server)
    server.allow_log("has failed")
    os.kill(server.pid, signal.SIGKILL)
    server.expect_log("crash alarm raised")
    config = server.config.read_text()
    server.config.write_text(config + "Nonsense\n")
    refused(server, "reload")
    server.expect_log("reload alarm raised")
    server.config.write_text(config.replace(nowhere, box.url))
    server.ask("reload")
    assert "crash alarm raised (and " in box.wait()["Subject"]


@pytest.mark.parametrize("name", ["订单😀" * 6, "=?UTF-8?B?DQpCY2M6IHg=?="], ids=["long", "a word"])
def test_a_subject_and_a_body_arrive_as_they_were(mailing, mailbox, name):
    box = mailbox()
    server = mailing(pool(name), ops=box.url)
    server.ask("set", name, "MaxThreads=7", "MaxQueueSize=7")
    mail, [alarm] = box.wait(), server.status()["alarms"]["recent"]
    assert mail["Subject"] == alarm["title"] and name in alarm["title"]
    assert mail.get_content().split("\r\n")[1:] == alarm["text"].splitlines()
    head = box.envelopes[0].original_content.partition(b"\r\n\r\n")[0]
    words = re.findall(rb"(?m)^(?:Subject:)? =\?UTF-8\?B\?(.{1,55})\?=\r?$", head)
    assert "".join(base64.b64decode(word).decode() for word in words) == alarm["title"]


def test_a_login_goes_under_tls(mailing, mailbox, certificate):
    starttls = mailbox(certificate, password=PASSWORD)
    smtps = mailbox(certificate, smtps=True, password=PASSWORD)
    options = f"{LOGIN} ca={certificate.path}"
    server = mailing(remote=f"{remote(starttls)} {options}", smtps=f"{smtps.url} {options}",
                     asked=f"{starttls.url} starttls=on {options}")
    assert all(outcome["ok"] for outcome in trial(server).values())
    assert (starttls.logins, smtps.logins) == ([True, True], [True])


def test_nothing_is_sent_without_the_tls_that_is_due(mailing, mailbox, certificate):
    plain, starttls = mailbox(password=PASSWORD), mailbox(certificate, password=PASSWORD)
    smtps = mailbox(certificate, smtps=True, password=PASSWORD)
    outcomes = trial(mailing(
        remote=f"{remote(plain)} {LOGIN}", nameless=remote(plain),
        asked=f"{plain.url} starttls=on {LOGIN}", untrusted=f"{remote(starttls)} {LOGIN}",
        smtps=f"{smtps.url} {LOGIN}"))
    for name in ("remote", "nameless", "asked"):
        assert "does not do STARTTLS" in outcomes[name]["answer"]
    for name in ("untrusted", "smtps"):
        assert "the certificate is not trusted" in outcomes[name]["answer"]
    assert not any(box.logins or box.envelopes for box in (plain, starttls, smtps))


def test_a_password_goes_in_the_clear_to_loopback_or_if_allowed_and_by_no_proxy(mailing, mailbox):
    box, proxy = mailbox(password=PASSWORD), mailbox()
    server = mailing(near=f"{box.url} {LOGIN}",
                     far=f"{remote(box)} {LOGIN} starttls=off clear-password=on",
                     env={"all_proxy": f"http://127.0.0.1:{proxy.port}"})
    assert all(outcome["ok"] for outcome in trial(server).values())
    assert (box.logins, proxy.sessions) == ([False, False], [])


def test_a_failed_login_shows_only_the_code(mailing, mailbox):
    server = mailing(ops=f"{mailbox(password='another').url} {LOGIN}")
    assert trial(server)["ops"] == {"type": "mail", "ok": False,
                                    "answer": "the login has failed: 535"}
    assert "AUTH" not in server.log() and PASSWORD not in server.log()  # as in libcurl's trace


def test_one_closed_mailbox_does_not_stop_the_others(mailing, mailbox):
    box = mailbox()
    server = mailing(ops=box.url)
    box.closed_addresses.add("ann@example.com")
    assert trial(server)["ops"] == {"type": "mail", "ok": True, "answer": (
        "250 queued; but not to every recipient: RCPT TO:<ann@example.com>: "
        "550 5.1.1 no such mailbox")}
    assert box.envelopes[0].rcpt_tos == ["bo+ops@example.com"]
    box.closed_addresses.add("bo+ops@example.com")
    assert trial(server)["ops"] == {"type": "mail", "ok": False, "answer": (
        "refused: RCPT TO:<bo+ops@example.com>: 550 5.1.1 no such mailbox")}


def test_a_refused_mail_is_sent_again_with_the_same_id(mailing, mailbox):
    box = mailbox()
    box.data_replies.append("451 try later")
    server = mailing(ops=box.url)
    server.ask("set", "default", "MaxThreads=7")
    server.expect_log('notifier "ops" has failed: refused: 451 try later')
    assert box.wait(1)["Message-ID"] == box.wait(2)["Message-ID"]


def test_a_mail_that_is_refused_for_its_content_goes_as_its_title(mailing, mailbox):
    box = mailbox()
    box.data_replies.append("554 5.7.1 this looks like spam")
    server = mailing(ops=box.url)
    server.ask("set", "default", "MaxThreads=7")
    server.expect_log('notifier "ops" has failed: refused: 554')
    first, second = box.wait(1), box.wait(2)
    assert "MaxThreads" in first.get_content() and "MaxThreads" not in second.get_content()
    assert first["Subject"] == second["Subject"] and first["Message-ID"] != second["Message-ID"]


def test_a_recipient_who_is_left_out_of_an_alarm_is_logged(mailing, mailbox):
    box = mailbox()
    box.closed_addresses.add("ann@example.com")
    server = mailing(ops=box.url)
    server.ask("set", "default", "MaxThreads=7")
    server.expect_log(r":warn\].* has not reached every recipient")


def test_a_mail_is_delivered_although_quit_gets_no_reply(mailing, mailbox):
    box = mailbox()
    box.answers_quit = False
    assert trial(mailing(ops=f"{box.url} timeout=5m"))["ops"]["ok"]


def test_a_refusal_is_told_although_quit_gets_no_reply(mailing, mailbox):
    box = mailbox()
    box.answers_quit, box.closed_addresses = False, {"ann@example.com", "bo+ops@example.com"}
    assert "no such mailbox" in trial(mailing(ops=f"{box.url} timeout=5m"))["ops"]["answer"]


def test_a_server_that_never_greets_is_given_up(mailing):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        server = mailing(ops=f"smtp://127.0.0.1:{silent.getsockname()[1]} timeout=200ms")
        assert trial(server)["ops"]["answer"] == "no answer within 200 ms"


@pytest.mark.parametrize("options, problem", [
    ({"server": "http://127.0.0.1"}, "server must be a URL"),
    ({"server": "smtp://eagerd:hidden@127.0.0.1"}, "server must hold no login"),
    ({"from": "eagerd"}, "from must be one plain address"),
    ({"to": "a@example.com>NOTIFY=NEVER"}, "to must be up to 20 plain addresses"),
    ({"to": "a@example.com,"}, "to must be up to 20 plain addresses"),
    ({"user": "eagerd"}, "user and password must be given together"),
    ({"user": "eagerd", "password": "hidden"}, "env:"),
    ({"starttls": "maybe"}, "must be on or off"),
    ({"server": f"smtp://{ELSEWHERE}", "starttls": "off", "user": "a", "password": "file:password"},
     "add clear-password=on")], ids=lambda value: "+".join(value) if type(value) is dict else "")
def test_a_bad_option_is_refused(prepare, options, problem):
    options = {"server": "smtp://127.0.0.1", "from": "a@example.com", "to": "b@example.com",
               **options}
    server = prepare(f"{LOAD}Notify ops mail " + " ".join(map("=".join, options.items())))
    (server.folder / "password").write_text("hidden")
    result = run(EAGERD, "-t", "-f", server.config)
    assert result.returncode == 1 and problem in result.stderr
    assert "hidden" not in result.stdout + result.stderr
