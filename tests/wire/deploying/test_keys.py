"""Private keys and ticket keys stay out of a generation's reach."""
import os
import re
import signal
from pathlib import Path

import pytest

from certificates import openssl, signed
from deploys import own_module
from harness import SANITIZED, at, free_port

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")

# The capability lets it into the test's folders, and into no other process.
AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups",
             "--inh-caps=+dac_override", "--ambient-caps=+dac_override"] * (os.geteuid() == 0)

PRYING = r"""
#include <fcntl.h>
#include <unistd.h>

/* Says whether it can open /proc/PATH. */
static int pry(eg_request *req) {
    int file = open(eg_format(req, "/proc/%s", eg_query(req, "path")), O_RDONLY | O_CLOEXEC);
    int result = eg_textf(req, 200, file < 0 ? "%m" : "open");
    if (file >= 0)
        close(file);
    return result;
}
static int init(eg_mount *mount) { return eg_route(mount, "/", pry); }
EG_MODULE(prying, .init = init);"""


def prying():
    return own_module("prying", PRYING) + at("/pry", "SetHandler prying")


def pry(server, pid):
    """What a module gets when it opens that process's memory, and one of its descriptors."""
    return {server.request(f"/pry?path={pid}/{name}").text for name in ("mem", "fd/0")}


def with_tls():
    return f"Listen 127.0.0.1:{free_port()} https\n" + signed().lines()


def memory_of(pid):
    """All that it can write to."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        ranges = re.findall(r"^(\w+)-(\w+) rw", Path(f"/proc/{pid}/maps").read_text(), re.M)
        return b"".join(os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))
                        for start, end in ranges)


def secrets_of(server):
    """The private key as PEM, DER and OpenSSL's number have it, and the ticket key."""
    text = openssl("pkey", "-in", signed().key, "-text", "-noout")
    number = bytes.fromhex(re.search(r"priv:(.*)pub:", text, re.S)[1].replace(":", ""))[-31:]
    [tickets] = [link.read_bytes() for link in Path(f"/proc/{server.front_pid}/fd").iterdir()
                 if "eagerd-tickets" in os.readlink(link)]
    return {"pem": signed().key.read_bytes().splitlines()[1], "der": number,
            "number": number[::-1], "ticket": tickets[32:56]}


@as_root
@pytest.mark.skipif(SANITIZED, reason="a sanitizer maps terabytes")
@pytest.mark.over("tls")
def test_no_generation_has_a_key_in_its_memory_or_its_descriptors(crashing):
    server = crashing("IOThreads 1")
    secrets = secrets_of(server)

    def found_in(pid):
        memory = memory_of(pid)
        return {name for name, secret in secrets.items() if secret in memory}
    assert found_in(server.front_pid) >= {"number", "ticket"}
    for replace in (lambda: None, lambda: server.ask("reload"),
                    lambda: server.request("/faulty/segv")):
        replace()
        assert server.request("/").status == 200
        generation = server.status()["pid"]
        assert found_in(generation) == set()
        assert not re.search("tickets|credentials|pem", str(server.descriptors(generation)))


def test_a_module_of_the_same_user_cannot_look_into_a_process_that_has_a_key(crashing):
    server = crashing(prying(), prefix=AS_NOBODY)
    assert "open" in pry(server, server.front_pid), "without a key, it can be debugged"
    server.reconfigure(prying() + with_tls())
    server.ask("reload")
    assert pry(server, server.front_pid) == pry(server, server.process.pid) == {"Permission denied"}

    server.reconfigure(prying())
    server.ask("reload")
    os.kill(server.front_pid, signal.SIGKILL)
    server.expect_log("the front .* respawned")
    assert pry(server, server.front_pid) == {"Permission denied"}, "it has the ticket keys"


@as_root
def test_a_front_that_has_left_root_is_closed_even_before_its_first_key(serve):
    """Or a module could open its memory now, and read a later key that is only for root."""
    server = serve(prying() + "User nobody")
    assert pry(server, server.front_pid) == pry(server, server.process.pid) == {"Permission denied"}
