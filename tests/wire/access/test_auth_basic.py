"""The auth_basic module, on files that the real htpasswd writes."""
import base64
import os
import signal
import time

import pytest

from deploys import allow_crashes
from harness import EAGERD, EVERY_PROTOCOL, ONCE, STREAMS, at, bundled, pool, run, wait_until
from intercepting import MARKS, complaint, host, logged

pytestmark = EVERY_PROTOCOL

AUTH = bundled("auth_basic") + MARKS
TYPE, NAME, FILE = "AuthType Basic", "AuthName Staff", "AuthUserFile users"
VALID = "Require valid-user"
GUARDED = at("/m", TYPE, NAME, FILE, "AuthBasicProvider file", VALID)


def htpasswd(*arguments):
    result = run("htpasswd", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def basic(credentials):
    return {"Authorization": "Basic " + base64.b64encode(credentials.encode()).decode()}


def statuses(server, *credentials, target="/m"):
    return [server.request(target, headers=basic(each)).status for each in credentials]


def challenge(response):
    return response.headers.get("www-authenticate")


@pytest.fixture
def guard(prepare):
    """guard(config) gives a Server that has not started, with the users ann and bob."""
    def make(config=GUARDED):
        server = prepare(AUTH + config)
        server.users = server.folder / "users"
        htpasswd("-cb", server.users, "ann", "secret-a")
        htpasswd("-b", server.users, "bob", "secret-b")
        return server
    return make


def test_the_challenge_and_the_user(guard):
    server = guard(at("/m", TYPE, "AuthName 'The \"inner\" circle'", FILE, VALID)).start()
    response = server.request("/m")
    assert (response.status, challenge(response)) == (401, r'Basic realm="The \"inner\" circle"')
    response = server.request("/m", headers=basic("ann:secret-a"))
    assert (response.text, challenge(response)) == ("127.0.0.1 ann ann", None)
    assert statuses(server, "ann:secret-b", "Ann:secret-a", "an:secret-a", "eve:secret-a",
                    "eve:secret-b", "ann:", ":", "ann", "ann:secret-a\0x") == [401] * 9


def test_a_malformed_header_is_challenged(guard):
    server, right = guard().start(), basic("ann:secret-a")["Authorization"][6:]
    texts = [f"basic  {right}", "Basic", f"Bearer {right}", f"Basic {right}!", f"Basic{right}",
             "Basic ====", "Basic A", "Basic " + "A" * 1024, "Basic " + "A" * 8000]
    assert [server.request("/m", headers={"Authorization": text}).status for text in texts] == [
        200] + [401] * 8


def test_every_hash_of_htpasswd(guard):
    server = guard().start()
    for flag in "mB25sd":
        htpasswd(f"-b{flag}", server.users, f"ü{flag}", "é :x")
        assert statuses(server, f"ü{flag}:é :x", f"ü{flag}:é :y") == [200, 401], flag


def test_a_locked_or_damaged_hash_takes_no_password(guard):
    """crypt reports a failure as "*0" or "*1", which must not pass for a match."""
    server = guard().start()
    hashes = ["", "!", "*", "*0", "*1", "plain", "$2y$05$", "$apr1$", "$9$"]
    server.users.write_text("".join(f"u{index}:{text}\n" for index, text in enumerate(hashes)))
    for index, text in enumerate(hashes):
        assert statuses(server, f"u{index}:", f"u{index}:{text}") == [401, 401], text


def test_a_file_as_people_save_it(guard):
    server = guard().start()
    ann, bob, eve, second = (htpasswd("-nb", name, word) for name, word in
                             [("ann", "a"), ("bob", "b"), ("eve", "e"), ("ann", "second")])
    server.users.write_bytes(f"\ufeff{ann}\r\n\r\n# staff\r\n#{eve}\r\nnonsense\nempty:\nlocked:*\n"
                             f"plain:p\n{second}\n  {bob}:Bob B. ".encode())
    assert statuses(server, "ann:a", "bob:b") == [200, 200]
    assert statuses(server, "eve:e", "#eve:e", "ann:second", "empty:", "locked:*", "plain:p",
                    "nonsense:") == [401] * 7


def test_changes_apply_at_once_and_a_lost_file_lets_nobody_in(guard):
    server = guard().start()
    assert statuses(server, "ann:secret-a", "bob:secret-b") == [200, 200]
    htpasswd("-b", server.users, "ann", "secret-c")
    htpasswd("-D", server.users, "bob")
    assert statuses(server, "ann:secret-a", "bob:secret-b", "ann:secret-c") == [401, 401, 200]
    server.users.unlink()
    assert statuses(server, "ann:secret-c") == [500]
    server.expect_log("cannot read AuthUserFile .*users: No such file")
    allow_crashes(server)
    os.kill(server.pid, signal.SIGKILL)
    wait_until(lambda: server.log().count("is serving") > 1, "the respawn")
    assert server.request("/").status == 200


def test_named_users_and_inner_locations(guard):
    server = guard(f"{TYPE}\n{NAME}\n{FILE}\n" + at("/m", VALID)
                   + at("/m/bob", "Require user eve", "Require user zoe bob")
                   + at("/m/open", "AuthType None", "Require all granted")
                   + at("/m/near", VALID, "Require local")).start()
    assert statuses(server, "ann:secret-a", "bob:secret-b", "bob:x", target="/m/bob") == [
        401, 200, 401]
    for path in ("/m/open", "/m/near"):
        assert server.request(path, headers=basic("ann:wrong")).text == "127.0.0.1 - -"
    assert server.request("/").status == 200


def test_each_host_has_its_realm_and_users(guard):
    server = guard(GUARDED + host("test") + host("other", at("/m", "AuthName Other",
                                                             "AuthUserFile others")))
    htpasswd("-cb", server.folder / "others", "eve", "e")
    server.start()
    assert statuses(server, "ann:secret-a", "eve:e") == [200, 401]
    assert server.request("/m", headers={"Host": "other", **basic("eve:e")}).status == 200
    response = server.request("/m", headers={"Host": "other", **basic("ann:secret-a")})
    assert challenge(response) == 'Basic realm="Other"'


def test_the_logs_have_the_user_and_no_password(guard):
    server = guard(STREAMS + at("/", TYPE, NAME, FILE, VALID) + pool("brief", RunTimeout="500ms")
                   + at("/hold", "Executor brief")
                   + 'LogLevel debug\nCustomLog access.log "%u %s"\n').start()
    client = server.connect()
    for target in ("/", "/s/download?size=9", "/s/race", "/hold"):
        client.request(target, headers=basic("ann:secret-a"))
    server.gate.release(1)
    for credentials in ("ann:secret-b", "secret-a:ann"):
        client.request("/", headers=basic(credentials))
    assert sorted(logged(server, 6)) == ["- 401"] * 2 + ["ann 200"] * 3 + ["ann 504"]
    server.expect_log('wrong password for user "ann"')
    server.expect_log("the user is not in")
    assert "secret" not in server.log()


def test_an_unknown_user_takes_as_long_as_a_wrong_password(guard):
    server = guard().start()
    htpasswd("-cbB", "-C", 9, server.users, "ann", "a")

    def seconds(credentials):
        begun = time.monotonic()
        assert statuses(server, credentials) == [401]
        return time.monotonic() - begun

    known, unknown = map(min, zip(*[(seconds("ann:x"), seconds("eve:a")) for _ in range(5)]))
    assert known / 4 < unknown < known * 4


@ONCE
@pytest.mark.parametrize("lines, line, cause", [
    ([NAME, FILE], VALID, "needs a line: AuthType Basic"),
    ([], "Require user ann", "needs a line: AuthType Basic"),
    ([TYPE, FILE], VALID, "needs a line: AuthName"),
    ([TYPE, NAME], VALID, "needs a line: AuthUserFile"),
    (["AuthType None", NAME, FILE], VALID, "Require all granted"),
    ([NAME, FILE], TYPE, "guards nothing without a Require"),
    ([NAME, FILE, VALID], "AuthType Digest", "Basic and None"),
    ([TYPE, NAME, VALID], "AuthUserFile absent", "absent: No such file"),
    ([TYPE, NAME, VALID], "AuthUserFile .", "not a regular file"),
    ([TYPE, NAME, FILE, VALID], "AuthBasicProvider file ldap", 'only file, not "ldap"'),
    ([TYPE, NAME, FILE], "Require user", "at least one user"),
    ([TYPE, NAME, FILE], "Require user %{REMOTE_ADDR}", "does not support expressions"),
    ([TYPE, FILE, VALID], "AuthName 'a\tb'", "control character"),
    ([TYPE, NAME, FILE], "Require valid-user ann", "no argument"),
    ([TYPE, NAME, FILE], "Require group staff", "neither built in")])
def test_a_missing_or_unsupported_piece_is_refused(guard, lines, line, cause):
    assert cause in complaint(guard(at("/m", *lines, line) + at("/m/in", "AuthBasicProvider file")),
                              line)


@ONCE
def test_an_outer_require_does_not_make_up_for_a_forgotten_one(prepare):
    server = prepare(bundled("auth_basic") + at("/", "Require all granted")
                     + at("/staff", "AuthType Basic", "AuthName staff", "AuthUserFile eagerd.conf"))
    assert "guards nothing" in run(EAGERD, "-t", "-f", server.config).stderr


LARGE = 1 << 20
ECHO = at("/echo", TYPE, NAME, FILE, VALID)


@pytest.mark.parametrize("headers", [
    {"Content-Length": LARGE}, {"Content-Length": 5, "Expect": "100-continue"},
    {"Transfer-Encoding": "chunked"}, {"Content-Length": LARGE, **basic("ann:wrong")}])
def test_the_password_is_checked_before_the_body_is_taken(guard, headers):
    server = guard(ECHO).start()
    response = server.connect().start("/echo", "POST", headers=headers).response()
    assert (response.status, challenge(response)) == (401, 'Basic realm="Staff"')


def test_a_body_follows_the_right_password(guard):
    server = guard(ECHO + 'CustomLog access.log "%u %s"\n').start()
    client, body = server.connect(), os.urandom(LARGE)
    assert client.request("/echo", "POST", body, basic("ann:secret-a")).body == body
    client.start("/echo", "POST", headers={
        "Content-Length": 5, "Expect": "100-continue", **basic("bob:secret-b")})
    assert client.response().status == 100
    assert client.send(b"hello").response().text == "hello"
    assert logged(server, 2) == ["ann 200", "bob 200"]


def test_an_error_page_behind_a_password_is_only_for_those_who_gave_it(guard):
    server = guard(bundled("static") + "ErrorDocument 404 /f/page.txt\n"
                   + at("/f/page.txt", "LimitRequestBody 1")
                   + at("/f", "SetHandler static", "DocumentRoot .", TYPE, NAME, FILE, VALID))
    (server.folder / "page.txt").write_text("for staff")
    server.start()
    assert server.request("/f/absent", headers=basic("ann:secret-a")).text == "for staff"
    assert server.request("/absent").text == "404 Not Found\n"
