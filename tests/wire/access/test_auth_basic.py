"""The auth_basic module, on files that the real htpasswd writes."""
import base64
import hashlib
import mmap
import os
import signal
import time

import pytest

from deploys import allow_crashes
from harness import (EAGERD, EVERY_PROTOCOL, ONCE, SOURCE, STREAMS, at, bundled, compile_module,
                     pool, run, wait_until)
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


def sha1(text):
    return base64.b64encode(hashlib.sha1(text.encode()).digest()).decode()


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


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_a_file_in_utf_16_is_named_as_the_cause(guard, encoding):
    server = guard().start()
    server.users.write_text(server.users.read_text(), encoding)
    assert statuses(server, "ann:secret-a") == [500]
    server.expect_log("cannot read AuthUserFile .*users: it is in UTF-16; save it as UTF-8")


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


# ---- Remembered passwords ----

SPY = r"""
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int __real_apr_password_validate(const char *, const char *);
__typeof__(statx) __real_statx;
__typeof__(fstat) __real_fstat;

static void note(const char *event) {
    int fd = open(getenv("SPY_LOG"), O_WRONLY | O_APPEND | O_CLOEXEC);
    (void)!write(fd, event, strlen(event));
    close(fd);
}

/* A hash does not end while the file SPY_BRAKE exists. */
int __wrap_apr_password_validate(const char *password, const char *hash) {
    note("hash ");
    while (access(getenv("SPY_BRAKE"), F_OK) == 0)
        usleep(1000);
    return __real_apr_password_validate(password, hash);
}

/* With SPY_FROZEN, the file system's clock counts whole seconds, and never ticks. */
int __wrap_statx(int folder, const char *path, int flags, unsigned mask, struct statx *status) {
    int result = __real_statx(folder, path, flags, mask, status);
    if (getenv("SPY_FROZEN"))
        status->stx_ctime = (struct statx_timestamp){0};
    return result;
}

int __wrap_fstat(int fd, struct stat *status) {
    int result = __real_fstat(fd, status);
    if (getenv("SPY_FROZEN"))
        status->st_ctim = (struct timespec){0};
    note("read ");
    return result;
}
"""


@pytest.fixture(scope="module")
def spy(tmp_path_factory):
    """Config that loads auth_basic, built with those wrappers."""
    includes = [word for script in ("apr-1-config", "apu-1-config")
                for word in run(script, "--includes").stdout.split()]
    path = compile_module(tmp_path_factory.mktemp("spy") / "mod_auth_basic.so", SPY,
                          *(SOURCE / "modules/auth_basic").glob("*.c"), *includes, "-laprutil-1",
                          "-Wl,--wrap=apr_password_validate,--wrap=statx,--wrap=fstat")
    return f'LoadModule auth_basic "{path}"\n'


@pytest.fixture
def spied(guard, spy):
    """spied() gives a running Server whose count("hash") and count("read") tell its work."""
    def start(config=GUARDED, **env):
        server = guard()
        server.configure(spy + MARKS + config)
        log, server.brake = server.folder / "spy.log", server.folder / "brake"
        log.touch()
        server.count = lambda event: log.read_text().split().count(event)
        return server.start(env={"SPY_LOG": str(log), "SPY_BRAKE": str(server.brake), **env})
    return start


def await_trust(server):
    """Waits until ann gets in without the file being read."""
    def is_trusted():
        reads = server.count("read")
        assert statuses(server, "ann:secret-a") == [200]
        return server.count("read") == reads > 0
    wait_until(is_trusted, "a request that does not read the file")


def with_another_password(server):
    """The file's bytes, of the same size, with secret-c for ann."""
    bob = server.users.read_text().splitlines()[1]
    return f"{htpasswd('-nb', 'ann', 'secret-c')}\n{bob}\n".encode()


def overwrite(path, data):
    before = path.stat()
    with open(path, "r+b") as file:
        file.write(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@ONCE
def test_a_right_password_is_hashed_once_and_any_other_each_time(spied):
    server = spied(GUARDED + at("/m/bob", FILE, "Require user bob"))
    assert statuses(server, *["ann:secret-a", "bob:secret-b"] * 3) == [200] * 6
    assert statuses(server, "ann:secret-a", "bob:secret-b", target="/m/bob") == [401, 200]
    assert server.count("hash") == 2
    wrong = ["ann:secret-b", "ann:secret-", "ann:secret-aa", "eve:secret-a", "eve:secret-b"] * 2
    assert statuses(server, *wrong, "ann:secret-a") == [401] * len(wrong) + [200]
    assert server.count("hash") == 2 + len(wrong)


@ONCE
def test_only_other_bytes_make_it_forget(spied):
    server = spied()
    await_trust(server)
    server.users.write_bytes(server.users.read_bytes())
    assert (statuses(server, "ann:secret-a"), server.count("hash")) == ([200], 1)
    htpasswd("-D", server.users, "bob")
    assert (statuses(server, "ann:secret-a"), server.count("hash")) == ([200], 2)


@ONCE
@pytest.mark.parametrize("change", ["overwritten", "replaced", "linked", "removed"])
def test_a_change_to_a_trusted_file_counts_at_the_next_request(spied, change):
    server = spied()
    new, link = server.folder / "new", server.folder / "link"
    new.write_bytes(with_another_password(server))
    link.symlink_to(new)
    await_trust(server)
    {"overwritten": lambda: overwrite(server.users, new.read_bytes()),
     "replaced": lambda: new.replace(server.users),
     "linked": lambda: link.replace(server.users),
     "removed": server.users.unlink}[change]()
    server.allow_log("cannot read AuthUserFile")
    assert statuses(server, "ann:secret-a", "ann:secret-c") == (
        [500, 500] if change == "removed" else [401, 200])


@ONCE
def test_a_rewrite_within_one_tick_of_the_file_systems_clock_counts(spied):
    server = spied(SPY_FROZEN="1")
    new = with_another_password(server)
    assert statuses(server, "ann:secret-a", "ann:secret-a") == [200, 200]
    overwrite(server.users, new)
    assert statuses(server, "ann:secret-a", "ann:secret-c") == [401, 200]


@ONCE
def test_a_write_that_leaves_the_files_times_alone_counts_in_the_end(spied):
    server = spied()
    new = with_another_password(server)
    with open(server.users, "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[0] = memory[0]  # only the first write to a page sets the times
        await_trust(server)
        memory[:] = new
        wait_until(lambda: statuses(server, "ann:secret-a") == [401], "the old password failing")


def start_requests(server, credentials, count):
    """Returns the clients once all have a thread, and one is held in its hash."""
    server.brake.touch()
    clients = [server.connect().start("/m", headers=basic(credentials)) for _ in range(count)]
    server.wait_for(active=count)
    wait_until(lambda: server.count("hash"), "the first hash")
    return clients


@ONCE
@pytest.mark.parametrize("credentials, status, hashes", [
    ("ann:secret-a", 200, 1), ("ann:wrong", 401, 8), ("eve:secret-a", 401, 8)])
def test_simultaneous_requests_share_only_a_success(spied, credentials, status, hashes):
    server = spied()
    clients = start_requests(server, credentials, 8)
    server.brake.unlink()
    assert [client.response().status for client in clients] == [status] * 8
    assert server.count("hash") == hashes


@ONCE
def test_a_password_that_changes_during_its_hash_is_not_remembered(spied):
    server = spied()
    [old] = start_requests(server, "ann:secret-a", 1)
    overwrite(server.users, with_another_password(server))
    other = server.connect().start("/m", headers=basic("bob:secret-b"))
    wait_until(lambda: server.count("hash") == 2, "the new file being read")
    server.brake.unlink()
    assert [old.response().status, other.response().status] == [200, 200]
    assert statuses(server, "ann:secret-a") == [401]


@ONCE
def test_each_of_100000_users_is_found_without_reading_the_file_again(spied):
    server = spied()
    others = "".join(f"u{number}:{{SHA}}{sha1(str(number))}\n" for number in range(100000))
    server.users.write_text(others + server.users.read_text())
    await_trust(server)
    numbers = [*range(0, 100000, 4999), 7, 8, 65535, 65536, 99999]
    assert set(statuses(server, *(f"u{number}:{number}" for number in numbers))) == {200}
    assert statuses(server, "u1:2", "u100000:100000") == [401, 401]


# ---- The config ----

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


# ---- Bodies and error pages ----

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
