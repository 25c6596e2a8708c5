"""The front: what a reload changes in it, when another takes its place, and its failures."""
import os
import pwd
import re
import resource
import signal
from pathlib import Path

import pytest

from certificates import signed
from client import Client
from deploys import at_rest, refused, stateful, swap
from harness import EVERY_PROTOCOL, SANITIZED, at, free_port, is_alive, pause, wait_until
from intercepting import host
from secure_clients import Http2Client, TlsClient

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")


def is_closed(client):
    try:
        return client.wait_for_close() is None if client.is_multiplexed else client.is_cut()
    except ConnectionResetError:
        return True


# ---- In the running front ----

def test_listeners_certificates_limits_and_logs_change_in_the_running_front(deploy):
    server, port = deploy("CustomLog first.log %U"), free_port()
    front, client = server.front_pid, server.connect()
    for edition in (1, 2):
        server.reconfigure(f"Listen 127.0.0.1:{port} https\n{signed(edition=edition).lines()}"
                           "LimitRequestLine 100\nCustomLog second.log %s")
        server.ask("reload")
        with TlsClient(port) as secure:
            assert secure.socket.getpeercert(True) == signed(edition=edition).der()
    assert client.request("/" + "x" * 100).status == 414
    wait_until(lambda: (server.folder / "second.log").read_text() == "414\n")
    wait_until(lambda: "first.log" not in str(server.descriptors(front)))
    assert server.status()["front"]["pid"] == front != server.status()["pid"]


@pytest.mark.parametrize("becomes", ["removed", "https"])
def test_an_open_connection_is_not_served_once_its_listen_line_is_gone(deploy, becomes):
    port = free_port()
    server = deploy(f"Listen 127.0.0.1:{port}\n"
                    f"<VirtualHost *:{port}>\n{at('/', 'Require all denied')}</VirtualHost>")
    with Client(port) as used, Client(port) as unused, server.connect() as other:
        assert used.request("/").status == 403
        server.reconfigure(f"Listen 127.0.0.1:{port} https\n{signed().lines()}" *
                           (becomes == "https"))
        server.ask("reload")
        for client in used, unused:
            assert (client.request("/").status, client.rest()) == (421, b"")
        assert other.request("/").status == 200


def test_an_http2_connection_ends_once_its_listen_line_is_gone(deploy):
    port = free_port()
    server = deploy(f"Listen 127.0.0.1:{port} https\n{signed().lines()}")
    with Http2Client(port) as client:
        assert client.request("/").status == 200
        server.reconfigure(f"Listen 127.0.0.1:{port} http")
        server.ask("reload")
        assert client.request("/").status == 421
        client.wait_for_close()


def test_an_open_connection_outlasts_the_widening_of_its_listen_line(deploy):
    port = free_port()
    server = deploy(f"Listen 127.0.0.1:{port}")
    with Client(port) as client:
        server.reconfigure(f"Listen {port}")
        server.ask("reload")
        assert client.request("/").status == 200


def own_kilobytes(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@pytest.mark.skipif(SANITIZED, reason="a sanitizer keeps what is freed")
@pytest.mark.over("h2")
@pytest.mark.parametrize("reloads", [30, pytest.param(1000, marks=pytest.mark.extra)])
def test_the_fronts_memory_stays_flat_over_reloads(serve, reloads):
    server = serve("KeepAliveTimeout 1h\n" + "".join(
        host(f"host{count}", signed().lines(), f"CustomLog {count}.log %U") for count in range(8))
        + signed().lines())
    client = server.connect()

    def reload(count):
        for _ in range(count):
            server.ask("reload")
            assert client.request("/").status == server.request("/").status == 200
        server.settle()
    reload(10)
    before = own_kilobytes(server.front_pid)
    reload(reloads)
    wait_until(lambda: own_kilobytes(server.front_pid) < before + 512, f"back to {before} KiB")


# ---- A new front ----

def change_front(server, config):
    """Returns the old one."""
    old = server.front_pid
    server.reconfigure(config)
    server.ask("reload")
    assert server.status()["front"]["pid"] == server.front_pid != old
    return old


@EVERY_PROTOCOL
@pytest.mark.parametrize("config, loops, user", [
    ("IOThreads 3", 3, None), pytest.param("IOThreads 1\nUser nobody", 1, "nobody", marks=as_root)])
def test_a_new_front_takes_over_and_the_old_one_ends_politely(deploy, config, loops, user):
    server = deploy("IOThreads 1\nGracefulShutdownTimeout 1h")
    [held] = server.hold(1)
    server.gate.wait()
    old = change_front(server, config)
    assert len(server.threads("io-", server.front_pid)) == loops
    uid = pwd.getpwnam(user).pw_uid if user else os.geteuid()
    assert f"Uid:\t{uid}\t" in Path(f"/proc/{server.front_pid}/status").read_text()
    assert server.request("/").status == 200
    server.gate.release()
    response = held.response()
    assert response.status == 200
    if held.is_multiplexed:
        assert held.wait_for_close() == 0
    else:
        assert (response.headers["connection"], held.rest()) == ("close", b"")
    held.close()
    wait_until(lambda: not is_alive(old))
    assert server.status()["crashes"] == 0


def test_a_retiring_front_follows_later_reloads(deploy):
    server = deploy("IOThreads 1\nGracefulShutdownTimeout 1h\nKeepAliveTimeout 1h")
    denied, served = server.connect(), server.connect()
    assert denied.request("/").status == served.request("/").status == 200
    change_front(server, "IOThreads 2\nKeepAliveTimeout 1h")
    server.reconfigure("IOThreads 2\nKeepAliveTimeout 1h\n" + at("/echo", "Require all denied"))
    swap(server, "v2")
    assert (denied.request("/echo").status, served.request("/build").text) == (403, "v2")


def test_a_retiring_front_closes_idle_connections_at_the_deadline_and_cuts_no_download(deploy):
    server = deploy("IOThreads 1\nKeepAliveTimeout 1h\nGracefulShutdownTimeout 200ms")
    idle, slow = server.connect(), server.connect(receive_buffer=4096)
    assert idle.request("/").status == 200
    wait_until(slow.start("/bytes?size=8000000").has_news)
    old = change_front(server, "IOThreads 2")
    assert idle.rest() == b""
    assert len(slow.response().body) == 8000000
    slow.close()
    wait_until(lambda: not is_alive(old))


def retire_fronts(server, config, count):
    """Each keeps a download. Returns those."""
    downloads = []
    for loops in range(2, count + 2):
        downloads.append(server.connect(receive_buffer=4096).start("/bytes?size=8000000"))
        wait_until(downloads[-1].has_news)
        change_front(server, f"{config}\nIOThreads {loops}")
    return downloads


def test_a_reload_waits_while_four_fronts_are_retiring(deploy):
    server = deploy("GracefulShutdownTimeout 1h\nIOThreads 1")
    downloads = retire_fronts(server, "GracefulShutdownTimeout 1h", 4)
    server.reconfigure("IOThreads 1")
    with server.begin("reload") as waiting:
        assert "waiting for the oldest of 4 draining fronts" in waiting.stdout.readline()
        downloads[0].reset()
        assert "is serving" in waiting.stdout.read()
    assert [len(client.response().body) for client in downloads[1:]] == [8000000] * 3


def test_a_reload_cuts_the_oldest_of_four_retiring_fronts_past_its_deadline(deploy):
    server = deploy("GracefulShutdownTimeout 100ms\nIOThreads 1")
    oldest = server.front_pid
    downloads = retire_fronts(server, "GracefulShutdownTimeout 100ms", 5)
    server.expect_log(rf"cutting the front \(pid {oldest}\), .*: 4 fronts are draining")
    wait_until(lambda: not is_alive(oldest))
    assert [len(client.response().body) for client in downloads[1:]] == [8000000] * 4


def limit_descriptors(pid, spare):
    used = {int(name) for name in os.listdir(f"/proc/{pid}/fd")}
    limit = sorted(set(range(len(used) + spare + 1)) - used)[spare]
    resource.prlimit(pid, resource.RLIMIT_NOFILE,
                     (limit, resource.prlimit(pid, resource.RLIMIT_NOFILE)[1]))


def test_a_front_that_cannot_take_the_config_fails_the_reload(server):
    client = server.connect()
    assert client.request("/").status == 200
    limit_descriptors(server.front_pid, spare=0)
    assert "the front has no file descriptors left" in refused(server, "reload")
    assert client.request("/").status == 200


def test_a_retiring_front_that_cannot_take_the_config_stops(deploy):
    """Under the new config, its requests would name the host that lets everybody in."""
    port = free_port()
    secret = host("secret", at("/", "Require all denied"), address=f"127.0.0.1:{port}")
    config = f"Listen 127.0.0.1:{port}\nGracefulShutdownTimeout 1h\nKeepAliveTimeout 1h\n"
    server = deploy(config + secret + "IOThreads 1")
    [held], half = server.hold(1), Client(port).send(b"GET / HTTP/1.1\r\n")
    server.clients.append(half)
    server.gate.wait()
    wait_until(lambda: server.status()["connections"]["open"] == 2)
    old = change_front(server, config + secret + "IOThreads 2")
    limit_descriptors(old, spare=8)  # enough for a channel, and too few for these logs
    logs = "".join(f"CustomLog {count}.log %U\n" for count in range(16))
    server.reconfigure(config + host("open", address="127.0.0.1:1") + secret + logs + "IOThreads 2")
    server.ask("reload")
    assert half.send(b"Host: secret\r\n\r\n").response().status == 503
    server.expect_log(rf"the front \(pid {old}\) is retiring and cannot take the new config")
    server.gate.release()
    assert held.response().status == 200
    for client in server.clients:
        client.close()
    server.settle()


# ---- Failures ----

@EVERY_PROTOCOL
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_front_that_dies_or_hangs_is_replaced_and_modules_keep_their_memory(crashing, number):
    server = crashing(stateful() + "WatchdogTimeout 1s")
    old, lost = server.front_pid, server.connect()
    assert lost.request("/count").text == "1"
    os.kill(old, number)
    server.expect_log(rf"the front \(pid {old}\) " + (
        "was ended by SIGKILL" if number == signal.SIGKILL else "have not answered for 1s"))
    assert is_closed(lost)
    assert server.request("/count").text == "2"
    status = server.status()
    assert (status["generation"], status["crashes"]) == (1, 1)
    assert status["front"]["pid"] == server.front_pid != old


def test_the_stack_of_a_front_that_hangs_is_logged(crashing):
    server = crashing("WatchdogTimeout 1s")
    pause(server.front_pid)
    assert server.request("/").status == 200
    server.expect_log(r"thread io-1:\n.* #0 ")


def test_handlers_learn_of_a_fronts_death_and_nothing_is_left_of_it(crashing):
    server = crashing()
    before = at_rest(server)
    server.connect().start("/until-asked")
    server.expect_log("working")
    os.kill(server.front_pid, signal.SIGKILL)
    server.expect_log("asked to give up")
    assert server.request("/").status == 200
    wait_until(lambda: at_rest(server) == before)


def test_a_front_and_a_generation_that_die_together_are_both_replaced(crashing):
    server = crashing()
    old = (server.front_pid, server.pid)
    for pid in old:
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not any(map(is_alive, old)))
    assert server.request("/").status == 200
    assert server.status()["crashes"] == 2


def test_a_front_ignores_the_signals_that_are_meant_for_the_supervisor(server):
    client = server.connect()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
        os.kill(server.front_pid, number)
        assert client.request("/").status == 200
